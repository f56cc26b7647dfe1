//! Results as text, one file an output format.

pub(crate) mod diagnostics;
pub(crate) mod diff;
pub(crate) mod github;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod markdown;
pub(crate) mod sarif;
pub(crate) mod text;

use std::borrow::Cow;

use crate::admission::{Action, Failure};
use crate::audit::Violation;
use crate::document::{Place, Problem, Severity};
use crate::inputs::Answer;
use crate::kubernetes::Request;

/// Something to annotate a line with.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: String,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) place: Option<Place>,
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        let help = problem.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        let rule = if problem.severity == Severity::Error { "invalid-input" } else { "doubtful-input" };
        Self {
            rule: rule.to_owned(),
            severity: problem.severity,
            message: format!("{}{help}", problem.message),
            place: problem.place.clone(),
        }
    }
}

impl From<&Violation> for Finding {
    fn from(violation: &Violation) -> Self {
        let message = format!("{} {}: {}", violation.kind, violation.object, violation.message);
        Self { rule: violation.rule.clone(), severity: Severity::Error, message, place: Some(violation.place.clone()) }
    }
}

impl Finding {
    /// One for each failure, or for the refusal by RBAC.
    pub(crate) fn of_answer(request: &Request, answer: &Answer<'_>, place: &Place) -> Vec<Self> {
        let finding = |rule: &str, severity, message: &str| Self {
            rule: rule.to_owned(),
            severity,
            message: format!("{request}: {message}"),
            place: Some(place.clone()),
        };
        let of_failure = |failure: &Failure<'_>| match failure.takes(Action::Deny) {
            true => finding(&failure.policy.name, Severity::Error, &failure.denial()),
            false => finding(&failure.policy.name, Severity::Warning, &failure.warning()),
        };
        match answer {
            Answer::RefusedByRbac(message) => {
                vec![finding("rbac", Severity::Error, &format!("{NEVER_ASKED}: {message}"))]
            }
            Answer::Admission(outcome) => outcome.failures.iter().map(of_failure).collect(),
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
        .map(|one| if is_unsafe_to_show(one) { one.escape_default().collect() } else { one.to_string() })
        .collect()
}

/// `1 case`, `2 cases`, `3 policies`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}{}", if noun.ends_with("ch") { "es" } else { "s" }),
    }
}

/// The file as a repository names it, if it is a file at all.
fn file_of(place: &Place) -> Option<String> {
    let name = place.source().name();
    let relative =
        std::env::current_dir().ok().and_then(|here| std::path::Path::new(name).strip_prefix(here).ok()?.to_str());
    (!name.starts_with('<') && !name.starts_with("--"))
        .then(|| relative.unwrap_or(name).trim_start_matches("./").to_owned())
}
