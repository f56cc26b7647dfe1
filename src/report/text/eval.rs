//! The verdict on one request, and why.

use super::Page;
use crate::admission::{Action, Outcome, Policy, Verdict};
use crate::document::Place;
use crate::inputs::{Answer, Inputs};
use crate::kubernetes::Request;
use crate::policy::Route;
use crate::report::NEVER_ASKED;

/// `answer` is traced.
pub(crate) fn verdict(request: &Request, answer: &Answer<'_>, place: &Place) -> String {
    let mut page = Page::default();
    let word = match answer.outcome().map(Outcome::verdict) {
        None => "REFUSED BY RBAC",
        Some(Verdict::Denied) => "DENIED",
        Some(Verdict::Undecided) => "UNDECIDED",
        Some(Verdict::Warned) => "WARNED",
        Some(Verdict::Audited) => "AUDITED",
        Some(Verdict::Admitted) => "ADMITTED",
        Some(Verdict::Unmatched) => "UNMATCHED",
    };
    page.line(0, format!("{word}  {request}  ({}:{})", place.source().name(), place.line()));
    reasons(answer).iter().for_each(|reason| page.line(2, reason));
    page.0
}

pub(super) fn reasons(answer: &Answer<'_>) -> Vec<String> {
    let outcome = match answer {
        Answer::RefusedByRbac(message) => return vec![format!("{NEVER_ASKED}:"), message.clone()],
        Answer::Admission(outcome) => outcome,
    };
    if outcome.matched.is_empty() {
        let ignored = outcome
            .ignored_errors
            .iter()
            .map(|one| format!("`failurePolicy: Ignore` skips {}: {}", one.policy.name, one.message));
        return ["no policy matches this request, so nothing checks it".to_owned()]
            .into_iter()
            .chain(ignored)
            .collect();
    }
    let failures = outcome.failures.iter().map(|failure| match () {
        () if failure.takes(Action::Deny) => failure.denial(),
        () if failure.takes(Action::Warn) => format!("Warning: {}", failure.warning()),
        () => format!("Only the audit log shows: {}", failure.warning()),
    });
    let passed = outcome
        .matched
        .iter()
        .filter(|policy| outcome.failures.iter().all(|failure| failure.policy.name != policy.name));
    let passed = passed.filter(|_| outcome.verdict() != Verdict::Denied);
    let admissions =
        passed.map(|policy| format!("admitted by the policy {}: {}", policy.name, why_admitted(outcome, policy)));
    let annotations =
        outcome.annotations.iter().map(|(key, values)| format!("audit annotation {key}: {}", values.join(", ")));
    failures.chain(admissions).chain(annotations).collect()
}

fn why_admitted(outcome: &Outcome<'_>, policy: &Policy) -> &'static str {
    match Route::taken(outcome, policy).filter(|_| Inputs::is_rendered(policy)) {
        _ if outcome.ignored_errors.iter().any(|ignored| ignored.policy.name == policy.name) => {
            "an expression failed to evaluate, and `failurePolicy: Ignore` drops the error"
        }
        Some(route) => route.explanation(),
        None => "every validation passes",
    }
}
