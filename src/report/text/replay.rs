//! Who would have been refused.

use std::collections::{BTreeMap, BTreeSet};

use super::Page;
use super::trail::short_time;
use crate::auditlog::{Replay, Tally};
use crate::enforcement::Enforcement;
use crate::report::counted;
use crate::server::ServiceAccount;

pub(crate) fn replay(replay: &Replay, enforcement: Option<&Enforcement>) -> String {
    let mut page = Page::default();
    section(&mut page, "Would be refused:", "policy", &replay.denied);
    section(&mut page, "Undecided:", "why", &replay.undecided);
    if let Some(enforcement) = enforcement {
        advice(&mut page, replay, enforcement);
    }
    let totals = [
        Replay::totals(replay.denied.values()),
        Replay::totals(replay.undecided.values()),
        (replay.allowed.writes, replay.allowed.dry_runs),
    ];
    let [refused, undecided, allowed] = totals;
    page.line(0, format!("{} read.", counted(replay.events, "event")));
    page.line(
        0,
        format!(
            "Writes: {} refused, {} undecided, {} allowed.",
            refused.0, undecided.0, allowed.0
        ),
    );
    page.line(
        0,
        format!(
            "Dry runs: {} refused, {} undecided, {} allowed.",
            refused.1, undecided.1, allowed.1
        ),
    );
    page.0
}

fn section(
    page: &mut Page,
    title: &str,
    last_column: &str,
    tallies: &BTreeMap<(String, String, String), Tally>,
) {
    if tallies.is_empty() {
        return;
    }
    let listed = |names: &BTreeSet<String>| {
        names
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut rows = vec![
        [
            "requester",
            "resource",
            "writes",
            "dry runs",
            "last (UTC)",
            "client",
            last_column,
        ]
        .map(String::from)
        .to_vec(),
    ];
    rows.extend(tallies.iter().map(|((user, resource, last), tally)| {
        let user = if tally.through.is_empty() {
            user.clone()
        } else {
            format!("{user} (some impersonated by {})", listed(&tally.through))
        };
        vec![
            user,
            resource.clone(),
            tally.writes.to_string(),
            tally.dry_runs.to_string(),
            short_time(&tally.last),
            listed(&tally.clients),
            last.clone(),
        ]
    }));
    page.line(0, title);
    page.table(2, &rows);
    page.line(0, "");
}

/// One block for all the accounts, since a second list would replace the first.
fn advice(page: &mut Page, replay: &Replay, enforcement: &Enforcement) {
    let mut refused = BTreeSet::new();
    for (user, _, policy) in replay.denied.keys() {
        if enforcement.plan.is_gate(policy) || enforcement.plan.guardrail(policy).is_some() {
            refused.extend(
                ServiceAccount::from_username(user).map(|account| (account, policy.as_str())),
            );
        }
    }
    let Some(values) =
        enforcement.values_admitting(refused.iter().map(|(account, policy)| (account, *policy)))
    else {
        return;
    };
    let mut accounts: Vec<_> = refused
        .iter()
        .map(|(account, _)| account.to_string())
        .collect();
    accounts.dedup();
    page.line(
        0,
        format!("To admit {}, add to your values:", accounts.join(", ")),
    );
    for line in values.lines() {
        page.line(2, line);
    }
    page.line(0, "");
}
