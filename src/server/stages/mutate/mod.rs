//! The stage of mutating admission. The built-in plugins run; a webhook cannot, so what it may change is undecided.
//!
//! Follows `Admit` in `k8s.io/apiserver/pkg/admission/chain.go`.

mod plugins;

use super::write::{Passed, Write};
use crate::document::{Code, Json, Problem};
use crate::server::cluster::Cluster;
use crate::server::decision::{Decision, Doubt};
use crate::server::namespace;
use crate::server::request::Operation;
use crate::server::served::Served;
use plugins::{PLUGINS, Plugin};

pub(super) fn run(write: &mut Write<'_>) -> Passed {
    if write.request.operation == Operation::Delete {
        return Ok(());
    }
    let request = &mut write.request;
    for plugin in plugins_for(&write.served).filter(|_| request.subresource.is_empty()) {
        match request.operation {
            Operation::Update => {
                (plugin.on_update)(&mut request.object.json, &request.old_object.json)
            }
            _ => (plugin.on_create)(&mut request.object.json, write.cluster),
        }
    }
    doubt_if_others_mutate(write)
}

/// Adds to an object that was typed by hand what it would have got when it was created.
pub(super) fn as_stored(object: &mut Json, served: &Served) {
    for plugin in plugins_for(served).filter(|plugin| plugin.lasts) {
        (plugin.on_create)(object, &Cluster::default());
    }
}

fn plugins_for(served: &Served) -> impl Iterator<Item = &'static Plugin> {
    PLUGINS
        .iter()
        .filter(|plugin| served.built_in_kind() == Some(plugin.kind))
}

fn doubt_if_others_mutate(write: &Write<'_>) -> Passed {
    let (cluster, request) = (write.cluster, &write.request);
    if cluster.mutators.is_empty() || write.policies.that_may_match(request).next().is_none() {
        return Ok(());
    }
    let declared = cluster.namespace(&request.namespace).cloned();
    let namespace = declared.unwrap_or_else(|| namespace::bare(&request.namespace).into());
    let Some(mutator) = cluster
        .mutators
        .iter()
        .find(|mutator| mutator.may_change(request, &namespace.json))
    else {
        return Ok(());
    };
    let message = format!(
        "{} may change this object before the policy sees it, and cannot run offline",
        mutator.description
    );
    let problem = Problem::error(Code::Undecided, message).help(
        "evaluate the output of `kubectl apply --dry-run=server -o yaml` without it in the state",
    );
    Err(Decision::Undecided(Doubt::Stage(problem)))
}
