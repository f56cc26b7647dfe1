//! Which past writes the policy would refuse.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Logs;
use super::event::Write;
use super::history::{History, Outline, bare_request};
use crate::document::{Code, Problem, Problems, Result};
use crate::enforcement::render;
use crate::inputs::{Inputs, Sources};
use crate::server::{Decision, Doubt, GroupVersionResource, Operation, Request};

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

const ALLOWED: Judgement = Judgement {
    verdict: Verdict::Allowed,
    policy: String::new(),
    message: String::new(),
};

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
        *if write.is_dry_run {
            &mut self.dry_runs
        } else {
            &mut self.writes
        } += 1;
        if is_first_real || write.time > self.last && (!write.is_dry_run || self.writes == 0) {
            self.last.clone_from(&write.time);
        }
        let through = if write.real_user == write.user.username {
            ""
        } else {
            &write.real_user
        };
        for (names, name) in [
            (&mut self.clients, write.client()),
            (&mut self.through, through),
        ] {
            if !name.is_empty() && names.len() < MOST_NAMES && !names.contains(name) {
                names.insert(name.to_owned());
            }
        }
    }
}

impl Replay {
    /// Real writes and dry runs.
    pub(crate) fn totals<'t>(tallies: impl Iterator<Item = &'t Tally>) -> (usize, usize) {
        tallies.fold((0, 0), |(writes, dry_runs), tally| {
            (writes + tally.writes, dry_runs + tally.dry_runs)
        })
    }

    fn add(&mut self, write: &Write, judgement: &Judgement) {
        let key = |last: &String| {
            (
                write.user.username.clone(),
                write.resource_name(),
                last.clone(),
            )
        };
        match judgement.verdict {
            Verdict::Allowed => self.allowed.add(write),
            Verdict::Denied => self
                .denied
                .entry(key(&judgement.policy))
                .or_default()
                .add(write),
            Verdict::Undecided => self
                .undecided
                .entry(key(&judgement.message))
                .or_default()
                .add(write),
        }
    }
}

/// The policies as they will be once they deny. A guardrail that sets `warn` or `audit` for itself keeps it.
pub(crate) fn rehearsal(mut sources: Sources, warnings: &mut Problems) -> Result<Inputs> {
    sources.overrides.as_if_denying = true;
    let mut inputs = sources.load(warnings)?;
    for policy in inputs
        .server
        .policies
        .iter_mut()
        .filter(|policy| !render::is_rendered(policy))
    {
        policy.enforce();
    }
    Ok(inputs)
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
            || inputs.server.policies.may_match(resource, "")
            || inputs.server.policies.may_match(resource, subresource)
    };
    // Our policies never refuse an update for changing nothing.
    let has_only_ours = inputs.server.policies.iter().all(render::is_rendered);
    // Most writes are settled by who made them. That needs no history, so it is done on every core.
    let prepare = |write: Write| {
        let early = judge(inputs, &bare_request(&write, &inputs.server.cluster));
        let needs_objects = write.response_body.is_some()
            && (write.operation == Operation::Update || write.name.is_empty());
        let is_settled = early.as_ref().is_none_or(|early| match early.verdict {
            Verdict::Allowed => has_only_ours || !needs_objects,
            Verdict::Denied => !needs_objects,
            Verdict::Undecided => false,
        });
        (Outline::of(&write), is_settled.then_some(early), write)
    };
    replay.events = logs.read(&wanted, warnings, prepare, |(outline, settled, write)| {
        let judgement = settled.unwrap_or_else(|| {
            let requests = history.requests(&write, &outline, &inputs.server.cluster);
            // An empty collection asks admission nothing.
            if requests.is_empty() {
                Some(ALLOWED)
            } else {
                requests
                    .iter()
                    .filter_map(|request| judge(inputs, request))
                    .max()
            }
        });
        history.record(&write, &outline);
        judgement.map_or(Ok(()), |judgement| {
            replay.add(&write, &judgement);
            each(Replayed {
                write: &write,
                judgement: &judgement,
            })
        })
    })?;
    if replay.denied.is_empty()
        && replay.undecided.is_empty()
        && Replay::totals([&replay.allowed].into_iter()) == (0, 0)
    {
        let warning = Problem::warning(
            Code::NothingChecked,
            "the log holds no successful write that a policy matches, so it shows nothing",
        );
        warnings.push(
            warning
                .help("check `--crds`, and that the audit policy logs these resources at the stage ResponseComplete"),
        );
    }
    Ok(replay)
}

/// `None` when no policy matches.
fn judge(inputs: &Inputs, request: &Request) -> Option<Judgement> {
    let outcome = inputs
        .server
        .policies
        .admit(&inputs.server.cluster, request);
    let (verdict, policy, message) = match outcome.without_harmless_doubts().decision() {
        Decision::Unmatched => return None,
        Decision::Denied(failure) => (Verdict::Denied, failure.policy, failure.message),
        Decision::Undecided(Doubt::Policy(policy, cause)) => {
            (Verdict::Undecided, policy, cause.to_string())
        }
        _ => return Some(ALLOWED),
    };
    Some(Judgement {
        verdict,
        policy: policy.name.clone(),
        message,
    })
}
