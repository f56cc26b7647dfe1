//! Dry runs that prove the installed policy refuses and admits the right people.
//!
//! A probe is a real change to an object that exists: the policy admits an update that changes nothing, and the
//! server refuses an invalid object before it asks the policy.

use serde_json::json;

use super::operators;
use crate::document::{Json, JsonExt};
use crate::enforcement::Gate;
use crate::enforcement::access::{Opening, Route};
use crate::enforcement::values::{Action, FieldPath};
use crate::preflight::api::{Asked, Obstacle, Reply};
use crate::preflight::context::Context;
use crate::preflight::finding::{Finding, Status};
use crate::server::{GroupResource, User};

const CHOOSE_STRANGER: &str =
    "give --as USER --as-group GROUP for someone whom RBAC lets patch protected objects";

enum Fate {
    Admitted,
    /// By the policy under test.
    Denied,
    Warned,
    /// By another policy, a webhook or the schema.
    Blocked(String),
    RefusedByRbac(String),
}

pub(super) fn deny_path(context: &Context<'_>) -> Asked<Finding> {
    let Some(user) = context.stranger else {
        return Ok(Finding::unchecked(
            "no one is named to be refused",
            CHOOSE_STRANGER,
        ));
    };
    probe_each_class(context, user, |gate, fate| {
        judge_stranger(&user.username, gate, context.plan.values.action, fate)
    })
}

fn judge_stranger(name: &str, gate: &Gate, action: Action, fate: Fate) -> Finding {
    match fate {
        Fate::Denied => Finding::pass(format!(
            "{name} is refused by the policy {}",
            gate.header.name
        )),
        Fate::Warned if action == Action::Warn => Finding::warn(
            format!("{name} is only warned"),
            "--set gitopsEnforcement.action=deny",
        ),
        Fate::Admitted if action == Action::Audit => Finding::unchecked(
            "under `action: audit` a client sees no refusal",
            "look for validation_failure in the audit log",
        ),
        Fate::Admitted | Fate::Warned => Finding::fail(
            format!("{name} is admitted"),
            "see whether they are exempt with `dcs-gitops matrix --as`, and mend any drift",
        ),
        Fate::RefusedByRbac(_) => Finding::unchecked(
            format!("RBAC refuses {name}, so the policy was never asked; this proves nothing"),
            CHOOSE_STRANGER,
        ),
        Fate::Blocked(why) => Finding::unchecked(
            format!("something else answered first: {why}"),
            "mend that, and run this again",
        ),
    }
}

pub(super) fn allow_path(context: &Context<'_>, opening: &Opening) -> Asked<Finding> {
    let is_operator = opening.way.route == Some(Route::Operator);
    let mut user = opening.who.users().into_iter().next().unwrap_or_default();
    // One that really runs is the likeliest to have a role.
    if is_operator
        && let Ok((admitted, _)) = operators::running(context)
        && let Some(workload) = admitted.first()
    {
        user = workload.account().user();
    }
    // An operator need not have RBAC for every protected resource.
    let without_rbac = if is_operator {
        Status::CouldNotCheck
    } else {
        Status::Fail
    };
    probe_each_class(context, &user, |_, fate| {
        judge_insider(&user.username, without_rbac, fate)
    })
}

fn judge_insider(name: &str, without_rbac: Status, fate: Fate) -> Finding {
    match fate {
        Fate::Admitted => Finding::pass(format!("{name} gets through")),
        Fate::Denied | Fate::Warned => Finding::fail(
            format!("the installed policy refuses {name}"),
            "render again and apply it",
        ),
        Fate::Blocked(why) => {
            Finding::fail(format!("{name} is blocked by: {why}"), "exempt it there")
        }
        Fate::RefusedByRbac(why) => Finding::new(
            without_rbac,
            format!("RBAC refuses it, so the policy was never asked: {why}"),
            "grant it `patch`",
        ),
    }
}

/// The worst finding of any class, with each class's as a detail.
fn probe_each_class(
    context: &Context<'_>,
    user: &User,
    judge: impl Fn(&Gate, Fate) -> Finding,
) -> Asked<Finding> {
    let (mut findings, mut details) = (Vec::new(), Vec::new());
    for gate in context.plan.class_gates() {
        let (target, finding) = match probe(context, gate, user)? {
            Some((target, fate)) => (target, judge(gate, fate)),
            None => (format!("the {} class", gate.header.short_name), no_object()),
        };
        details.push(format!("{target}: {}", finding.summary));
        findings.push(finding);
    }
    Ok(findings
        .into_iter()
        .max_by_key(|finding| finding.status)
        .unwrap_or_else(no_object)
        .with(details))
}

fn no_object() -> Finding {
    Finding::unchecked(
        "there is no object to build a probe from",
        "run this again once the reconciler has applied one",
    )
}

/// The object tried, and what became of the change. `None` when the class has no object.
fn probe(context: &Context<'_>, gate: &Gate, user: &User) -> Asked<Option<(String, Fate)>> {
    let mut last = None;
    for resource in &gate.resources {
        let Some(sample) = context.census()?.samples.get(resource) else {
            continue;
        };
        let reply = context.api.dry_run_patch(
            &sample.collection,
            &sample.name,
            &change(gate, resource),
            user,
        )?;
        last = Some((
            format!("{resource} {}", sample.name),
            fate(gate, &reply, user)?,
        ));
        // RBAC may open only some of the class to this user.
        if !matches!(last, Some((_, Fate::RefusedByRbac(_)))) {
            break;
        }
    }
    Ok(last)
}

/// An annotation troubles the guardrails least, unless all annotations are mutable.
fn change(gate: &Gate, resource: &GroupResource) -> Json {
    let annotations = FieldPath::of_keys(&["metadata", "annotations"]);
    let mutable = gate
        .mutable
        .as_ref()
        .and_then(|mutable| mutable.paths.get(resource));
    let is_mutable = mutable
        .into_iter()
        .flatten()
        .any(|path| annotations.0.starts_with(&path.0));
    let field = if is_mutable { "labels" } else { "annotations" };
    json!({"metadata": {field: {"dcs-gitops.probe/preflight": "dry-run"}}})
}

/// A policy's denial and RBAC's are both a 403. Only the first has a cause.
fn fate(gate: &Gate, reply: &Reply, user: &User) -> Asked<Fate> {
    let named = format!("ValidatingAdmissionPolicy '{}'", gate.header.name);
    let cause = reply
        .body
        .items_at(&["details", "causes"])
        .last()
        .map(|cause| cause.text_at(&["message"]));
    Ok(match (reply.code, cause) {
        (200..300, _)
            if reply
                .warnings
                .iter()
                .any(|warning| warning.contains(&named)) =>
        {
            Fate::Warned
        }
        (200..300, _) => Fate::Admitted,
        (403, Some(cause)) if cause.starts_with(&named) => Fate::Denied,
        (403, None) if reply.message().contains("cannot impersonate") => {
            return Err(Obstacle::Forbidden(format!(
                "impersonate {} and its groups",
                user.username
            )));
        }
        (403, None) if reply.message().contains("cannot patch resource") => {
            Fate::RefusedByRbac(reply.message().to_owned())
        }
        (code @ (429 | 502..), None) => {
            return Err(Obstacle::Unusable(format!(
                "the server answered a dry run with {code}"
            )));
        }
        (_, cause) => Fate::Blocked(cause.unwrap_or(reply.message()).to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::preflight::Status::{CouldNotCheck, Fail, Pass};
    use crate::preflight::api::Reply;
    use crate::preflight::fake::Fake;

    fn denial_by(policy: &str) -> Reply {
        let cause =
            json!({"message": format!("ValidatingAdmissionPolicy '{policy}' denied request")});
        Reply {
            code: 403,
            body: json!({"details": {"causes": [cause]}}),
            ..Reply::default()
        }
    }

    #[test]
    fn only_a_refusal_by_our_own_policy_proves_the_deny_path() {
        let mut cluster = Fake::healthy();
        cluster.install();
        cluster.expect("deny-path", Fail, "alice is admitted");
        cluster.expect("allow-operator", Pass, "batch-operator gets through");

        cluster.dry_run = denial_by("cloud-native-dcs-engineering");
        cluster.expect("deny-path", Pass, "alice is refused");
        cluster.expect("allow-reconciler", Fail, "the installed policy refuses");

        cluster.dry_run = denial_by("other");
        cluster.expect("deny-path", CouldNotCheck, "something else answered first");
        cluster.expect("allow-break-glass", Fail, "is blocked by");

        cluster.dry_run = Reply {
            code: 403,
            body: json!({"message": "alice cannot patch resource"}),
            ..Reply::default()
        };
        cluster.expect("deny-path", CouldNotCheck, "this proves nothing");
    }
}
