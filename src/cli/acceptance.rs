//! `--accept CODE=REASON`: a warning that someone has read, and can live with.

use std::str::FromStr;

use clap::ValueEnum;

use crate::document::{Code, Problem, Severity, nearest};

#[derive(Clone, Debug)]
pub(super) struct Acceptance {
    code: Code,
    reason: String,
}

impl FromStr for Acceptance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, reason) = text.split_once('=').unwrap_or((text, ""));
        let Ok(code) = Code::from_str(name.trim(), false) else {
            let names: Vec<_> = Code::value_variants().iter().map(Code::to_string).collect();
            return Err(match nearest(name, names.iter().map(String::as_str)) {
                Some(near) => format!("no problem has the code `{name}`; did you mean `{near}`?"),
                None => format!(
                    "no problem has the code `{name}`; a warning shows its code in brackets"
                ),
            });
        };
        if reason.trim().is_empty() {
            return Err(format!(
                "give a reason, as in `{code}=\"why it does no harm\"`"
            ));
        }
        Ok(Self {
            code,
            reason: reason.trim().to_owned(),
        })
    }
}

/// What `--accept` and `--strict` make of a warning.
#[derive(Clone, Debug)]
pub(super) struct Strictness {
    pub(super) is_strict: bool,
    pub(super) acceptances: Vec<Acceptance>,
}

impl Strictness {
    pub(super) fn judged(&self, problem: &Problem) -> Problem {
        let mut acceptances = self.acceptances.iter();
        if let Some(acceptance) = acceptances.find(|one| one.covers(problem)) {
            return acceptance.apply(problem.clone());
        }
        let severity = match problem.severity {
            Severity::Warning if self.is_strict => Severity::Error,
            other => other,
        };
        Problem {
            severity,
            ..problem.clone()
        }
    }
}

impl Acceptance {
    /// An error cannot be accepted.
    pub(super) fn covers(&self, problem: &Problem) -> bool {
        problem.code == self.code && problem.severity == Severity::Warning
    }

    fn apply(&self, warning: Problem) -> Problem {
        Problem {
            severity: Severity::Note,
            ..warning.help(format!("accepted: {}", self.reason))
        }
    }

    pub(super) fn unused(&self) -> Problem {
        Problem::note(
            Code::UnusedInput,
            format!("`--accept {}` matches no warning", self.code),
        )
    }
}
