//! Each change to a protected object.

use super::Page;
use crate::auditlog::{Change, Emergency, Link, Trail};
use crate::enforcement::access::Route;
use crate::report::counted;

/// To the second.
pub(in crate::report) fn short_time(time: &str) -> String {
    time.parse::<jiff::Timestamp>().map_or_else(
        |_| time.to_owned(),
        |at| at.strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
}

pub(in crate::report) fn who(change: &Change) -> String {
    let short = |name: &str| {
        crate::server::ServiceAccount::from_username(name)
            .map_or_else(|| name.to_owned(), |account| account.to_string())
    };
    format!(
        "{}{}",
        short(&change.user),
        change
            .acting_as
            .as_ref()
            .map(|other| format!(" as {}", short(other)))
            .unwrap_or_default()
    )
}

/// The commit, the state of an emergency write, or what the log lacks.
pub(in crate::report) fn note(change: &Change) -> String {
    match (&change.git, &change.emergency) {
        (
            Some(Link::Linked {
                revision,
                kustomization,
                audit_id,
                ..
            }),
            _,
        ) => {
            format!("{revision}, announced by {kustomization} in event {audit_id}")
        }
        (Some(Link::Unlinked { reason }), _) => format!("unlinked: {reason}"),
        (_, Some(Emergency::Outstanding { fields })) if fields.is_empty() => {
            "outstanding: put it in Git".to_owned()
        }
        (_, Some(Emergency::Outstanding { fields })) => {
            format!("outstanding: put {} in Git", fields.join(", "))
        }
        (
            _,
            Some(Emergency::Overwritten {
                audit_id,
                time,
                fields_compared,
            }),
        ) => {
            let doubt = if *fields_compared {
                ""
            } else {
                " (fields not compared)"
            };
            format!(
                "overwritten by the reconciler at {} in event {audit_id}{doubt}",
                short_time(time)
            )
        }
        (None, None) => change.needs.clone().unwrap_or_default(),
    }
}

pub(crate) fn trail(trail: &Trail) -> String {
    let mut page = Page::default();
    let mut rows = vec![
        [
            "",
            "time (UTC)",
            "route",
            "who",
            "change",
            "commit or state",
        ]
        .map(String::from)
        .to_vec(),
    ];
    rows.extend(trail.changes.iter().map(|change| {
        let what = format!("{} {} {}", change.verb, change.resource, change.object);
        let mark = if change.needs_attention() { "!" } else { "" }.to_owned();
        vec![
            mark,
            short_time(&change.time),
            change.route.to_string(),
            who(change),
            what,
            note(change),
        ]
    }));
    page.table(0, &rows);
    let count =
        |wanted: fn(&Change) -> bool| trail.changes.iter().filter(|change| wanted(change)).count();
    page.line(0, "");
    page.line(
        0,
        format!(
            "{} in {}: {} outstanding, {} outside the gate, {} undecided.",
            counted(trail.changes.len(), "change"),
            counted(trail.events, "event"),
            counted(count(Change::is_outstanding), "emergency write"),
            count(|change| change.route == Route::OutsideTheGate),
            count(|change| change.route == Route::Undecided),
        ),
    );
    page.0
}
