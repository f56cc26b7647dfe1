//! Whether an answer is what a case expects. A case must not pass for the wrong reason.

use super::format::{Case, Expect};
use super::{CaseResult, Mismatch};
use crate::document::{Place, Problems};
use crate::server::admit::{Action, Failure, Outcome};
use crate::server::{Answer, Decision, Remark};

impl Expect {
    /// `answer` is settled.
    pub(super) fn of(answer: &Answer<'_>) -> Self {
        match answer.decision {
            Decision::Admitted(Remark::None) => Self::Admitted,
            Decision::Admitted(Remark::Warned) => Self::Warned,
            Decision::Admitted(Remark::Audited) => Self::Audited,
            Decision::Unmatched => Self::Unmatched,
            Decision::Denied(_) | Decision::Invalid(_) | Decision::Undecided(_) => Self::Denied,
            Decision::RefusedByRbac(_) => Self::RefusedByRbac,
        }
    }
}

pub(super) fn expectation(case: &Case) -> String {
    let mut parts = vec![case.expect.to_string()];
    parts.extend(case.policy.iter().map(|policy| format!("by {policy}")));
    parts.extend(
        case.message
            .iter()
            .map(|message| format!("with a message that holds {message:?}")),
    );
    parts.extend(case.cel_error.then(|| "after an error in CEL".to_owned()));
    parts.extend(
        case.audit_annotations
            .iter()
            .map(|(key, value)| format!("with the annotation {key}={value:?}")),
    );
    parts.join(" ")
}

/// What happened instead, if the case fails.
pub(super) fn mismatch(case: &Case, answer: &Answer<'_>) -> Option<String> {
    let got = Expect::of(answer);
    if got != case.expect {
        return Some(if got == Expect::Unmatched {
            "unmatched: no policy applies to this request".to_owned()
        } else {
            got.to_string()
        });
    }
    let detail = match &answer.decision {
        Decision::RefusedByRbac(_) if case.policy.is_some() || case.cel_error => {
            Some("so no policy was asked".to_owned())
        }
        Decision::RefusedByRbac(message) => {
            (!says(case, message)).then(|| format!("with the message {message:?}"))
        }
        _ => wrong_detail(case, &answer.outcome),
    };
    detail.map(|detail| format!("{got}, {detail}"))
}

fn says(case: &Case, message: &str) -> bool {
    case.message
        .as_ref()
        .is_none_or(|wanted| message.contains(wanted))
}

fn action_of(expect: Expect) -> Action {
    match expect {
        Expect::Denied => Action::Deny,
        Expect::Warned => Action::Warn,
        _ => Action::Audit,
    }
}

/// An error that has a part in the verdict.
pub(super) fn first_error<'o>(
    verdict: Expect,
    outcome: &'o Outcome<'o>,
) -> Option<&'o Failure<'o>> {
    outcome
        .failures_that(action_of(verdict))
        .filter(|failure| failure.is_error)
        .chain(&outcome.ignored_errors)
        .next()
}

fn wrong_detail(case: &Case, outcome: &Outcome<'_>) -> Option<String> {
    let action = action_of(case.expect);
    let failures: Vec<_> = outcome.failures_that(action).collect();
    match first_error(case.expect, outcome) {
        Some(error) if !case.cel_error => {
            return Some(format!(
                "after an error that the case does not ask for with `celError: true`: {}",
                error.message
            ));
        }
        None if case.cel_error => return Some("with no error in CEL".to_owned()),
        _ => {}
    }
    let is_wanted = |name: &String| case.policy.as_ref().is_none_or(|wanted| wanted == name);
    let shown = |failure: &Failure<'_>| {
        if action == Action::Deny {
            failure.denial()
        } else {
            failure.warning()
        }
    };
    match failures.first() {
        Some(_)
            if failures
                .iter()
                .any(|failure| is_wanted(&failure.policy.name) && says(case, &shown(failure))) => {}
        Some(first) => {
            return Some(format!(
                "by {} with the message {:?}",
                first.policy.name, first.message
            ));
        }
        None if case.message.is_some() => return Some("with no message".to_owned()),
        None if case.policy.is_some()
            && !outcome.matched.iter().any(|policy| is_wanted(&policy.name)) =>
        {
            return Some("and that policy did not apply".to_owned());
        }
        None => {}
    }
    case.audit_annotations.iter().find_map(|(key, wanted)| {
        let named = outcome.annotations.iter().find(|(full, _)| {
            *full == key || full.split_once('/').is_some_and(|(_, own)| own == key)
        });
        let found = named
            .map(|(_, values)| values.join(", "))
            .unwrap_or_default();
        (found != *wanted).then(|| format!("with the annotation {key}={found:?}"))
    })
}

pub(super) fn invalidity(wanted: &str, errors: Option<Problems>, place: Place) -> CaseResult {
    let got = match errors {
        Some(errors) if errors.iter().any(|error| error.message.contains(wanted)) => None,
        Some(errors) => Some(format!("invalid for another reason: {errors}")),
        None => Some("valid".to_owned()),
    };
    let expected = format!("invalid, with a message that holds {wanted:?}");
    CaseResult {
        name: "is invalid".to_owned(),
        mismatch: got.map(|got| Mismatch {
            place,
            expected,
            got,
            explanation: String::new(),
        }),
    }
}
