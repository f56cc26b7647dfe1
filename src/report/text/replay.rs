//! Who would have been refused.

use std::collections::{BTreeMap, BTreeSet};

use super::Page;
use super::trail::short_time;
use crate::auditlog::{Replay, Tally};
use crate::document::yaml_scalar;
use crate::kubernetes::ServiceAccount;
use crate::policy::Plan;
use crate::report::counted;

pub(crate) fn replay(replay: &Replay, plan: Option<&Plan>) -> String {
    let mut page = Page::default();
    section(&mut page, "Would be refused:", "policy", &replay.denied);
    section(&mut page, "Undecided:", "why", &replay.undecided);
    let refused_accounts =
        replay.denied.keys().filter_map(|(user, _, policy)| Some((ServiceAccount::from_username(user)?, policy)));
    let mut mends = BTreeSet::new();
    mends.extend(
        refused_accounts.filter_map(|(account, policy)| Some((admitting_values(plan?, &account, policy)?, account))),
    );
    for (values, account) in mends {
        page.line(0, format!("To admit {account}, add to your values:"));
        values.lines().for_each(|line| page.line(2, line));
        page.line(0, "");
    }
    let totals = [
        Replay::totals(replay.denied.values()),
        Replay::totals(replay.undecided.values()),
        (replay.allowed.writes, replay.allowed.dry_runs),
    ];
    let [refused, undecided, allowed] = totals;
    page.line(0, format!("{} read.", counted(replay.events, "event")));
    page.line(0, format!("Writes: {} refused, {} undecided, {} allowed.", refused.0, undecided.0, allowed.0));
    page.line(0, format!("Dry runs: {} refused, {} undecided, {} allowed.", refused.1, undecided.1, allowed.1));
    page.0
}

fn section(page: &mut Page, title: &str, last_column: &str, tallies: &BTreeMap<(String, String, String), Tally>) {
    if tallies.is_empty() {
        return;
    }
    let listed = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let mut rows = vec![
        ["requester", "resource", "writes", "dry runs", "last (UTC)", "client", last_column].map(String::from).to_vec(),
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

fn admitting_values(plan: &Plan, account: &ServiceAccount, policy: &str) -> Option<String> {
    let (namespace, name) = (yaml_scalar(&account.namespace), yaml_scalar(&account.name));
    let is_cleanup = account.namespace == "kube-system"
        && ["generic-garbage-collector", "namespace-controller"].contains(&account.name.as_str());
    let values = match plan.guardrails.iter().find(|guardrail| guardrail.header.name == policy) {
        Some(guardrail) => format!(
            "guardrails:\n    {}:\n      exemptUsers:\n        - {}",
            yaml_scalar(&guardrail.name),
            yaml_scalar(&account.username())
        ),
        None if plan.gates.iter().all(|gate| gate.header.name != policy) => return None,
        None if is_cleanup && !plan.values.allow_cluster_cleanup => "allowClusterCleanup: true".to_owned(),
        None if account.namespace == plan.release.namespace => {
            format!("operators:\n    serviceAccounts:\n      - {name}")
        }
        None => {
            format!("reconciler:\n    additionalServiceAccounts:\n      - {{namespace: {namespace}, name: {name}}}")
        }
    };
    Some(format!("gitopsEnforcement:\n  {values}"))
}
