//! The stage that names what the state shows would be asked too, and cannot run offline.
//!
//! It stands for the validating plugins in `k8s.io/kubernetes/plugin/pkg/admission`.

use super::write::{Depth, Passed, Write};
use crate::document::{Code, Json, JsonExt, Problem};
use crate::server::group_version::GroupVersionKind;
use crate::server::plugin::Plugin;
use crate::server::request::{Operation, Request};

/// Gives the name of what may refuse the write.
type Check = fn(&Write<'_, '_>) -> Option<String>;

const CHECKS: &[(Plugin, Check)] = &[
    (Plugin::LimitRanger, limit_range),
    (Plugin::ServiceAccount, missing_account),
    (Plugin::PodSecurity, pod_security),
    (Plugin::Priority, missing_priority_class),
    (Plugin::RuntimeClass, missing_runtime_class),
    (Plugin::ValidatingAdmissionWebhook, webhook),
    (Plugin::ResourceQuota, quota),
];

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    if write.asking.depth == Depth::PolicyOnly {
        return Ok(());
    }
    for (_, check) in CHECKS
        .iter()
        .filter(|(plugin, _)| write.cluster.runs(*plugin))
    {
        if let Some(what) = check(write) {
            write
                .outcome
                .assumptions
                .push(not_checked(format!("{what} may refuse it")));
        }
    }
    if !write.served.has_definition() && write.request.operation != Operation::Delete {
        let message = format!(
            "no CRD of `{}` is given, so its schema is not checked",
            write.request.kind.kind
        );
        write
            .warnings
            .push_once(Problem::note(Code::NotChecked, message).help("give it with `--state`"));
    }
    Ok(())
}

pub(super) fn not_checked(what: String) -> Problem {
    Problem::warning(
        Code::NotChecked,
        format!("{what}, which is not checked offline"),
    )
    .help("ask a real server with `kubectl apply --dry-run=server`")
}

fn creates(request: &Request, resource: &str) -> bool {
    request.operation == Operation::Create
        && request.subresource.is_empty()
        && request.resource.is("", resource)
}

fn beside<'w>(write: &'w Write<'_, '_>, kind: &str) -> impl Iterator<Item = &'w Json> + use<'w> {
    let found = write
        .cluster
        .objects_in(&GroupVersionKind::new("v1", kind), &write.request.namespace);
    found.into_iter().map(|body| &*body.json)
}

fn named(object: &Json) -> String {
    format!(
        "{} `{}`",
        object.text_at(&["kind"]),
        object.text_at(&["metadata", "name"])
    )
}

fn limit_range(write: &Write<'_, '_>) -> Option<String> {
    let is_claim = creates(&write.request, "persistentvolumeclaims");
    if !is_claim && !creates(&write.request, "pods") {
        return None;
    }
    let mut ranges = beside(write, "LimitRange");
    ranges
        .find(|range| {
            range
                .items_at(&["spec", "limits"])
                .iter()
                .any(|limit| bounds(limit, is_claim))
        })
        .map(named)
}

fn bounds(limit: &Json, is_claim: bool) -> bool {
    (limit.text_at(&["type"]) == "PersistentVolumeClaim") == is_claim
        && ["min", "max", "maxLimitRequestRatio"]
            .iter()
            .any(|key| limit.get(key).is_some())
}

/// A state with no account in the namespace says nothing of which exist.
fn missing_account(write: &Write<'_, '_>) -> Option<String> {
    let name = write
        .request
        .object
        .json
        .text_at(&["spec", "serviceAccountName"]);
    if !creates(&write.request, "pods") || ["", "default"].contains(&name) {
        return None;
    }
    beside(write, "ServiceAccount").next()?;
    let found = write.cluster.object(
        &GroupVersionKind::new("v1", "ServiceAccount"),
        &write.request.namespace,
        name,
    );
    found.is_none().then(|| for_want_of("ServiceAccount", name))
}

fn missing_priority_class(write: &Write<'_, '_>) -> Option<String> {
    let name = write
        .request
        .object
        .json
        .text_at(&["spec", "priorityClassName"]);
    // Such a name is kept for the classes that every cluster has.
    if name.starts_with("system-") {
        return None;
    }
    missing_class(write, "scheduling.k8s.io", "PriorityClass", name)
}

fn missing_runtime_class(write: &Write<'_, '_>) -> Option<String> {
    let name = write
        .request
        .object
        .json
        .text_at(&["spec", "runtimeClassName"]);
    missing_class(write, "node.k8s.io", "RuntimeClass", name)
}

fn missing_class(write: &Write<'_, '_>, group: &str, kind: &str, name: &str) -> Option<String> {
    if !creates(&write.request, "pods") || name.is_empty() {
        return None;
    }
    let mut classes = write.cluster.objects(group, kind).peekable();
    classes.peek()?;
    let is_found = classes.any(|class| class.json.text_at(&["metadata", "name"]) == name);
    (!is_found).then(|| for_want_of(kind, name))
}

fn for_want_of(kind: &str, name: &str) -> String {
    format!("the state has no {kind} `{name}`, for want of which the server")
}

fn pod_security(write: &Write<'_, '_>) -> Option<String> {
    let request = &write.request;
    if !request.resource.is("", "pods")
        || !["", "ephemeralcontainers"].contains(&request.subresource.as_str())
    {
        return None;
    }
    let labels = write
        .cluster
        .namespace(&request.namespace)?
        .json
        .at(&["metadata", "labels"]);
    let level = labels.get("pod-security.kubernetes.io/enforce")?.as_str()?;
    let applies = level != "privileged" && request.operation != Operation::Delete;
    applies.then(|| format!("Pod Security at the level `{level}`"))
}

fn webhook(write: &Write<'_, '_>) -> Option<String> {
    let hook = write
        .cluster
        .webhook_for(Plugin::ValidatingAdmissionWebhook, &write.request)?;
    Some(hook.description.clone())
}

fn quota(write: &Write<'_, '_>) -> Option<String> {
    let request = &write.request;
    if !matches!(request.operation, Operation::Create | Operation::Update)
        || !request.subresource.is_empty()
    {
        return None;
    }
    let resource = request.resource.unversioned().to_string();
    let mut quotas = beside(write, "ResourceQuota");
    quotas
        .find(|quota| {
            quota
                .entries_at(&["spec", "hard"])
                .any(|(key, _)| counted_by(key) == resource)
        })
        .map(named)
}

/// The resource that uses up this entry of a quota.
fn counted_by(key: &str) -> &str {
    if let Some(resource) = key.strip_prefix("count/") {
        return resource;
    }
    match key {
        "configmaps" | "secrets" | "replicationcontrollers" | "resourcequotas" => key,
        _ if key.starts_with("services") => "services",
        _ if key.ends_with("requests.storage") || key.ends_with("persistentvolumeclaims") => {
            "persistentvolumeclaims"
        }
        _ => "pods",
    }
}
