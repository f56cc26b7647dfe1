//! The JSON Lines of `replay` and `trail`.

use serde::Serialize;

use super::line;
use crate::auditlog::Replayed;
use crate::document::{Problem, Severity};

pub(crate) fn replayed(Replayed { write, judgement }: Replayed<'_>) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Line<'a, J> {
        #[serde(rename = "auditID")]
        audit_id: &'a str,
        time: &'a str,
        user: &'a str,
        real_user: &'a str,
        user_agent: &'a str,
        verb: &'a str,
        resource: String,
        namespace: &'a str,
        name: &'a str,
        dry_run: bool,
        #[serde(flatten)]
        judgement: J,
    }
    line(&Line {
        audit_id: &write.audit_id,
        time: &write.time,
        user: &write.user.username,
        real_user: &write.real_user,
        user_agent: &write.user_agent,
        verb: &write.verb,
        resource: write.resource_name(),
        namespace: &write.namespace,
        name: &write.name,
        dry_run: write.is_dry_run,
        judgement,
    })
}

/// The `last` line, with the run's errors and warnings as one more field.
///
/// A line of their own would break a reader that takes each line for a write.
pub(crate) fn last_line(last: String, problems: &[Problem]) -> String {
    let problems: Vec<_> = problems
        .iter()
        .filter(|problem| problem.severity != Severity::Note)
        .collect();
    match last.strip_suffix("}\n") {
        Some(fields) if !problems.is_empty() => {
            format!("{fields},\"problems\":{}}}\n", line(&problems).trim_end())
        }
        _ => last,
    }
}
