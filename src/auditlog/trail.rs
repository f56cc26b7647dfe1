//! Every change to a protected object: who made it, by which route, from which commit.

use std::collections::HashMap;

use serde::Serialize;

use super::Logs;
use super::emergency::{Emergency, Pending};
use super::event::Write;
use super::flux::{self, Link, Revisions};
use super::history::{History, ObjectKey, Outline};
use crate::document::{Code, JsonExt, Problem, Problems, Result};
use crate::enforcement::Plan;
use crate::enforcement::access::{Route, way_taken};
use crate::inputs::Inputs;
use crate::server::admit::Policy;
use crate::server::{
    Decision, Doubt, GroupResource, GroupVersionResource, Operation, Request, ServiceAccount,
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub(crate) time: String,
    #[serde(rename = "auditID")]
    pub(crate) audit_id: String,
    /// Who signed in.
    pub(crate) user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) acting_as: Option<String>,
    pub(crate) verb: String,
    pub(crate) resource: String,
    /// `namespace/name`.
    pub(crate) object: String,
    pub(crate) route: Route,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) git: Option<Link>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) emergency: Option<Emergency>,
    /// What would settle an undecided route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) needs: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Trail {
    pub(crate) events: usize,
    pub(crate) changes: Vec<Change>,
}

impl Change {
    pub(crate) fn is_outstanding(&self) -> bool {
        matches!(self.emergency, Some(Emergency::Outstanding { .. }))
    }

    pub(crate) fn needs_attention(&self) -> bool {
        self.is_outstanding() || self.route == Route::OutsideTheGate
    }
}

struct Walker<'w> {
    inputs: &'w Inputs,
    plan: &'w Plan,
    history: History,
    revisions: Revisions,
    /// With the position of each among the changes.
    pending: HashMap<ObjectKey, Vec<(usize, Pending)>>,
    changes: Vec<Change>,
}

pub(crate) fn trail(inputs: &Inputs, logs: &Logs, warnings: &mut Problems) -> Result<Trail> {
    let plan = inputs
        .plan()
        .filter(|plan| plan.class_gates().next().is_some());
    let plan = plan.ok_or_else(|| {
        Problem::error(Code::NoPolicy, "the values protect no resource")
            .help("take a class out of `direct-write` mode")
    })?;
    let mut gates = HashMap::<&GroupResource, &Policy>::new();
    for gate in plan.class_gates() {
        let policy = inputs.server.policies.named(&gate.header.name);
        gates.extend(
            gate.resources
                .iter()
                .filter_map(|resource| Some((resource, policy?))),
        );
    }
    let wanted = |resource: &GroupVersionResource, _: &str| {
        gates.contains_key(&resource.unversioned())
            || resource.is("", "namespaces")
            || flux::is_kustomization(resource)
    };
    let (history, revisions, pending, changes) = Default::default();
    let mut walker = Walker {
        inputs,
        plan,
        history,
        revisions,
        pending,
        changes,
    };
    let events = logs.read(
        &wanted,
        warnings,
        |write| (Outline::of(&write), write),
        |(outline, write)| {
            if let Some(policy) = gates
                .get(&write.resource.unversioned())
                .filter(|_| !write.is_dry_run)
            {
                walker
                    .history
                    .requests(&write, &outline, &inputs.server.cluster)
                    .iter()
                    .for_each(|request| walker.add(&write, request, policy));
            }
            if flux::is_kustomization(&write.resource) {
                walker.revisions.record(&write)
            } else {
                walker.history.record(&write, &outline)
            }
            Ok(())
        },
    )?;
    if walker.changes.is_empty() {
        let warning = Problem::warning(
            Code::NothingChecked,
            "the log holds no change to a protected object",
        );
        warnings
            .push(warning.help("check `--crds`, and that the audit policy logs these resources"));
    }
    Ok(Trail {
        events,
        changes: walker.changes,
    })
}

impl Walker<'_> {
    fn add(&mut self, write: &Write, request: &Request, policy: &Policy) {
        let (route, needs) = self.route(request, policy);
        let name = if write.name.is_empty() {
            request.old_object.json.text_at(&["metadata", "name"])
        } else {
            &write.name
        };
        let key = (
            write.resource.unversioned(),
            write.namespace.clone(),
            name.to_owned(),
        );
        if route == Route::Reconciler
            && write.subresource.is_empty()
            && !name.is_empty()
            && ServiceAccount::from_username(&write.real_user).is_some()
        {
            self.overwrite(&key, write, request);
        }
        if write.operation == Operation::Update
            && request.object.unseen.is_none()
            && request.object.json == request.old_object.json
        {
            return;
        }
        let pending = route.is_emergency().then(|| Pending::new(write, request));
        self.changes.push(Change {
            time: write.time.clone(),
            audit_id: write.audit_id.clone(),
            user: write.real_user.clone(),
            acting_as: (write.real_user != write.user.username)
                .then(|| write.user.username.clone()),
            verb: write.operation.verb().to_owned(),
            resource: write.resource_name(),
            object: format!(
                "{}/{}",
                write.namespace,
                if name.is_empty() { "*" } else { name }
            )
            .trim_start_matches('/')
            .to_owned(),
            git: (route == Route::Reconciler)
                .then(|| self.revisions.link(write, request, self.plan)),
            emergency: pending.as_ref().map(Pending::outstanding),
            route,
            needs,
        });
        if let Some(pending) = pending {
            self.pending
                .entry(key)
                .or_default()
                .push((self.changes.len() - 1, pending));
        }
    }

    fn overwrite(&mut self, key: &ObjectKey, write: &Write, request: &Request) {
        let Some(pending) = self.pending.get_mut(key) else {
            return;
        };
        pending.retain_mut(|(position, fields)| {
            let change = &mut self.changes[*position];
            change.emergency = Some(fields.after(write, request));
            change.is_outstanding()
        });
    }

    /// As the rendered CEL itself has it.
    fn route(&self, request: &Request, policy: &Policy) -> (Route, Option<String>) {
        let outcome = policy.trace(&self.inputs.server.cluster, request);
        if let Decision::Undecided(Doubt::Policy(_, cause)) = outcome.decision() {
            return (Route::Undecided, Some(cause.to_string()));
        }
        (
            way_taken(&outcome, policy)
                .and_then(|way| way.route)
                .unwrap_or(Route::OutsideTheGate),
            None,
        )
    }
}
