//! Every change to a protected object: who made it, by which route, from which commit. And what befell the gate itself.

use globset::GlobMatcher;

use super::acknowledgements::{Acknowledgements, Review};
use super::change::Change;
use super::commits::{self, Commits, LinkId};
use super::control::{self, Control, ControlChange};
use super::emergency::Emergencies;
use super::history::History;
use super::installed::Installed;
use super::outline::Outline;
use super::passage::Judge;
use super::read::{Extent, Logs, Period};
use super::tallies::{Denial, Routine, Tallies};
use super::timeline::Timeline;
use super::write::{Doubt, ObjectKey, Write, is_account};
use crate::document::{Code, JsonExt, Problem, Problems, Result};
use crate::enforcement::access::Route;
use crate::enforcement::{Plan, is_product_group};
use crate::inputs::Inputs;
use crate::server::{Cluster, GroupVersionResource, Operation, Request};

/// In a summary. The rest are counted.
const MOST_EXCEPTIONS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Asked {
    /// With none, any.
    pub(crate) routes: Vec<Route>,
    /// Each for `namespace/name`, or for the name. With none, any.
    pub(crate) objects: Vec<GlobMatcher>,
    /// Routine changes are only counted, so that memory does not follow their number.
    pub(crate) is_summary: bool,
    pub(crate) acknowledgements: Acknowledgements,
}

#[derive(Debug, Default)]
pub(crate) struct Trail {
    pub(crate) extent: Extent,
    /// Some line or file of the logs could not be read.
    pub(crate) has_unread: bool,
    pub(crate) changes: Vec<Change>,
    /// In a summary, the changes that are not listed.
    pub(crate) routine: Vec<Routine>,
    /// How many of those are exceptions or findings, past the limit.
    pub(crate) unlisted_exceptions: usize,
    pub(crate) denials: Vec<Denial>,
    pub(crate) control: Vec<ControlChange>,
    pub(crate) timelines: Vec<Timeline>,
}

impl Trail {
    pub(crate) fn count(&self, is_counted: fn(&Change) -> bool) -> usize {
        self.changes
            .iter()
            .filter(|change| is_counted(change))
            .count()
    }

    pub(crate) fn reviews(&self) -> impl Iterator<Item = &Review> {
        let of_control = self.control.iter().flat_map(|change| &change.finding);
        self.changes
            .iter()
            .flat_map(|change| &change.finding)
            .chain(of_control)
    }
}

impl Asked {
    fn takes(&self, route: Route, key: &ObjectKey) -> bool {
        let is_named =
            |glob: &GlobMatcher| glob.is_match(key.to_string()) || glob.is_match(&key.name);
        (self.routes.is_empty() || self.routes.contains(&route))
            && (self.objects.is_empty() || self.objects.iter().any(is_named))
    }

    fn is_narrowed(&self) -> bool {
        !self.routes.is_empty() || !self.objects.is_empty()
    }
}

pub(crate) fn trail(
    inputs: &Inputs,
    logs: &Logs,
    asked: &Asked,
    problems: &mut Problems,
) -> Result<Trail> {
    let Some(plan) = inputs
        .plan()
        .filter(|plan| plan.class_gates().next().is_some())
    else {
        let problem = Problem::error(Code::NoPolicy, "the values protect no resource");
        return Err(problem
            .help("take a class out of `direct-write` mode")
            .into());
    };
    let cluster = &inputs.server.cluster;
    let mut walker = Walker {
        plan,
        cluster,
        asked,
        period: logs.period,
        judge: Judge::new(plan, cluster)?,
        control: Control::new(plan, Installed::new(plan, cluster)),
        history: History::default(),
        commits: Commits::default(),
        emergencies: Emergencies::default(),
        tallies: Tallies::default(),
        trail: Trail::default(),
        links: Vec::new(),
        has_unanswered: false,
        has_any_change: false,
    };
    let extent = logs.read(
        &|resource, _| is_wanted(resource, plan),
        problems,
        Outline::of,
        |write, outline| walker.step(write, &outline),
    )?;
    Ok(Trail {
        extent,
        has_unread: problems.iter().any(|problem| {
            [Code::SkippedLine, Code::NotALog, Code::UnreadableFile].contains(&problem.code)
        }),
        ..walker.finish(problems)
    })
}

/// The policy of another day may have protected other resources of the product than today's does.
fn is_wanted(resource: &GroupVersionResource, plan: &Plan) -> bool {
    let is_guarded = |name: &_| {
        plan.gate_of(name).is_some()
            || plan
                .guardrails
                .iter()
                .any(|guardrail| guardrail.resources.contains(name))
    };
    is_product_group(&resource.group)
        || resource.is("", "namespaces")
        || commits::is_announcer(resource)
        || control::is_control(resource)
        || is_guarded(&resource.unversioned())
}

struct Walker<'w> {
    plan: &'w Plan,
    cluster: &'w Cluster,
    asked: &'w Asked,
    period: Period,
    judge: Judge<'w>,
    control: Control<'w>,
    history: History,
    commits: Commits,
    emergencies: Emergencies,
    tallies: Tallies,
    trail: Trail,
    /// By the position of the change.
    links: Vec<(usize, LinkId)>,
    /// Such writes come after all the others.
    has_unanswered: bool,
    /// In the whole log, asked about or not.
    has_any_change: bool,
}

impl Walker<'_> {
    fn step(&mut self, write: &Write, outline: &Outline) -> Result<()> {
        if let Some(denial) = write
            .denial
            .as_ref()
            .filter(|denial| self.control.installed.is_ours(&denial.policy, None))
        {
            self.control.witness(write, &denial.policy);
            if self.period.may_hold(&write.time) {
                self.tallies.deny(write, denial);
            }
        }
        for failure in write
            .marks
            .failures
            .iter()
            .filter(|_| write.denial.is_none())
        {
            self.control.installed.witness_leak(write, &failure.policy);
        }
        let is_protected = self
            .judge
            .is_protected(&write.resource, &self.control.installed);
        if is_protected && write.may_have_changed() {
            for request in self.history.requests(write, outline, self.cluster) {
                self.add(write, &request)?;
            }
        }
        if is_protected || write.is_for_namespace() {
            self.history.record(write, outline);
        }
        if commits::is_announcer(&write.resource) {
            self.commits.record(write);
        } else if control::is_control(&write.resource) {
            self.control.record(write);
        }
        Ok(())
    }

    fn add(&mut self, write: &Write, request: &Request) -> Result<()> {
        let passage = self
            .judge
            .passage(write, request, &self.control.installed)?;
        let route = passage.route;
        let key = match &*write.name {
            "" => write.key(request.old_object.json.text_at(&["metadata", "name"])),
            name => write.key(name),
        };
        let link =
            (route == Route::Reconciler).then(|| self.commits.link(write, request, self.plan));
        // Even a write that changes nothing shows what Git names.
        let is_from_git = link.is_some_and(|link| !self.commits.get(link).is_round_git())
            && is_from_git(write, &key);
        if is_from_git {
            self.emergencies.reconcile(&key, write, request);
        }
        if changes_nothing(request) {
            return Ok(());
        }
        self.has_any_change = true;
        let position = self
            .asked
            .takes(route, &key)
            .then_some(passage)
            .filter(|_| self.period.may_hold(&write.time))
            .and_then(|passage| {
                let change = Change {
                    time: write.time.clone(),
                    audit_id: write.audit_id.clone(),
                    user: write.real_user.clone(),
                    acting_as: write.impersonator().map(|_| write.user.username.clone()),
                    verb: write.operation.verb().to_owned(),
                    resource: write.resource_name(),
                    object: key.to_string(),
                    route,
                    git: None,
                    emergency: None,
                    grant: passage.grant,
                    freeze: self
                        .judge
                        .broken_freeze(write, request, &self.control.installed),
                    needs: passage.needs,
                    finding: None,
                };
                self.keep(change, write, link)
            });
        if route.is_emergency() && self.trail.unlisted_exceptions == 0 {
            self.emergencies.add(position, &key, write, request);
        }
        if !is_from_git && write.doubt.is_none() {
            self.emergencies.undo(&key, write, request);
        }
        Ok(())
    }

    /// Gives its position, unless it is only counted.
    fn keep(&mut self, change: Change, write: &Write, link: Option<LinkId>) -> Option<usize> {
        let position = self.trail.changes.len();
        if self.asked.is_summary && (change.is_routine() || position >= MOST_EXCEPTIONS) {
            self.trail.unlisted_exceptions += usize::from(!change.is_routine());
            self.tallies.add(change, link);
            return None;
        }
        self.has_unanswered |= write.doubt == Some(Doubt::Unanswered);
        self.links.extend(link.map(|link| (position, link)));
        self.trail.changes.push(change);
        Some(position)
    }

    fn finish(mut self, problems: &mut Problems) -> Trail {
        problems.extend(self.remarks());
        problems.extend(self.history.gaps);
        let (mut trail, acknowledgements) = (self.trail, &self.asked.acknowledgements);
        for (position, emergency) in self.emergencies.finish() {
            trail.changes[position].emergency = Some(emergency);
        }
        for (position, link) in self.links {
            trail.changes[position].git = Some(self.commits.get(link).clone());
        }
        for change in trail
            .changes
            .iter_mut()
            .filter(|change| change.is_finding())
        {
            change.finding =
                Some(acknowledgements.review(&[&change.audit_id, &change.time, &change.object]));
        }
        if self.has_unanswered {
            trail.changes.sort_by(|a, b| a.time.cmp(&b.time));
        }
        self.control
            .changes
            .retain(|change| self.period.may_hold(&change.time) && !self.asked.is_narrowed());
        for change in self
            .control
            .changes
            .iter_mut()
            .filter(|change| change.is_finding())
        {
            change.finding =
                Some(acknowledgements.review(&[&change.audit_id, &change.time, &change.name]));
        }
        (trail.routine, trail.denials) = self.tallies.finish(&self.commits);
        Trail {
            control: self.control.changes,
            timelines: self.control.installed.into_timelines(),
            ..trail
        }
    }

    fn remarks(&self) -> Vec<Problem> {
        let mut remarks = Vec::new();
        if !self.has_any_change {
            let warning = Problem::warning(
                Code::NothingChecked,
                "the log holds no change to a protected object",
            );
            remarks.push(
                warning.help("check `--crds`, and that the audit policy logs these resources"),
            );
        }
        if self.judge.by_the_values > 0 {
            let note = Problem::note(
                Code::AssumedPolicy,
                "where the log does not show the policy of its day, a write is judged by the values given",
            );
            remarks.push(note.help("give the log from the policy's last change on, with bodies for `admissionregistration.k8s.io`"));
        }
        if self.control.unread > 0 {
            let message = format!(
                "the log lacks the bodies of changes to RBAC, which may have lent out break-glass: {} in all",
                self.control.unread
            );
            remarks.push(
                Problem::note(Code::NotChecked, message)
                    .help("log `rbac.authorization.k8s.io` at the level RequestResponse"),
            );
        }
        remarks
    }
}

/// Of a write that took the reconciler's route: it is the reconciler's own, to one whole object.
fn is_from_git(write: &Write, key: &ObjectKey) -> bool {
    write.subresource.is_empty() && !key.name.is_empty() && is_account(&write.real_user)
}

fn changes_nothing(request: &Request) -> bool {
    request.operation == Operation::Update
        && request.object.unseen.is_none()
        && *request.object.json == *request.old_object.json
}
