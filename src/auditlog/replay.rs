//! Which past writes the policy would refuse.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Logs;
use super::event::Write;
use super::history::{History, Outline, bare_request};
use crate::admission::{Failure, Verdict as Admission};
use crate::document::{Problem, Problems, Result};
use crate::inputs::Inputs;
use crate::kubernetes::{GroupVersionResource, Operation, Request};
use crate::values::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Allowed,
    Undecided,
    Denied,
}

/// Of several for one write, the greatest stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) policy: String,
    /// The denial, or what would settle it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
}

const ALLOWED: Judgement = Judgement { verdict: Verdict::Allowed, policy: String::new(), message: String::new() };

/// A write that a policy matches.
pub(crate) struct Replayed<'w> {
    pub(crate) write: &'w Write,
    pub(crate) judgement: &'w Judgement,
}

#[derive(Debug, Default)]
pub(crate) struct Replay {
    pub(crate) events: usize,
    pub(crate) allowed: Tally,
    /// By requester, resource and policy.
    pub(crate) denied: BTreeMap<(String, String, String), Tally>,
    /// By requester, resource and what is missing.
    pub(crate) undecided: BTreeMap<(String, String, String), Tally>,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) writes: usize,
    pub(crate) dry_runs: usize,
    /// Of a real write, where there is one.
    pub(crate) last: String,
    pub(crate) clients: BTreeSet<String>,
    /// Who impersonated the requester.
    pub(crate) through: BTreeSet<String>,
}

impl Tally {
    fn add(&mut self, write: &Write) {
        const MOST_NAMES: usize = 5;
        let is_first_real = !write.is_dry_run && self.writes == 0;
        *if write.is_dry_run { &mut self.dry_runs } else { &mut self.writes } += 1;
        if is_first_real || write.time > self.last && (!write.is_dry_run || self.writes == 0) {
            self.last.clone_from(&write.time);
        }
        let through = if write.real_user == write.user.username { "" } else { &write.real_user };
        for (names, name) in [(&mut self.clients, write.client()), (&mut self.through, through)] {
            if !name.is_empty() && names.len() < MOST_NAMES && !names.contains(name) {
                names.insert(name.to_owned());
            }
        }
    }
}

impl Replay {
    /// Real writes and dry runs.
    pub(crate) fn totals<'t>(tallies: impl Iterator<Item = &'t Tally>) -> (usize, usize) {
        tallies.fold((0, 0), |(writes, dry_runs), tally| (writes + tally.writes, dry_runs + tally.dry_runs))
    }

    fn add(&mut self, write: &Write, judgement: &Judgement) {
        let key = |last: &String| (write.user.username.clone(), write.resource_name(), last.clone());
        match judgement.verdict {
            Verdict::Allowed => self.allowed.add(write),
            Verdict::Denied => self.denied.entry(key(&judgement.policy)).or_default().add(write),
            Verdict::Undecided => self.undecided.entry(key(&judgement.message)).or_default().add(write),
        }
    }
}

/// `each` is told of every write that a policy matches, in the order of the log.
pub(crate) fn replay(
    inputs: &Inputs,
    logs: &Logs,
    warnings: &mut Problems,
    mut each: impl FnMut(Replayed<'_>) -> Result<()> + Send,
) -> Result<Replay> {
    let (mut history, mut replay) = (History::default(), Replay::default());
    let wanted = |resource: &GroupVersionResource, subresource: &str| {
        resource.is("", "namespaces")
            || inputs.policies.may_match(resource, "")
            || inputs.policies.may_match(resource, subresource)
    };
    // Our policies never refuse an update for changing nothing.
    let has_only_ours = inputs.policies.iter().all(Inputs::is_rendered);
    // Most writes are settled by who made them. That needs no history, so it is done on every core.
    let prepare = |write: Write| {
        let early = judge(inputs, &bare_request(&write, &inputs.cluster));
        let needs_objects =
            write.response_body.is_some() && (write.operation == Operation::Update || write.name.is_empty());
        let is_settled = early.as_ref().is_none_or(|early| match early.verdict {
            Verdict::Allowed => has_only_ours || !needs_objects,
            Verdict::Denied => !needs_objects,
            Verdict::Undecided => false,
        });
        (Outline::of(&write), is_settled.then_some(early), write)
    };
    replay.events = logs.read(&wanted, warnings, prepare, |(outline, settled, write)| {
        let judgement = settled.unwrap_or_else(|| {
            let requests = history.requests(&write, &outline, &inputs.cluster);
            // An empty collection asks admission nothing.
            if requests.is_empty() {
                Some(ALLOWED)
            } else {
                requests.iter().filter_map(|request| judge(inputs, request)).max()
            }
        });
        history.record(&write, &outline);
        judgement.map_or(Ok(()), |judgement| {
            replay.add(&write, &judgement);
            each(Replayed { write: &write, judgement: &judgement })
        })
    })?;
    if replay.denied.is_empty()
        && replay.undecided.is_empty()
        && Replay::totals([&replay.allowed].into_iter()) == (0, 0)
    {
        let warning = Problem::warning("the log holds no successful write that a policy matches, so it shows nothing");
        warnings.push(
            warning
                .help("check `--crds`, and that the audit policy logs these resources at the stage ResponseComplete"),
        );
    }
    Ok(replay)
}

/// `None` when no policy matches.
fn judge(inputs: &Inputs, request: &Request) -> Option<Judgement> {
    let outcome = inputs.policies.admit(&inputs.cluster, request);
    // `warn` and `audit` rehearse a denial, unless a guardrail sets one of them for itself.
    let is_advice = |name: &str| {
        let mut guardrails = inputs.plan().into_iter().flat_map(|plan| &plan.guardrails);
        guardrails.any(|one| one.header.name == name && one.has_own_action && one.header.action != Action::Deny)
    };
    let judgement = |verdict, policy: &str, message: &str| Judgement {
        verdict,
        policy: policy.to_owned(),
        message: message.to_owned(),
    };
    let denial = |failure: &Failure<'_>| judgement(Verdict::Denied, &failure.policy.name, &failure.message);
    let denied = outcome.failures.iter().find(|failure| !is_advice(&failure.policy.name)).map(denial);
    let open = || outcome.undecided.iter().find(|(policy, _)| !is_advice(&policy.name));
    denied
        .or_else(|| open().map(|(policy, cause)| judgement(Verdict::Undecided, &policy.name, &cause.0)))
        .or_else(|| (outcome.verdict() != Admission::Unmatched).then_some(ALLOWED))
}
