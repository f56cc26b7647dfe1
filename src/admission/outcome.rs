//! All that admission found out about one request.

use std::collections::BTreeMap;

use super::{Action, Binding, Expression, Policy, Reason};
use crate::cel::{Trace, Unseen};
use crate::document::Problems;

#[derive(Debug, Default)]
pub(crate) struct Outcome<'p> {
    /// The policies that applied.
    pub(crate) matched: Vec<&'p Policy>,
    pub(crate) failures: Vec<Failure<'p>>,
    /// What `failurePolicy: Ignore` dropped.
    pub(crate) ignored_errors: Vec<Failure<'p>>,
    /// By `policy/key`, each with its distinct values.
    pub(crate) annotations: BTreeMap<String, Vec<String>>,
    pub(crate) undecided: Vec<(&'p Policy, Undecided)>,
    /// Warnings about what was taken for granted of the cluster.
    pub(crate) assumptions: Problems,
    /// Empty unless a trace was asked for.
    pub(crate) steps: Vec<Step<'p>>,
}

#[derive(Debug)]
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

/// Why the server's answer cannot be known offline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Undecided(pub(crate) String);

impl From<&Unseen> for Undecided {
    fn from(unseen: &Unseen) -> Self {
        Self(unseen.cause.clone())
    }
}

#[derive(Debug)]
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
        result: Result<String, String>,
        trace: Trace,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Denied,
    Undecided,
    Warned,
    /// Admitted, with a failure that only the audit log shows.
    Audited,
    Admitted,
    Unmatched,
}

impl Failure<'_> {
    pub(crate) fn takes(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// The server's message for a denial.
    pub(crate) fn denial(&self) -> String {
        let binding = self.binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
        format!("ValidatingAdmissionPolicy '{}'{binding} denied request: {}", self.policy.name, self.message)
    }

    pub(crate) fn warning(&self) -> String {
        let (policy, binding) = (&self.policy.name, self.binding.map_or("", |binding| &binding.name));
        format!("Validation failed for ValidatingAdmissionPolicy '{policy}' with binding '{binding}': {}", self.message)
    }
}

impl<'p> Outcome<'p> {
    pub(crate) fn failures_that(&self, action: Action) -> impl Iterator<Item = &Failure<'p>> {
        self.failures.iter().filter(move |failure| failure.takes(action))
    }

    /// One certain denial settles it, whatever else is unknown.
    pub(crate) fn verdict(&self) -> Verdict {
        let any = |action| self.failures_that(action).next().is_some();
        match () {
            () if any(Action::Deny) => Verdict::Denied,
            () if !self.undecided.is_empty() => Verdict::Undecided,
            () if any(Action::Warn) => Verdict::Warned,
            () if any(Action::Audit) => Verdict::Audited,
            () if self.matched.is_empty() => Verdict::Unmatched,
            () => Verdict::Admitted,
        }
    }
}
