//! The live policies, bindings and role against the render.

use serde_json::json;

use super::api::{Asked, Collection};
use super::{Context, Finding, Status};
use crate::document::{Json, JsonExt, differences};
use crate::render;

/// The policies and bindings that have our names or our labels.
pub(super) fn installed(context: &Context<'_>) -> Asked<Vec<Json>> {
    let mut found = Vec::new();
    for plural in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        context.api.each(&Collection::of(&format!("{plural}.admissionregistration.k8s.io"), "v1"), |object| {
            let is_rendered =
                context.rendered.documents.iter().any(|document| identity(&document.value) == identity(&object));
            found.extend((is_rendered || render::is_ours(&object, context.plan)).then_some(object));
        })?;
    }
    Ok(found)
}

fn identity(object: &Json) -> String {
    format!("{} {}", object.text_at(&["kind"]), object.text_at(&["metadata", "name"]))
}

pub(super) fn check(context: &Context<'_>, installed: &[Json]) -> Asked<Finding> {
    let role = context
        .api
        .get(&Collection::of("clusterroles.rbac.authorization.k8s.io", "v1"), &context.plan.values.break_glass_role)?;
    let mut drifts = Vec::new();
    for wanted in context.rendered.documents.iter().map(|document| &document.value) {
        match installed.iter().chain(&role).find(|live| identity(live) == identity(wanted)) {
            None => drifts.push(format!("{} is missing", identity(wanted))),
            Some(live) => {
                let paths = differences(&content(wanted), &content(live));
                drifts.extend(paths.iter().map(|path| format!("{} differs in {path}", identity(wanted))));
            }
        }
    }
    let is_rendered =
        |live: &&Json| context.rendered.documents.iter().any(|document| identity(&document.value) == identity(live));
    drifts.extend(
        installed
            .iter()
            .filter(|live| !is_rendered(live))
            .map(|live| format!("{} is no longer rendered", identity(live))),
    );
    if drifts.is_empty() {
        return Ok(Finding::pass("what is installed is what these values render"));
    }
    Ok(Finding::new(
        Status::Fail,
        "what is installed differs from the render",
        "render again and apply it, and delete what is no longer rendered; `kubectl diff -f -` shows the change",
    )
    .with(drifts))
}

/// What takes effect, with the server's defaults filled in.
fn content(object: &Json) -> Json {
    let mut content = json!({"spec": object.at(&["spec"]), "rules": object.at(&["rules"]), "aggregationRule": object.at(&["aggregationRule"])});
    if let Some(Json::Object(constraints)) = content.pointer_mut("/spec/matchConstraints") {
        for selector in ["namespaceSelector", "objectSelector"] {
            constraints.entry(selector).or_insert(json!({}));
        }
        for rule in constraints.get_mut("resourceRules").and_then(Json::as_array_mut).into_iter().flatten() {
            rule.map_at(&[]).entry("scope").or_insert("*".into());
        }
    }
    content
}
