//! Output for programs. These shapes are part of the contract.

mod eval;
mod evidence;
mod matrix;
mod replay;
mod sites;
mod suite;

pub(crate) use eval::review;
pub(crate) use evidence::evidence;
pub(crate) use matrix::{comparison, matrix};
pub(crate) use replay::{last_line, replayed};
pub(crate) use sites::{checks, diffs, preflights};
pub(crate) use suite::suites;

use serde::Serialize;
use serde_json::json;

use crate::document::{Place, Problem};

/// One line of JSON Lines.
pub(crate) fn line(value: &impl Serialize) -> String {
    // Lines come by the million, and most would outgrow serde_json's own buffer twice.
    let mut bytes = Vec::with_capacity(512);
    let written = serde_json::to_writer(&mut bytes, value).ok();
    written
        .and_then(|()| String::from_utf8(bytes).ok())
        .unwrap_or_default()
        + "\n"
}

pub(crate) fn document(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"file": self.source().name(), "line": self.line(), "column": self.column()})
            .serialize(serializer)
    }
}

impl Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            severity,
            code,
            message,
            help,
            place,
        } = self;
        json!({"severity": severity, "code": code, "message": message, "help": help, "place": place}).serialize(serializer)
    }
}

/// `result`, which is a map, with one more key.
pub(crate) fn with_problems(result: &impl Serialize, problems: &[Problem]) -> String {
    #[derive(Serialize)]
    struct Both<'b, R> {
        #[serde(flatten)]
        result: R,
        problems: &'b [Problem],
    }
    document(&Both { result, problems })
}
