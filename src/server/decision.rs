//! What becomes of a request. Commands read a [`Decision`]; none works one out.
//!
//! Follows the end of `Dispatch` in `k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go`.

use super::request::Request;
use super::stages::admit::{Action, Failure, Outcome, Policy, Response};
use super::status::{Reason, Refusal, Status};
use crate::cel::Unknown;
use crate::document::{Code, Place, Problem, Problems, Result};

#[derive(Clone, Debug)]
pub(crate) enum Decision<'p> {
    /// A policy applied, and the write succeeds.
    Admitted(Remark),
    /// No policy applied, so the write succeeds and nothing checked it.
    Unmatched,
    /// With the failure that the server quotes.
    Denied(Box<Failure<'p>>),
    /// The server refuses the object itself, before any validating policy is asked.
    Invalid(Box<Refusal>),
    /// With the server's message. The policies were never asked.
    RefusedByRbac(String),
    Undecided(Doubt<'p>),
}

/// What a failed validation left on a write that it did not stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remark {
    None,
    Warned,
    /// Only the audit log shows it.
    Audited,
}

/// Why the server's answer cannot be known offline.
#[derive(Clone, Debug)]
pub(crate) enum Doubt<'p> {
    /// A stage before admission cannot run.
    Stage(Problems),
    Policy(&'p Policy, Unknown),
}

impl Decision<'_> {
    pub(super) fn undecided(why: impl Into<Problems>) -> Self {
        Self::Undecided(Doubt::Stage(why.into()))
    }

    pub(crate) fn admits(&self) -> bool {
        matches!(self, Self::Admitted(_) | Self::Unmatched)
    }
}

impl From<Refusal> for Decision<'_> {
    fn from(refusal: Refusal) -> Self {
        Self::Invalid(refusal.into())
    }
}

impl From<Box<Refusal>> for Decision<'_> {
    fn from(refusal: Box<Refusal>) -> Self {
        Self::Invalid(refusal)
    }
}

impl Doubt<'_> {
    pub(crate) fn problems(&self) -> Problems {
        match self {
            Self::Stage(problems) => problems.clone(),
            Self::Policy(policy, cause) => {
                let message = format!(
                    "policy `{}` cannot be decided offline: {cause}",
                    policy.name
                );
                let help = "give what is missing, or ask a real server with `kubectl apply --dry-run=server`";
                Problem::error(Code::Undecided, message).help(help).into()
            }
        }
    }
}

impl<'p> Outcome<'p> {
    /// One certain denial settles it, whatever else is unknown.
    pub(crate) fn decision(&self) -> Decision<'p> {
        if let Some(denial) = self.failures_that(Action::Deny).next() {
            return Decision::Denied(denial.clone().into());
        }
        if let Some((policy, cause)) = self.undecided.first() {
            return Decision::Undecided(Doubt::Policy(policy, cause.clone()));
        }
        if self.failures_that(Action::Warn).next().is_some() {
            return Decision::Admitted(Remark::Warned);
        }
        if !self.failures.is_empty() {
            return Decision::Admitted(Remark::Audited);
        }
        if self.matched.is_empty() {
            Decision::Unmatched
        } else {
            Decision::Admitted(Remark::None)
        }
    }

    /// For asking only whether the write succeeds: a policy that cannot deny is taken to pass where it is in doubt.
    pub(crate) fn without_harmless_doubts(mut self) -> Self {
        let harmless = self
            .undecided
            .extract_if(.., |(policy, _)| !policy.can_deny());
        self.matched.extend(harmless.map(|(policy, _)| policy));
        self
    }
}

/// A decision, and what led to it.
#[derive(Debug)]
pub(crate) struct Answer<'p> {
    /// As far as the server had prepared it.
    pub(crate) request: Request,
    pub(crate) decision: Decision<'p>,
    /// Empty when the request never reached admission.
    pub(crate) outcome: Outcome<'p>,
}

impl<'p> Answer<'p> {
    pub(super) fn before_admission(request: Request, decision: Decision<'p>) -> Self {
        Self {
            request,
            decision,
            outcome: Outcome::default(),
        }
    }

    /// An error if the answer is not known. One that has no place of its own is put at the request's.
    pub(crate) fn decided(self, place: impl Fn() -> Place) -> Result<Self> {
        let Decision::Undecided(doubt) = &self.decision else {
            return Ok(self);
        };
        let mut problems = Problems::default();
        for problem in doubt.problems() {
            let place = problem.place.clone().unwrap_or_else(&place);
            problems.push(problem.at(place));
        }
        Err(problems)
    }

    /// For asking the policies alone: an object that cannot even be decoded is an error too.
    pub(crate) fn decided_by_policies(self, place: impl Fn() -> Place) -> Result<Self> {
        match self.decision {
            Decision::Invalid(refusal) => Err(refusal.problems),
            _ => self.decided(place),
        }
    }

    /// What was taken for granted, and each policy that stayed in doubt behind a certain denial.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = Problem> {
        let doubts = self
            .outcome
            .undecided
            .iter()
            .flat_map(|(policy, cause)| Doubt::Policy(policy, cause.clone()).problems());
        self.outcome
            .assumptions
            .iter()
            .cloned()
            .chain(doubts.map(Problem::into_warning))
    }

    /// What the client and the audit log are told.
    pub(crate) fn response(&self) -> Response {
        let told = self.outcome.remarks(&self.request.uid);
        match &self.decision {
            Decision::Admitted(_) | Decision::Unmatched => told,
            Decision::Denied(failure) => told.refused(failure.status()),
            Decision::RefusedByRbac(message) => {
                told.refused(Status::new(Reason::Forbidden, message.clone()))
            }
            Decision::Invalid(refusal) => told.refused(refusal.status.clone()),
            Decision::Undecided(doubt) => {
                told.refused(Status::new(Reason::Invalid, doubt.problems().to_string()))
            }
        }
    }
}
