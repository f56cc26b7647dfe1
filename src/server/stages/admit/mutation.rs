//! One pass of the mutating policies over a write.
//!
//! Follows `dispatcher.go` and `patch/` in `k8s.io/apiserver/pkg/admission/plugin/policy/mutating`.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::context::Context;
use super::dispatch::Invocation;
use super::environment::Role;
use super::outcome::{Failure, Step};
use super::phase::{Inputs, Phase};
use super::policy::{Action, Expression, Policy};
use super::validator::{self, BUDGET, OUT_OF_BUDGET, in_expression};
use crate::cel::{self, Unknown};
use crate::document::{Code, Json, JsonExt, KeyPath};
use crate::server::kinds::Kinds;
use crate::server::managed::{atomic_parts, first_misfit, merge};
use crate::server::schema::View;
use crate::server::served::Conversion;
use crate::server::stages::merge::json_patch;
use crate::server::stages::write::Write;
use crate::server::status::{Reason, Refusal};

/// The server's limit on a request. Each mutation could double the object.
const MOST_BYTES: usize = 3 << 20;
const IDENTITY: [&[&str]; 2] = [&["kind"], &["metadata", "namespace"]];

#[derive(Default)]
pub(in crate::server::stages) struct Pass<'p> {
    pub(in crate::server::stages) has_patched: bool,
    /// Those that ran, and ask to run again.
    reinvocable: Vec<Key<'p>>,
}

/// The names of a policy and a binding, and the metadata of a param.
type Key<'p> = (&'p str, &'p str, Json);

/// Why a mutation did not take effect.
enum Stop {
    /// `failurePolicy` decides.
    Failed(String),
    Undecided(Unknown),
    Refused(Box<Refusal>),
}

/// `first` is the pass before, if this is the second. Failures are left in the write's outcome.
pub(in crate::server::stages) fn mutate<'s>(
    write: &mut Write<'s, '_>,
    first: Option<&Pass<'s>>,
) -> Result<Pass<'s>, Box<Refusal>> {
    let mut pass = Pass::default();
    for invocation in invocations(write) {
        let policy = invocation.policy;
        let key = (
            policy.name.as_str(),
            invocation.binding.name.as_str(),
            invocation.params.json.at(&["metadata"]).clone(),
        );
        let steps_before = write.outcome.steps.len();
        let holds = in_context(write, |context| {
            context.start(&invocation);
            context.with_inputs(&invocation, |inputs| {
                validator::conditions_hold(context, policy, invocation.binding, inputs)
            })
        });
        match holds {
            Ok(true) if first.is_none_or(|first| first.reinvocable.contains(&key)) => {}
            // The server checks its conditions again, and leaves it at that.
            Ok(true) => {
                write.outcome.steps.truncate(steps_before);
                continue;
            }
            Ok(false) => continue,
            Err(cause) => {
                write.outcome.undecided.push((policy, cause));
                break;
            }
        }
        pass.has_patched |= run_mutations(write, &invocation)?;
        pass.reinvocable.extend(policy.may_run_twice.then_some(key));
        // What follows would see an object that is not known.
        if !write.outcome.undecided.is_empty() {
            break;
        }
    }
    Ok(pass)
}

fn in_context<'s, T>(write: &mut Write<'s, '_>, work: impl FnOnce(&Context<'_, 's>) -> T) -> T {
    let outcome = std::mem::take(&mut write.outcome);
    let context = Context::new(
        write.cluster,
        &write.request,
        outcome,
        write.asking.with_trace,
    );
    let result = work(&context);
    write.outcome = context.outcome.into_inner();
    result
}

/// All are matched before any runs, so a label that one adds selects another only in the second pass.
fn invocations<'s>(write: &mut Write<'s, '_>) -> Vec<Invocation<'s, 's>> {
    let (policies, kinds, mut found) = (&write.policies.mutating, &write.cluster.kinds, Vec::new());
    for policy in policies {
        in_context(write, |context| {
            context.dispatch(policy, &mut |invocation| {
                found.push(kept(policy, invocation, kinds)?);
                Ok(())
            });
        });
    }
    found
}

/// The same invocation, borrowing nothing from the request, which is about to change.
fn kept<'s>(
    policy: &'s Policy,
    invocation: Invocation<'_, 's>,
    kinds: &'s Kinds,
) -> Result<Invocation<'s, 's>, Unknown> {
    let other_version = invocation.other_version;
    if other_version.is_some_and(|other| other.conversion() != Conversion::ApiVersionOnly) {
        let cause = "it changes the object in another version; give the object in that one";
        return Err(Unknown::Unseen(cause.into()));
    }
    Ok(Invocation {
        policy,
        binding: invocation.binding,
        params: Cow::Owned(invocation.params.into_owned()),
        other_version: other_version.and_then(|other| kinds.find(&other.kind)),
    })
}

/// Whether any took effect. One that fails does not keep the next from running.
fn run_mutations<'s>(
    write: &mut Write<'s, '_>,
    invocation: &Invocation<'s, 's>,
) -> Result<bool, Box<Refusal>> {
    let (policy, mut has_patched) = (invocation.policy, false);
    if write.request.object.json.is_null() {
        return Ok(false);
    }
    in_context(write, |context| context.mark_matched(policy));
    for (index, mutation) in policy.mutations.iter().enumerate() {
        match mutated(write, invocation, mutation) {
            Ok(after) => {
                let before = std::mem::replace(&mut *write.request.object.json, after);
                let after = &*write.request.object.json;
                if write.asking.with_trace && before != *after {
                    write.outcome.steps.push(Step::Mutated {
                        policy,
                        before,
                        after: after.clone(),
                    });
                }
                has_patched = true;
            }
            Err(Stop::Failed(message)) => in_context(write, |context| {
                context.fail_with_error(Failure {
                    policy,
                    binding: Some(invocation.binding),
                    actions: &[Action::Deny],
                    message,
                    reason: Reason::Invalid,
                    expression_index: index,
                    is_error: true,
                });
            }),
            Err(Stop::Undecided(cause)) => {
                write.outcome.undecided.push((policy, cause));
                break;
            }
            Err(Stop::Refused(refusal)) => return Err(refusal),
        }
    }
    Ok(has_patched)
}

fn mutated<'s>(
    write: &mut Write<'s, '_>,
    invocation: &Invocation<'s, 's>,
    mutation: &'s Expression,
) -> Result<Json, Stop> {
    let patch = in_context(write, |context| {
        context.with_inputs(invocation, |inputs| {
            evaluate(context, invocation, inputs, mutation)
        })
    })?;
    let (kinds, object) = (&write.cluster.kinds, &write.request.object.json);
    let served = invocation.other_version.unwrap_or(&write.served);
    let mut after = match mutation.role {
        Role::JsonPatch => patched(object, &patch)?,
        _ if !served.has_definition()
            && patch.entries_at(&[]).any(|(key, _)| key != "metadata") =>
        {
            let cause = format!(
                "how a `{}` merges is in its CRD, which is not given",
                served.kind.kind
            );
            return Err(Stop::Undecided(Unknown::Unseen(cause.into())));
        }
        _ => applied(object, &patch, kinds.view(served))
            .map_err(|why| Stop::Failed(format!("error applying patch: {why}")))?,
    };
    if after.to_string().len() > MOST_BYTES {
        return Err(Stop::Undecided(Unknown::Unsupported(
            "it makes the object larger than 3 MiB".to_owned(),
        )));
    }
    if IDENTITY
        .iter()
        .any(|path| after.at(path) != object.at(path))
    {
        return Err(Stop::Undecided(Unknown::Unsupported(
            "it changes the kind or the namespace of the object".to_owned(),
        )));
    }
    let Some(misfit) = kinds.fill_defaults(served, &mut after).pop() else {
        return Ok(after);
    };
    // A JSON patch that breaks a built-in type fails the request, even under `failurePolicy: Ignore`.
    let message = format!(
        "policy `{}` leaves an object that cannot be decoded: {}",
        invocation.policy.name, misfit.message
    );
    let problem = write
        .draft
        .manifest
        .error(Code::InvalidObject, KeyPath::ROOT, message)
        .help(misfit.help);
    Err(match mutation.role {
        Role::JsonPatch => {
            Stop::Refused(Refusal::of_problem(Reason::InternalError, problem).into())
        }
        _ => Stop::Failed(misfit.message),
    })
}

/// Each mutation has a budget of its own, and reads the variables afresh.
fn evaluate<'p>(
    context: &Context<'_, 'p>,
    invocation: &Invocation<'_, 'p>,
    inputs: Inputs<'_>,
    mutation: &'p Expression,
) -> Result<Json, Stop> {
    let (namespace, mut budget) = (OnceCell::new(), BUDGET);
    let phase = Phase::new(
        context,
        invocation.policy,
        inputs,
        mutation.role,
        &namespace,
    );
    let outcome = phase
        .evaluate(mutation, &mut budget)
        .map_err(|_| Stop::Failed(OUT_OF_BUDGET.to_owned()))?;
    match outcome {
        Ok(value) => as_patch(&value, mutation.role),
        Err(cel::Error::Failed(failure)) => Err(Stop::Failed(in_expression(mutation, &failure))),
        Err(cel::Error::Unknown(cause)) => Err(Stop::Undecided(cause)),
    }
}

fn as_patch(value: &cel::Value<'_>, role: Role) -> Result<Json, Stop> {
    let patch = value.to_patch().map_err(|error| match error {
        cel::Error::Failed(failure) => Stop::Failed(failure.to_string()),
        cel::Error::Unknown(cause) => Stop::Undecided(cause),
    })?;
    if role == Role::JsonPatch && value.lists_objects() {
        let cause = "the server crashes on a JSONPatch whose `value` is a list of `Object`s; write plain maps";
        return Err(Stop::Undecided(Unknown::Unsupported(cause.to_owned())));
    }
    if role != Role::JsonPatch
        && let Some(part) = value.left_unconverted()
    {
        return Err(Stop::Failed(format!(
            "error applying patch: failed to convert patch object to typed object: it holds {part}"
        )));
    }
    Ok(patch)
}

/// A `test` that does not hold skips the whole patch, and is no failure.
fn patched(object: &Json, patch: &Json) -> Result<Json, Stop> {
    let mut after = object.clone();
    match json_patch::apply(&mut after, patch.items_at(&[])) {
        Ok(()) => Ok(after),
        Err(failed) if failed.is_test => Ok(object.clone()),
        Err(failed) => Err(Stop::Failed(format!("JSON Patch: {}", failed.why))),
    }
}

fn applied(object: &Json, patch: &Json, view: View<'_>) -> Result<Json, String> {
    if let Some(misfit) = first_misfit(patch, view, false) {
        return Err(format!(
            "failed to convert patch object to typed object: {}",
            misfit.message
        ));
    }
    let mut atomic = Vec::new();
    atomic_parts(patch, view, "", &mut atomic);
    if !atomic.is_empty() {
        let paths = atomic.join(", ");
        return Err(format!(
            "invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {paths}"
        ));
    }
    if let Some(misfit) = first_misfit(object, view, false) {
        return Err(format!(
            "failed to convert original object to typed object: {}",
            misfit.message
        ));
    }
    let mut after = merge(Some(object), patch, view);
    for key in ["apiVersion", "kind"] {
        after[key] = object[key].clone();
    }
    Ok(after)
}
