//! A Pod's priority, which comes from its class.
//!
//! Follows `k8s.io/kubernetes/plugin/pkg/admission/priority/admission.go`.

use serde_json::json;

use crate::document::{Code, Json, JsonExt};
use crate::server::cluster::Cluster;
use crate::server::plugin::Plugin;
use crate::server::request::Operation;
use crate::server::stages::write::{Depth, Passed, Write};
use crate::server::status::{Reason, Refusal};

const USUAL_PREEMPTION: &str = "PreemptLowerPriority";

pub(super) fn resolve(pod: &mut Json, cluster: &Cluster) {
    let unknown = || json!({"priority": 0, "preemptionPolicy": USUAL_PREEMPTION});
    let spec = computed(pod, cluster).unwrap_or_else(unknown);
    pod.fill(json!({"spec": spec}));
}

pub(super) fn keep(pod: &mut Json, stored: &Json) {
    for key in ["priority", "preemptionPolicy"] {
        pod.fill(json!({"spec": {key: stored.at(&["spec", key])}}));
    }
}

/// A mutation that names a class meets this too, since the first pass has set a priority already.
pub(super) fn require_that_of_class(write: &Write<'_, '_>) -> Passed<'static> {
    let (request, pod) = (&write.request, &write.request.object.json);
    let is_new_pod =
        request.operation == Operation::Create && write.served.built_in_kind() == Some("Pod");
    if !is_new_pod
        || write.asking.depth == Depth::PolicyOnly
        || !write.cluster.runs(Plugin::Priority)
    {
        return Ok(());
    }
    let Some(wanted) = computed(pod, write.cluster) else {
        return Ok(());
    };
    for (key, described) in [
        ("priority", "integer value of priority"),
        ("preemptionPolicy", "string value of PreemptionPolicy"),
    ] {
        let [given, wanted] =
            [&pod["spec"][key], &wanted[key]].map(|value| value.to_string().replace('"', ""));
        if given == wanted {
            continue;
        }
        let message = format!(
            "pods {:?} is forbidden: the {described} ({given}) must not be provided in pod spec; \
            priority admission controller computed {wanted} from the given PriorityClass name",
            request.name
        );
        let error = write
            .draft
            .manifest
            .error(Code::InvalidObject, ["spec", key], message);
        let help = "leave it out; a mutation that sets the class must set this too";
        return Err(Refusal::of_problem(Reason::Forbidden, error.help(help)).into());
    }
    Ok(())
}

/// The fields of the spec that the class decides; `None` if the state lacks the class.
fn computed(pod: &Json, cluster: &Cluster) -> Option<Json> {
    let named = pod.text_at(&["spec", "priorityClassName"]);
    let class = class(named, cluster).unwrap_or(&Json::Null);
    // Every cluster has these two classes.
    let priority = match named {
        "system-cluster-critical" => 2_000_000_000,
        "system-node-critical" => 2_000_001_000,
        _ if class.is_null() && !named.is_empty() => return None,
        _ => class.at(&["value"]).as_i64().unwrap_or(0),
    };
    Some(json!({
        "priority": priority,
        "preemptionPolicy": class.at(&["preemptionPolicy"]).as_str().unwrap_or(USUAL_PREEMPTION),
        "priorityClassName": class.at(&["metadata", "name"]),
    }))
}

/// With no name, the cluster's default.
fn class<'c>(name: &str, cluster: &'c Cluster) -> Option<&'c Json> {
    let mut classes = cluster
        .objects("scheduling.k8s.io", "PriorityClass")
        .map(|class| &*class.json);
    if name.is_empty() {
        return classes.find(|class| class.at(&["globalDefault"]) == true);
    }
    classes.find(|class| class.text_at(&["metadata", "name"]) == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::GroupVersionKind;
    use crate::server::stages::testing::value;

    #[test]
    fn a_pod_that_names_no_class_gets_the_clusters_default() {
        let mut cluster = Cluster::default();
        cluster.store(
            GroupVersionKind::new("scheduling.k8s.io/v1", "PriorityClass"),
            value("{metadata: {name: usual}, value: 7, globalDefault: true}"),
        );
        let mut pod = value("spec: {}");
        resolve(&mut pod, &cluster);
        assert_eq!(pod["spec"]["priority"], 7);
        assert_eq!(pod["spec"]["priorityClassName"], "usual");
    }
}
