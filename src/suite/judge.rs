//! Whether an answer is what a case expects. A case must not pass for the wrong reason.

use super::format::{Case, Expect};
use super::{CaseResult, Mismatch};
use crate::document::{Json, KeyPath, Place, Problems};
use crate::server::admit::{Action, Failure, Outcome};
use crate::server::{Answer, Decision, Remark};

impl Expect {
    /// `answer` is decided.
    pub(super) fn of(answer: &Answer<'_>) -> Self {
        match answer.decision {
            Decision::Admitted(Remark::None) => Self::Admitted,
            Decision::Admitted(Remark::Warned) => Self::Warned,
            Decision::Admitted(Remark::Audited) => Self::Audited,
            Decision::Unmatched => Self::Unmatched,
            Decision::Denied(_) | Decision::Undecided(_) => Self::Denied,
            Decision::Invalid(_) => Self::Invalid,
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
    parts.extend(
        case.expect_object
            .iter()
            .map(|_| "with the expected object".to_owned()),
    );
    parts.join(" ")
}

/// Whether a suite has validating policies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Validating {
    Given,
    /// It names values or policies, and they hold none.
    Lacking,
    NotAskedFor,
}

/// A mutation that the case says nothing of does not stand in for the policy under test.
fn is_only_mutated(case: &Case, answer: &Answer<'_>) -> bool {
    case.policy.is_none()
        && case.expect_object.is_none()
        && answer
            .outcome
            .matched
            .iter()
            .all(|policy| policy.is_mutating())
}

/// What happened instead, if the case fails.
pub(super) fn mismatch(
    case: &Case,
    answer: &Answer<'_>,
    stored: Option<&Json>,
    validating: Validating,
) -> Option<String> {
    let got = match Expect::of(answer) {
        // With no policy at all, it is the schema that admits.
        Expect::Unmatched
            if case.expect == Expect::Admitted && validating == Validating::NotAskedFor =>
        {
            Expect::Admitted
        }
        Expect::Admitted if validating == Validating::Given && is_only_mutated(case, answer) => {
            Expect::Unmatched
        }
        other => other,
    };
    if got != case.expect {
        return Some(if got == Expect::Unmatched {
            "unmatched: no policy applies to this request".to_owned()
        } else {
            got.to_string()
        });
    }
    let detail = match &answer.decision {
        Decision::RefusedByRbac(_) | Decision::Invalid(_) if asks_of_a_policy(case) => {
            Some("so no policy was asked".to_owned())
        }
        Decision::RefusedByRbac(message) => wrong_message(case, message),
        Decision::Invalid(refusal) if says(case, &refusal.problems.to_string()) => None,
        Decision::Invalid(refusal) => wrong_message(case, &refusal.status.message),
        _ => wrong_detail(case, &answer.outcome),
    };
    detail
        .or_else(|| wrong_object(case, stored))
        .map(|detail| format!("{got}, {detail}"))
}

fn wrong_message(case: &Case, message: &str) -> Option<String> {
    (!says(case, message)).then(|| format!("with the message {message:?}"))
}

fn wrong_object(case: &Case, stored: Option<&Json>) -> Option<String> {
    let wanted = Json::from(case.expect_object.clone()?);
    let Some(stored) = stored else {
        return Some("and no object is stored".to_owned());
    };
    let path = first_miss(&wanted, stored, &KeyPath::ROOT)?;
    let [found, wanted] = [stored, &wanted].map(|object| path.find(object).unwrap_or(&Json::Null));
    Some(format!("with `{path}` as {found} and not {wanted}"))
}

/// A map may have more keys than are wanted, and a list no more items. A null stands for what must be absent.
fn first_miss(wanted: &Json, found: &Json, path: &KeyPath) -> Option<KeyPath> {
    match (wanted, found) {
        (Json::Object(fields), Json::Object(_)) => fields
            .iter()
            .find_map(|(key, field)| first_miss(field, &found[key], &path.key(key))),
        (Json::Array(items), Json::Array(others)) if items.len() == others.len() => (0..items
            .len())
            .find_map(|index| first_miss(&items[index], &others[index], &path.index(index))),
        _ => (wanted != found).then(|| path.clone()),
    }
}

fn asks_of_a_policy(case: &Case) -> bool {
    case.policy.is_some()
        || case.cel_error
        || case
            .audit_annotations
            .values()
            .any(|value| !value.is_empty())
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
    wrong_error(case, outcome)
        .or_else(|| wrong_cause(case, outcome))
        .or_else(|| wrong_annotation(case, outcome))
}

fn wrong_error(case: &Case, outcome: &Outcome<'_>) -> Option<String> {
    match first_error(case.expect, outcome) {
        Some(error) if !case.cel_error => Some(format!(
            "after an error that the case does not ask for with `celError: true`: {}",
            error.message
        )),
        None if case.cel_error => Some("with no error in CEL".to_owned()),
        _ => None,
    }
}

/// Another policy or another message than the case names.
fn wrong_cause(case: &Case, outcome: &Outcome<'_>) -> Option<String> {
    let action = action_of(case.expect);
    if let Some(first) = outcome.failures_that(action).next() {
        if outcome
            .failures_that(action)
            .any(|failure| is_expected(case, failure))
        {
            return None;
        }
        return Some(format!(
            "by {} with the message {:?}",
            first.policy.name, first.message
        ));
    }
    if case.message.is_some() {
        return Some("with no message".to_owned());
    }
    let wanted = case.policy.as_ref()?;
    let applied = outcome.matched.iter().any(|policy| policy.name == *wanted);
    (!applied).then(|| "and that policy did not apply".to_owned())
}

fn is_expected(case: &Case, failure: &Failure<'_>) -> bool {
    let message = if case.expect == Expect::Denied {
        failure.denial()
    } else {
        failure.warning()
    };
    case.policy
        .as_ref()
        .is_none_or(|wanted| *wanted == failure.policy.name)
        && says(case, &message)
}

fn wrong_annotation(case: &Case, outcome: &Outcome<'_>) -> Option<String> {
    for (key, wanted) in &case.audit_annotations {
        let named = outcome.annotations.iter().find(|(full, _)| {
            *full == key || full.split_once('/').is_some_and(|(_, own)| own == key)
        });
        let found = named
            .map(|(_, values)| values.join(", "))
            .unwrap_or_default();
        if found != *wanted {
            return Some(format!("with the annotation {key}={found:?}"));
        }
    }
    None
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
        requirements: Vec::new(),
        mismatch: got.map(|got| Mismatch {
            place,
            expected,
            got,
            explanation: String::new(),
        }),
    }
}
