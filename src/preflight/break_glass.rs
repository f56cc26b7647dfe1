//! The way in for the on-call: the role, and someone who can use it.

use super::api::{Asked, Collection, Obstacle};
use super::{Context, Finding, Status, reconciler};
use crate::cel::ResourceAccess;
use crate::document::{Json, JsonExt};
use crate::kubernetes::User;
use crate::policy::{BREAK_GLASS, break_glass_user};
use crate::render;

fn live_role(context: &Context<'_>) -> Asked<Option<Json>> {
    context
        .api
        .get(&Collection::of("clusterroles.rbac.authorization.k8s.io", "v1"), &context.plan.values.break_glass_role)
}

pub(super) fn role(context: &Context<'_>) -> Asked<Finding> {
    let (name, creates) = (&context.plan.values.break_glass_role, context.plan.values.create_break_glass_role);
    let setting = |value| format!("--set gitopsEnforcement.createBreakGlassRole={value}");
    Ok(match live_role(context)? {
        None if creates => Finding::pass(format!("the ClusterRole {name} will be created")),
        None => Finding::new(
            Status::Fail,
            format!("the ClusterRole {name} does not exist, and will not be created"),
            setting(true),
        ),
        Some(role) if creates && !render::is_ours(&role, context.plan) => Finding::new(
            Status::Fail,
            format!("the ClusterRole {name} is someone else's, and Helm will refuse to install over it"),
            setting(false),
        ),
        Some(_) => Finding::pass(format!("the ClusterRole {name} exists")),
    })
}

pub(super) fn binding(context: &Context<'_>) -> Asked<Finding> {
    let bindings = context.api.list(&Collection::of("clusterrolebindings.rbac.authorization.k8s.io", "v1"))?;
    let to_role =
        bindings.iter().filter(|binding| binding.text_at(&["roleRef", "name"]) == context.plan.values.break_glass_role);
    let subjects: Vec<_> = to_role
        .flat_map(|binding| binding.items_at(&["subjects"]))
        .map(|one| (one.text_at(&["kind"]), one.text_at(&["name"])))
        .collect();
    let people: Vec<_> =
        subjects.iter().filter(|(kind, name)| *kind != "ServiceAccount" && *name != BREAK_GLASS).collect();
    let manifest = render::on_call_binding(context.plan).map_err(|why| Obstacle::Refused(why.to_string()))?;
    let mend = format!("# Name the on-call, then `kubectl apply -f` this:\n{manifest}");
    if people.is_empty() {
        return Ok(Finding::new(Status::Fail, "nobody is bound to the break-glass role", mend));
    }
    if !subjects.contains(&("Group", BREAK_GLASS)) {
        return Ok(Finding::new(
            Status::Fail,
            format!("the group {BREAK_GLASS} is not bound, so it could write nothing"),
            mend,
        ));
    }
    let named = || people.iter().map(|(kind, name)| format!("{kind} {name}"));
    if live_role(context)?.is_none() {
        let summary = "people are bound, and an access review cannot confirm it until the role exists";
        return Ok(Finding::new(Status::Warn, summary, "run this again once it is applied").with(named()));
    }
    let mut lacks = Vec::new();
    for (kind, name) in &people {
        let person =
            if *kind == "Group" { User::impersonated("dcs-gitops:member", [name]) } else { User::in_no_group(name) };
        for resource in ["users", "groups"] {
            let access = ResourceAccess {
                resource: resource.to_owned(),
                name: BREAK_GLASS.to_owned(),
                ..ResourceAccess::default()
            };
            lacks.extend(
                (!context.api.may(&person, "impersonate", &access)?)
                    .then(|| format!("{name} cannot impersonate {resource} named {BREAK_GLASS}")),
            );
        }
    }
    for resource in context.plan.protected() {
        let verbs = reconciler::lacking(context, &break_glass_user(), resource, "")?;
        lacks.extend((!verbs.is_empty()).then(|| format!("{BREAK_GLASS} cannot {} {resource}", verbs.join(", "))));
    }
    if lacks.is_empty() {
        return Ok(Finding::pass(format!("the on-call can use kubectl --as={BREAK_GLASS} --as-group={BREAK_GLASS}"))
            .with(named()));
    }
    Ok(Finding::new(
        Status::Fail,
        "the on-call cannot use break-glass",
        "give the role the rules that `dcs-gitops render` prints for it",
    )
    .with(lacks))
}
