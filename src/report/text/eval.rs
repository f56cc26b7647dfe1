//! The verdict on one request, and why.

use super::Page;
use crate::document::Place;
use crate::enforcement::access::way_taken;
use crate::enforcement::render;
use crate::report::NEVER_ASKED;
use crate::server::admit::{Action, Failure, Outcome, Policy};
use crate::server::{Answer, Decision, Remark};

/// `answer` is traced.
pub(crate) fn verdict(answer: &Answer<'_>, place: &Place) -> String {
    let word = match answer.decision {
        Decision::Admitted(Remark::None) => "ADMITTED",
        Decision::Admitted(Remark::Warned) => "WARNED",
        Decision::Admitted(Remark::Audited) => "AUDITED",
        Decision::Unmatched => "UNMATCHED",
        Decision::Denied(_) => "DENIED",
        Decision::Invalid(_) => "INVALID",
        Decision::RefusedByRbac(_) => "REFUSED BY RBAC",
        Decision::Undecided(_) => "UNDECIDED",
    };
    let mut page = Page::default();
    page.line(
        0,
        format!(
            "{word}  {}  ({}:{})",
            answer.request,
            place.source().name(),
            place.line()
        ),
    );
    for reason in reasons(answer) {
        page.line(2, reason);
    }
    page.0
}

pub(super) fn reasons(answer: &Answer<'_>) -> Vec<String> {
    let outcome = &answer.outcome;
    let mut reasons: Vec<_> = outcome.failures.iter().map(failure).collect();
    match &answer.decision {
        Decision::RefusedByRbac(message) => {
            reasons.extend([format!("{NEVER_ASKED}:"), message.clone()])
        }
        Decision::Invalid(problems) => reasons.push(problems.to_string()),
        Decision::Undecided(doubt) => reasons.push(doubt.problem().message),
        Decision::Unmatched => reasons.extend(why_unmatched(outcome)),
        Decision::Admitted(_) => reasons.extend(
            outcome
                .matched
                .iter()
                .filter_map(|policy| why_admitted(outcome, policy)),
        ),
        Decision::Denied(_) => {}
    }
    for (key, values) in &outcome.annotations {
        reasons.push(format!("audit annotation {key}: {}", values.join(", ")));
    }
    reasons
}

fn failure(failure: &Failure<'_>) -> String {
    if failure.takes(Action::Deny) {
        return failure.denial();
    }
    let lead = if failure.takes(Action::Warn) {
        "Warning"
    } else {
        "Only the audit log shows"
    };
    format!("{lead}: {}", failure.warning())
}

fn why_unmatched(outcome: &Outcome<'_>) -> Vec<String> {
    let mut reasons = vec!["no policy matches this request, so nothing checks it".to_owned()];
    for ignored in &outcome.ignored_errors {
        reasons.push(format!(
            "`failurePolicy: Ignore` skips {}: {}",
            ignored.policy.name, ignored.message
        ));
    }
    reasons
}

/// `None` for a policy that failed.
fn why_admitted(outcome: &Outcome<'_>, policy: &Policy) -> Option<String> {
    if outcome
        .failures
        .iter()
        .any(|failure| failure.policy.name == policy.name)
    {
        return None;
    }
    let why = if outcome
        .ignored_errors
        .iter()
        .any(|ignored| ignored.policy.name == policy.name)
    {
        "an expression failed to evaluate, and `failurePolicy: Ignore` drops the error"
    } else {
        let way = way_taken(outcome, policy).filter(|_| render::is_rendered(policy));
        way.map_or("every validation passes", |way| way.explanation)
    };
    Some(format!("admitted by the policy {}: {why}", policy.name))
}
