//! All that admission found out about one request.
//!
//! Follows `policy_decision.go` and the messages of `dispatcher.go`, in
//! `k8s.io/apiserver/pkg/admission/plugin/policy/validating`.

use std::collections::BTreeMap;
use std::fmt;

use super::policy::{Action, Binding, Expression, Policy};
use crate::cel::{self, Trace, Unknown, Value};
use crate::document::{Json, Problems};
use crate::server::status::{Reason, Status};

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome<'p> {
    /// The policies that applied.
    pub(crate) matched: Vec<&'p Policy>,
    pub(crate) failures: Vec<Failure<'p>>,
    /// What `failurePolicy: Ignore` dropped.
    pub(crate) ignored_errors: Vec<Failure<'p>>,
    /// By `policy/key`, each with its distinct values.
    pub(crate) annotations: BTreeMap<String, Vec<String>>,
    pub(crate) undecided: Vec<(&'p Policy, Unknown)>,
    /// Even where that left the verdict decided, what is unknown may word a refusal, or cost more than the limit.
    pub(crate) has_met_unknown: bool,
    /// Warnings about what was taken for granted of the cluster.
    pub(crate) assumptions: Problems,
    /// What the stages before the policies tell the client.
    pub(crate) warnings: Vec<String>,
    /// Otherwise the audit log is told only of the first.
    pub(super) logs_every_failure: bool,
    /// Empty unless a trace was asked for.
    pub(crate) steps: Vec<Step<'p>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure<'p> {
    pub(crate) policy: &'p Policy,
    /// `None` for a fault in the policy itself.
    pub(crate) binding: Option<&'p Binding>,
    /// The binding's, or `Deny` for a fault that denies whatever they are.
    pub(crate) actions: &'p [Action],
    pub(crate) message: String,
    pub(crate) reason: Reason,
    pub(crate) expression_index: usize,
    /// Not a validation that came out false, but something that could not be evaluated.
    pub(crate) is_error: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Step<'p> {
    Skipped {
        policy: &'p Policy,
        binding: Option<&'p Binding>,
        why: String,
    },
    /// The evaluations that follow belong to it.
    Started {
        policy: &'p Policy,
        binding: &'p Binding,
        param: Option<String>,
    },
    Evaluated {
        expression: &'p Expression,
        result: Evaluation,
        trace: Trace,
    },
    /// One mutation changed the object.
    Mutated {
        policy: &'p Policy,
        before: Json,
        after: Json,
    },
}

/// What an expression came to, in a form that outlives the request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Evaluation {
    Bool(bool),
    /// As a literal, cut short.
    Other(String),
    Error(cel::Error),
}

impl From<&cel::Outcome<'_>> for Evaluation {
    fn from(outcome: &cel::Outcome<'_>) -> Self {
        match outcome {
            Ok(Value::Bool(holds)) => Self::Bool(*holds),
            Ok(value) => Self::Other(value.brief()),
            Err(error) => Self::Error(error.clone()),
        }
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(holds) => write!(f, "{holds}"),
            Self::Other(literal) => f.write_str(literal),
            Self::Error(error) => write!(f, "error: {error}"),
        }
    }
}

impl Failure<'_> {
    pub(crate) fn takes(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// The server's message for a denial.
    pub(crate) fn denial(&self) -> String {
        let (policy, message) = (&self.policy.name, &self.message);
        let with_binding = match self.binding {
            Some(binding) => format!(" with binding '{}'", binding.name),
            None => String::new(),
        };
        let kind = if self.policy.is_mutating() {
            "policy"
        } else {
            "ValidatingAdmissionPolicy"
        };
        format!("{kind} '{policy}'{with_binding} denied request: {message}")
    }

    pub(in crate::server) fn status(&self) -> Status {
        let status = Status::new(self.reason, self.denial());
        // A mutation that fails is forbidden, whatever its reason.
        if self.policy.is_mutating() {
            Status {
                code: 403,
                ..status
            }
        } else {
            status
        }
    }

    pub(crate) fn warning(&self) -> String {
        format!(
            "Validation failed for ValidatingAdmissionPolicy '{}' with binding '{}': {}",
            self.policy.name,
            self.binding.map_or("", |binding| &binding.name),
            self.message
        )
    }
}

impl<'p> Outcome<'p> {
    pub(crate) fn failures_that(&self, action: Action) -> impl Iterator<Item = &Failure<'p>> {
        self.failures
            .iter()
            .filter(move |failure| failure.takes(action))
    }
}
