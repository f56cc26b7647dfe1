//! Which past writes the policy would refuse.

use std::collections::{BTreeMap, BTreeSet};

use super::Logs;
use super::history::History;
use super::judge::{Judge, Judgement, Verdict};
use super::outline::Outline;
use super::write::Write;
use crate::document::{Code, Problem, Problems, Result};
use crate::enforcement::access::Needs;
use crate::enforcement::render;
use crate::inputs::{Inputs, Sources};
use crate::server::admit::Policy;

/// A write that a policy matches.
pub(crate) struct Replayed<'w> {
    pub(crate) write: &'w Write,
    pub(crate) judgement: &'w Judgement,
}

#[derive(Debug, Default)]
pub(crate) struct Replay {
    pub(crate) events: usize,
    pub(crate) allowed: Totals,
    pub(crate) denied: BTreeMap<Group, Tally>,
    pub(crate) undecided: BTreeMap<Group, Tally>,
}

/// Writes that are reported together.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Group {
    pub(crate) requester: String,
    pub(crate) resource: String,
    /// The policy that refuses them, or what would settle them.
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) writes: usize,
    pub(crate) dry_runs: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) totals: Totals,
    /// The time of a real write, where there is one.
    pub(crate) last: String,
    pub(crate) clients: BTreeSet<String>,
    /// Who impersonated the requester.
    pub(crate) through: BTreeSet<String>,
    /// What a grant would have to cover.
    pub(crate) needs: Needs,
}

impl Totals {
    pub(crate) fn of(tallies: &BTreeMap<Group, Tally>) -> Self {
        Self {
            writes: tallies.values().map(|tally| tally.totals.writes).sum(),
            dry_runs: tallies.values().map(|tally| tally.totals.dry_runs).sum(),
        }
    }

    fn add(&mut self, write: &Write) {
        if write.is_dry_run {
            self.dry_runs += 1;
        } else {
            self.writes += 1;
        }
    }

    pub(crate) fn all(self) -> usize {
        self.writes + self.dry_runs
    }
}

impl Tally {
    fn add(&mut self, write: &Write) {
        // A real write outranks any dry run, and then the later one wins.
        if (!write.is_dry_run, &write.time) > (self.totals.writes > 0, &self.last) {
            self.last.clone_from(&write.time);
        }
        self.totals.add(write);
        add_name(&mut self.clients, write.client());
        if let Some(impersonator) = write.impersonator() {
            add_name(&mut self.through, impersonator);
        }
    }
}

fn add_name(names: &mut BTreeSet<String>, name: &str) {
    const MOST_NAMES: usize = 5;
    if !name.is_empty() && names.len() < MOST_NAMES && !names.contains(name) {
        names.insert(name.to_owned());
    }
}

impl Replay {
    fn add(&mut self, write: &Write, judgement: &Judgement, needs: Needs) {
        let (tallies, reason) = match judgement.verdict {
            Verdict::Allowed => return self.allowed.add(write),
            Verdict::Denied => (&mut self.denied, &judgement.policy),
            Verdict::Undecided => (&mut self.undecided, &judgement.message),
        };
        let group = Group {
            requester: write.user.username.clone(),
            resource: write.resource_name(),
            reason: reason.clone(),
        };
        let tally = tallies.entry(group).or_default();
        tally.add(write);
        tally.needs.add(needs);
    }

    /// Why, though it refuses no real write, it is no sign that nobody will be locked out.
    fn false_comfort(&self) -> Option<Problem> {
        let (denied, undecided) = (Totals::of(&self.denied), Totals::of(&self.undecided));
        if denied.writes > 0 {
            return None;
        }
        if denied.dry_runs > 0 {
            let message = "dry runs would be refused, and the log holds no real write that would";
            return Some(Problem::warning(Code::Undecided, message).help(
                "admit whoever must write: a reconciler whose dry run is refused applies nothing",
            ));
        }
        if self.allowed.writes + undecided.writes > 0 {
            return None;
        }
        let message = if self.allowed.dry_runs + undecided.dry_runs > 0 {
            "every write that a policy matches is a dry run, so the log shows no real one"
        } else {
            "the log holds no successful write that a policy matches, so it shows nothing"
        };
        Some(Problem::warning(Code::NothingChecked, message).help(
            "check `--crds`, and that the audit policy logs these resources at the stage ResponseComplete",
        ))
    }
}

/// The policies as they will be once they deny. A guardrail or a freeze that sets `warn` or `audit` for itself keeps it.
pub(crate) fn rehearsal(mut sources: Sources, warnings: &mut Problems) -> Result<Inputs> {
    sources.overrides.as_if_denying = true;
    let mut inputs = sources.load(warnings)?;
    inputs.server.policies.retain(Policy::may_refuse);
    for policy in inputs.server.policies.iter_mut() {
        if !render::is_rendered(policy) {
            policy.enforce();
        }
    }
    Ok(inputs)
}

/// `each` is told of every write that a policy matches, in the order of the log.
pub(crate) fn replay(
    inputs: &Inputs,
    logs: &Logs,
    problems: &mut Problems,
    mut each: impl FnMut(Replayed<'_>) -> Result<()> + Send,
) -> Result<Replay> {
    let judge = Judge::new(inputs);
    let mut history = History::default();
    let mut replay = Replay::default();
    let mut assumptions = Problems::default();
    let extent = logs.read(
        &|resource, subresource| judge.wants(resource, subresource),
        problems,
        |write| {
            let outline = Outline::of(write);
            (judge.without_history(write, &outline), outline)
        },
        |write, (early, outline)| {
            if write.denial.is_some() {
                return Ok(());
            }
            let ruling = judge.finish(early, write, &outline, &history);
            history.record(write, &outline);
            assumptions.extend_once(ruling.assumptions);
            let Some(judgement) = ruling.judgement else {
                return Ok(());
            };
            let judgement = &judgement.given_doubt(write.doubt).given_lack(write.lack);
            replay.add(write, judgement, ruling.needs);
            each(Replayed { write, judgement })
        },
    )?;
    replay.events = extent.events;
    problems.extend(history.gaps);
    problems.extend(assumptions);
    problems.extend(replay.false_comfort());
    Ok(replay)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::write;
    use crate::auditlog::judge::ALLOWED;

    fn at(time: &str, query: &str) -> Write {
        write(json!({"stageTimestamp": time, "requestURI": format!("/a?{query}")}))
    }

    #[test]
    fn the_last_time_is_that_of_a_real_write() {
        let mut tally = Tally::default();
        for (time, query) in [
            ("4", "dryRun=All"),
            ("2", ""),
            ("1", ""),
            ("5", "dryRun=All"),
        ] {
            tally.add(&at(time, query));
        }
        assert_eq!(tally.last, "2");
    }

    #[test]
    fn dry_runs_alone_give_no_comfort() {
        let mut replay = Replay::default();
        replay.add(&at("1", "dryRun=All"), &ALLOWED, Needs::default());
        assert_eq!(replay.false_comfort().unwrap().code, Code::NothingChecked);
        replay.add(&at("2", ""), &ALLOWED, Needs::default());
        assert!(replay.false_comfort().is_none());
        let denied = Judgement {
            verdict: Verdict::Denied,
            ..ALLOWED
        };
        replay.add(&at("3", "dryRun=All"), &denied, Needs::default());
        assert_eq!(replay.false_comfort().unwrap().code, Code::Undecided);
    }
}
