//! Dry runs that prove the installed policy refuses and admits the right people.
//!
//! A probe is a real change to an object that exists: the policy admits an update that changes nothing, and the
//! server refuses an invalid object before it asks the policy.

use serde_json::json;

use super::api::{Asked, Obstacle, Reply};
use super::{Context, Finding, Status};
use crate::document::JsonExt;
use crate::kubernetes::User;
use crate::policy::Gate;
use crate::values::{Action, FieldPath};

enum Result {
    Admitted,
    /// By the policy under test.
    Denied,
    Warned,
    /// By another policy, a webhook or the schema.
    Blocked(String),
    RefusedByRbac(String),
}

/// What happened on each class, as `resource name: ...`; `None` where a class has no object.
fn send(context: &Context<'_>, user: &User) -> Asked<Vec<(String, Option<Result>)>> {
    let mut results = Vec::new();
    for gate in context.plan.class_gates() {
        let mut outcome = (format!("the {} class", gate.header.short_name), None);
        // RBAC may open only some of the class to this user.
        for (resource, sample) in
            gate.resources.iter().filter_map(|resource| context.objects().ok()?.samples.get_key_value(resource))
        {
            // An annotation troubles the guardrails least, unless all annotations are mutable.
            let annotations = FieldPath::of_keys(&["metadata", "annotations"]);
            let is_mutable = gate
                .mutable
                .iter()
                .flat_map(|mutable| mutable.paths.get(resource))
                .flatten()
                .any(|path| annotations.0.starts_with(&path.0));
            let patch = json!({"metadata": {if is_mutable { "labels" } else { "annotations" }: {"dcs-gitops.probe/preflight": "dry-run"}}});
            let result =
                classify(gate, &context.api.dry_run_patch(&sample.collection, &sample.name, &patch, user)?, user)?;
            let is_answer = !matches!(result, Result::RefusedByRbac(_));
            outcome = (format!("{resource} {}", sample.name), Some(result));
            if is_answer {
                break;
            }
        }
        results.push(outcome);
    }
    context.objects().map(|_| results)
}

/// A policy's denial and RBAC's are both a 403. Only the first has a cause.
fn classify(gate: &Gate, reply: &Reply, user: &User) -> Asked<Result> {
    let named = format!("ValidatingAdmissionPolicy '{}'", gate.header.name);
    let cause = reply.body.items_at(&["details", "causes"]).last().map(|cause| cause.text_at(&["message"]));
    Ok(match (reply.code, cause) {
        (200..300, _) if reply.warnings.iter().any(|warning| warning.contains(&named)) => Result::Warned,
        (200..300, _) => Result::Admitted,
        (403, Some(cause)) if cause.starts_with(&named) => Result::Denied,
        (403, None) if reply.message().contains("cannot impersonate") => {
            return Err(Obstacle::Forbidden(format!("impersonate {} and its groups", user.username)));
        }
        (403, None) if reply.message().contains("cannot patch resource") => {
            Result::RefusedByRbac(reply.message().to_owned())
        }
        (_, cause) => Result::Blocked(cause.unwrap_or(reply.message()).to_owned()),
    })
}

/// The worst of the parts, with all of them as details.
fn worst(parts: Vec<(String, Finding)>) -> Finding {
    let details: Vec<_> = parts.iter().map(|(target, finding)| format!("{target}: {}", finding.summary)).collect();
    let worst = parts.into_iter().map(|(_, finding)| finding).max_by_key(|finding| finding.status);
    worst.unwrap_or_else(no_object).with(details)
}

fn no_object() -> Finding {
    Finding::new(
        Status::CouldNotCheck,
        "there is no object to build a probe from",
        "run this again once the reconciler has applied one",
    )
}

pub(super) fn deny_path(context: &Context<'_>, stranger: Option<&User>) -> Asked<Finding> {
    let choose = "give --as USER --as-group GROUP for someone whom RBAC lets patch protected objects";
    let Some(user) = stranger else {
        return Ok(Finding::new(Status::CouldNotCheck, "no one is named to be refused", choose));
    };
    let (name, action) = (&user.username, context.plan.values.action);
    let judge = |((target, result), gate): ((String, Option<Result>), &Gate)| {
        let finding = match result {
            None => no_object(),
            Some(Result::Denied) => Finding::pass(format!("{name} is refused by the policy {}", gate.header.name)),
            Some(Result::Warned) if action == Action::Warn => {
                Finding::new(Status::Warn, format!("{name} is only warned"), "--set gitopsEnforcement.action=deny")
            }
            Some(Result::Admitted) if action == Action::Audit => Finding::new(
                Status::CouldNotCheck,
                "under `action: audit` a client sees no refusal",
                "look for validation_failure in the audit log",
            ),
            Some(Result::Admitted | Result::Warned) => Finding::new(
                Status::Fail,
                format!("{name} is admitted"),
                "see whether they are exempt with `dcs-gitops matrix --as`, and mend any drift",
            ),
            Some(Result::RefusedByRbac(_)) => Finding::new(
                Status::CouldNotCheck,
                format!("RBAC refuses {name}, so the policy was never asked; this proves nothing"),
                choose,
            ),
            Some(Result::Blocked(why)) => Finding::new(
                Status::CouldNotCheck,
                format!("something else answered first: {why}"),
                "mend that, and run this again",
            ),
        };
        (target, finding)
    };
    Ok(worst(send(context, user)?.into_iter().zip(context.plan.class_gates()).map(judge).collect()))
}

pub(super) fn allow_path(context: &Context<'_>, user: &User, if_rbac_refuses: Status) -> Asked<Finding> {
    let name = &user.username;
    let judge = |(target, result)| {
        let finding = match result {
            None => no_object(),
            Some(Result::Admitted) => Finding::pass(format!("{name} gets through")),
            Some(Result::Denied | Result::Warned) => {
                Finding::new(Status::Fail, format!("the installed policy refuses {name}"), "render again and apply it")
            }
            Some(Result::Blocked(why)) => {
                Finding::new(Status::Fail, format!("{name} is blocked by: {why}"), "exempt it there")
            }
            Some(Result::RefusedByRbac(why)) => Finding::new(
                if_rbac_refuses,
                format!("RBAC refuses it, so the policy was never asked: {why}"),
                "grant it `patch`",
            ),
        };
        (target, finding)
    };
    Ok(worst(send(context, user)?.into_iter().map(judge).collect()))
}
