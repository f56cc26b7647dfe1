//! What the server tells a client whose write it refuses.
//!
//! Follows `Status` in `k8s.io/apimachinery/pkg/apis/meta/v1/types.go`, and `pkg/api/errors/errors.go`.

use serde::Serialize;

use super::field::{FieldError, Flaw};
use super::request::Request;
use crate::document::{Code, Document, Problem, Problems};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) enum Reason {
    BadRequest,
    Forbidden,
    Conflict,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    #[default]
    Invalid,
    InternalError,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Status {
    pub(crate) code: u16,
    pub(crate) reason: Reason,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) details: Option<Details>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Details {
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Cause {
    pub(super) reason: Flaw,
    pub(super) message: String,
    pub(super) field: String,
}

/// A write that the server refuses for what it is, and not by a policy.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) status: Status,
    /// The same for a person: each at its line, with its mend.
    pub(crate) problems: Problems,
}

impl Status {
    pub(super) fn new(reason: Reason, message: String) -> Self {
        let code = match reason {
            Reason::BadRequest => 400,
            Reason::Forbidden => 403,
            Reason::Conflict => 409,
            Reason::RequestEntityTooLarge => 413,
            Reason::UnsupportedMediaType => 415,
            Reason::Invalid => 422,
            Reason::InternalError => 500,
        };
        Self {
            code,
            reason,
            message,
            details: None,
        }
    }

    pub(super) fn with_causes(self, causes: Vec<Cause>) -> Self {
        Self {
            details: Some(Details {
                causes,
                ..Details::default()
            }),
            ..self
        }
    }
}

impl Refusal {
    /// For a fault that a person is told in the server's own words.
    pub(super) fn of_problem(reason: Reason, problem: Problem) -> Self {
        Self {
            status: Status::new(reason, problem.message.clone()),
            problems: problem.into(),
        }
    }

    /// `errors` are of the object that `written` became.
    pub(super) fn invalid(request: &Request, errors: &[FieldError], written: &Document) -> Self {
        let mut problems = Problems::default();
        let mut seen = std::collections::HashSet::new();
        let mut texts = Vec::new();
        for error in errors {
            let text = error.to_string();
            if seen.insert(text.clone()) {
                problems.extend(error.problem(written));
                texts.push(text);
            }
        }
        let (kind, name) = (&request.kind, &request.name);
        let dot = if kind.group.is_empty() { "" } else { "." };
        let message = format!(
            "{}{dot}{} {name:?} is invalid: {}",
            kind.kind,
            kind.group,
            aggregate(&texts)
        );
        let details = Details {
            name: name.clone(),
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            causes: errors.iter().map(FieldError::cause).collect(),
        };
        let status = Status {
            details: Some(details),
            ..Status::new(Reason::Invalid, message)
        };
        Self { status, problems }
    }
}

impl FieldError {
    fn cause(&self) -> Cause {
        Cause {
            reason: self.flaw,
            message: self.body.clone(),
            field: self.field.clone(),
        }
    }

    /// `None` for the remark that rules were not run, which is no fault of its own.
    fn problem(&self, written: &Document) -> Option<Problem> {
        let path = self.path.as_ref()?;
        let text = self.to_string();
        let message = text.strip_prefix("<nil>: ").unwrap_or(&text);
        Some(Problem {
            help: self.help.clone(),
            ..written.error(Code::InvalidObject, path, message)
        })
    }
}

/// As Go prints several errors.
pub(super) fn aggregate(errors: &[String]) -> String {
    match errors {
        [only] => only.clone(),
        several => format!("[{}]", several.join(", ")),
    }
}
