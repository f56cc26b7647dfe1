//! Results as text, one file an output format.

pub(crate) mod diagnostics;
pub(crate) mod diff;
pub(crate) mod github;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod markdown;
mod repository;
pub(crate) mod sarif;
pub(crate) mod text;

use std::borrow::Cow;

use crate::audit::Violation;
use crate::document::{Code, Place, Problem, Severity};
use crate::server::admit::Action;
use crate::server::{Answer, Decision};

/// Something to annotate a line with.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: String,
    /// `None` for what a policy found.
    pub(crate) code: Option<Code>,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) place: Option<Place>,
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        let help = problem
            .help
            .as_ref()
            .map(|help| format!("\nhelp: {help}"))
            .unwrap_or_default();
        let rule = if problem.severity == Severity::Error {
            "invalid-input"
        } else {
            "doubtful-input"
        };
        Self {
            rule: rule.to_owned(),
            severity: problem.severity,
            code: Some(problem.code),
            message: format!("{} [{}]{help}", problem.message, problem.code),
            place: problem.place.clone(),
        }
    }
}

impl From<&Violation> for Finding {
    fn from(violation: &Violation) -> Self {
        let message = format!(
            "{} {}: {}",
            violation.kind, violation.object, violation.message
        );
        Self {
            rule: violation.rule.clone(),
            code: None,
            severity: Severity::Error,
            message,
            place: Some(violation.place.clone()),
        }
    }
}

impl Finding {
    /// One for each failure, or for the refusal by RBAC.
    pub(crate) fn of_answer(answer: &Answer<'_>, place: &Place) -> Vec<Self> {
        if let Decision::RefusedByRbac(message) = &answer.decision {
            return vec![Self::of_request(
                answer,
                place,
                "rbac",
                Severity::Error,
                format!("{NEVER_ASKED}: {message}"),
            )];
        }
        let mut findings = Vec::new();
        for failure in &answer.outcome.failures {
            let (severity, message) = if failure.takes(Action::Deny) {
                (Severity::Error, failure.denial())
            } else {
                (Severity::Warning, failure.warning())
            };
            findings.push(Self::of_request(
                answer,
                place,
                &failure.policy.name,
                severity,
                message,
            ));
        }
        findings
    }

    fn of_request(
        answer: &Answer<'_>,
        place: &Place,
        rule: &str,
        severity: Severity,
        message: String,
    ) -> Self {
        let message = format!("{}: {message}", answer.request);
        Self {
            rule: rule.to_owned(),
            code: None,
            severity,
            message,
            place: Some(place.clone()),
        }
    }
}

const NEVER_ASKED: &str = "RBAC refused it, so the policy was never asked";

fn is_unsafe_to_show(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with nothing in it that a terminal would obey.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_to_show) {
        return text.into();
    }
    text.chars()
        .map(|one| {
            if is_unsafe_to_show(one) {
                one.escape_default().collect()
            } else {
                one.to_string()
            }
        })
        .collect()
}

/// `1 case`, `2 cases`, `3 policies`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!(
            "{count} {noun}{}",
            if noun.ends_with("ch") { "es" } else { "s" }
        ),
    }
}
