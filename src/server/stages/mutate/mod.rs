//! The stage of mutating admission: the built-in plugins, then the policies. A webhook cannot run, so
//! what it may change is undecided.
//!
//! Follows `Admit` in `k8s.io/apiserver/pkg/admission/chain.go` and `reinvocation.go`.

mod classes;
mod limits;
mod plugins;
mod priority;
mod service_account;

use super::admit::Pass;
use super::unchecked::not_checked;
use super::write::{Depth, Passed, Write};
use crate::document::{Code, Json, Problem};
use crate::server::cluster::Cluster;
use crate::server::decision::Decision;
use crate::server::plugin::Plugin;
use crate::server::request::Operation;
use crate::server::served::Served;
use plugins::{CHANGES, Change};

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    run_plugins(write)?;
    let first = run_policies(write, None)?;
    // After any mutation the server goes through all of them once more, and only once.
    if first.has_patched {
        run_plugins(write)?;
        run_policies(write, Some(&first))?;
    }
    doubt_if_a_webhook_mutates(write)
}

fn run_plugins(write: &mut Write<'_, '_>) -> Passed<'static> {
    let request = &mut write.request;
    let changes = changes_to(&write.served).filter(|change| write.cluster.runs(change.plugin));
    for change in changes.filter(|_| request.subresource.is_empty()) {
        match request.operation {
            Operation::Create => (change.on_create)(&mut request.object.json, write.cluster),
            Operation::Update => {
                (change.on_update)(&mut request.object.json, &request.old_object.json)
            }
            Operation::Delete | Operation::Connect => {}
        }
    }
    priority::require_that_of_class(write)
}

fn run_policies<'s>(
    write: &mut Write<'s, '_>,
    first: Option<&Pass<'s>>,
) -> Result<Pass<'s>, Decision<'s>> {
    if !write.cluster.runs(Plugin::MutatingAdmissionPolicy) {
        return Ok(Pass::default());
    }
    let pass = super::admit::mutate(write, first)?;
    match write.outcome.decision() {
        stop @ (Decision::Denied(_) | Decision::Undecided(_)) => Err(stop),
        _ => Ok(pass),
    }
}

/// Adds to an object that was typed by hand what it would have got when it was created.
pub(super) fn as_stored(object: &mut Json, served: &Served) {
    for change in changes_to(served).filter(|change| change.lasts) {
        (change.on_create)(object, &Cluster::default());
    }
}

fn changes_to(served: &Served) -> impl Iterator<Item = &'static Change> {
    CHANGES
        .iter()
        .filter(|change| served.built_in_kind() == Some(change.kind))
}

fn doubt_if_a_webhook_mutates(write: &mut Write<'_, '_>) -> Passed<'static> {
    let request = &write.request;
    let hook = write
        .cluster
        .webhook_for(Plugin::MutatingAdmissionWebhook, request);
    let Some(hook) = hook.filter(|_| request.operation != Operation::Delete) else {
        return Ok(());
    };
    if write.policies.that_may_match(request).next().is_none() {
        if write.asking.depth == Depth::Whole {
            write.outcome.assumptions.push(not_checked(format!(
                "{} may change or refuse it",
                hook.description
            )));
        }
        return Ok(());
    }
    let message = format!(
        "{} may change this object before the policy sees it, and cannot run offline",
        hook.description
    );
    let help =
        "evaluate the output of `kubectl apply --dry-run=server -o yaml` without it in the state";
    Err(Decision::undecided(
        Problem::error(Code::Undecided, message).help(help),
    ))
}
