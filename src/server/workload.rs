//! Where a built-in kind keeps the template of its Pods.
//!
//! Follows `DefaultPodSpecExtractor` in `k8s.io/pod-security-admission/admission/admission.go`.

use serde_json::json;

use crate::document::{Document, JsonExt, KeyPath};

pub(super) fn template_keys(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        "PodTemplate" => &["template"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template"],
        "DaemonSet"
        | "Deployment"
        | "Job"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet" => &["spec", "template"],
        _ => return None,
    })
}

/// A Pod that the workload's controller would create. It stands where the template was written.
pub(crate) fn pod_of(workload: &Document) -> Option<Document> {
    let keys = template_keys(workload.kind())?;
    if !["v1", "apps/v1", "batch/v1"].contains(&workload.api_version()) {
        return None;
    }
    let mut pod = workload.part(&keys.iter().fold(KeyPath::ROOT, |path, key| path.key(key)))?;
    pod.value
        .map_at(&["metadata"])
        .retain(|key, _| key != "name" && key != "namespace");
    let metadata = json!({
        "generateName": format!("{}-", workload.name()),
        "namespace": workload.value.at(&["metadata", "namespace"]),
    });
    pod.value.fill(json!({"apiVersion": "v1", "kind": "Pod"}));
    pod.value["metadata"].fill(metadata);
    Some(pod)
}
