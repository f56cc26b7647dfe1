//! Gives each container the default requests and limits of its namespace's LimitRanges.
//!
//! Follows `mergePodResourceRequirements` in `k8s.io/kubernetes/plugin/pkg/admission/limitranger/admission.go`.

use serde_json::json;

use crate::document::{Json, JsonExt, JsonMap};
use crate::server::cluster::Cluster;
use crate::server::group_version::GroupVersionKind;

pub(super) fn default_resources(pod: &mut Json, cluster: &Cluster) {
    let kind = GroupVersionKind::new("v1", "LimitRange");
    for range in cluster.objects_in(&kind, pod.text_at(&["metadata", "namespace"])) {
        let mut notes = Vec::new();
        for (list, noun) in [
            ("/spec/containers", "container"),
            ("/spec/initContainers", "init container"),
        ] {
            for container in pod.items_mut(list) {
                notes.extend(fill(
                    container,
                    noun,
                    "request",
                    defaults(&range.json, "defaultRequest"),
                ));
                notes.extend(fill(
                    container,
                    noun,
                    "limit",
                    defaults(&range.json, "default"),
                ));
            }
        }
        if !notes.is_empty() {
            let note = format!("LimitRanger plugin set: {}", notes.join("; "));
            pod.map_at(&["metadata", "annotations"])
                .insert("kubernetes.io/limit-ranger".to_owned(), note.into());
        }
    }
}

fn defaults(range: &Json, key: &str) -> JsonMap {
    let limits = range.items_at(&["spec", "limits"]).iter();
    let of_containers = limits.filter(|limit| limit.text_at(&["type"]) == "Container");
    let entries = of_containers
        .flat_map(|limit| limit.at(&[key]).as_object())
        .flatten();
    entries
        .map(|(resource, amount)| (resource.clone(), amount.clone()))
        .collect()
}

/// What the annotation says of it, if anything was set.
fn fill(container: &mut Json, noun: &str, what: &str, mut amounts: JsonMap) -> Option<String> {
    let list = format!("{what}s");
    amounts.retain(|resource, _| container.at(&["resources", &list, resource]).is_null());
    let resources = amounts
        .keys()
        .cloned()
        .reduce(|all, next| format!("{all}, {next}"))?;
    container.fill(json!({"resources": {list: amounts}}));
    Some(format!(
        "{resources} {what} for {noun} {}",
        container.text_at(&["name"])
    ))
}
