//! What the server's storage layer does between decoding and admission: status, generation and its own metadata.

use serde_json::json;

use super::{defaults, fill, pods, services};
use crate::document::{Json, JsonExt, KeyPath};
use crate::kubernetes::kinds::Definition;
use crate::kubernetes::{Cluster, NAMESPACE_NAME_LABEL, Served, fields};

// Stand-ins for what the server picks at random or by the clock, so that the same input gives the same answer.
pub(super) const UID: &str = "00000000-0000-4000-8000-000000000000";
const CREATED: &str = "2025-01-01T00:00:00Z";
const NAME_SUFFIX: &str = "xxxxx";

/// The built-in kinds that count generations.
const GENERATIONAL: &[&str] = &[
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "DeviceClass",
    "EndpointSlice",
    "FlowSchema",
    "Ingress",
    "IngressClass",
    "Job",
    "MutatingWebhookConfiguration",
    "NetworkPolicy",
    "Pod",
    "PodDisruptionBudget",
    "PodTemplate",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ReplicaSet",
    "ReplicationController",
    "ResourceSlice",
    "StatefulSet",
    "ValidatingWebhookConfiguration",
];
/// The metadata that an update cannot set.
const SERVER_OWNED: &[&str] =
    &["uid", "creationTimestamp", "resourceVersion", "generation", "deletionTimestamp", "deletionGracePeriodSeconds"];

impl Served {
    /// The kind's name if it is built in, else empty.
    fn built_in_kind(&self) -> &str {
        if matches!(self.definition, Definition::BuiltIn(_)) { &self.kind.kind } else { "" }
    }

    fn counts_generations(&self) -> bool {
        self.built_in_kind().is_empty() || GENERATIONAL.contains(&self.built_in_kind())
    }

    /// Whether status is written apart from the rest.
    fn separates_status(&self) -> bool {
        match &self.definition {
            Definition::BuiltIn(type_name) => fields::has_field(type_name, "status") && self.kind.kind != "Node",
            Definition::Custom(crd) => crd.version(&self.resource.version).at(&["subresources", "status"]).is_object(),
            Definition::Unknown => false,
        }
    }
}

pub(super) fn on_create(object: &mut Json, typed: &Json, served: &Served, cluster: &Cluster) {
    object.map_at(&["metadata"]).retain(|key, _| !SERVER_OWNED.contains(&key.as_str()));
    let prefix = object.text_at(&["metadata", "generateName"]);
    let name = format!("{}{NAME_SUFFIX}", &prefix[..prefix.floor_char_boundary(58)]);
    fill(object, json!({"metadata": {"name": (!prefix.is_empty()).then_some(name)}}));
    reset_status(object, served);
    complete(object, served, cluster);
    if served.built_in_kind() == "Node" {
        let (mut taints, not_ready) = (
            object.items_at(&["spec", "taints"]).to_vec(),
            json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}),
        );
        taints.extend((!taints.contains(&not_ready)).then_some(not_ready));
        object.map_at(&["spec"]).insert("taints".to_owned(), taints.into());
    }
    // A Job that takes its labels from its template shares the very map, and so gets the generated ones too.
    let has_labels = |object: &Json| object.at(&["metadata", "labels"]).as_object().is_some_and(|map| !map.is_empty());
    if served.built_in_kind() == "Job" && !has_labels(typed) && has_labels(object) {
        object["metadata"]["labels"] = object.at(&["spec", "template", "metadata", "labels"]).clone();
    }
}

pub(super) fn as_stored(object: &mut Json, served: &Served, has_status: bool) {
    if object.at(&["metadata", "uid"]).is_null() {
        if !has_status && !served.built_in_kind().is_empty() {
            reset_status(object, served);
        }
        if !has_status && served.built_in_kind() == "CustomResourceDefinition" {
            object["status"] = definition_status(object, object.at(&["spec", "names"]));
        }
        complete(object, served, &Cluster::default());
    }
    fill(object, json!({"metadata": {"resourceVersion": "1"}}));
    if served.built_in_kind() == "Namespace" {
        complete_namespace(object);
    }
}

fn reset_status(object: &mut Json, served: &Served) {
    if !served.separates_status() {
        return;
    }
    object.map_at(&[]).remove("status");
    if let Definition::BuiltIn(type_name) = served.definition {
        let mut empty = json!({});
        fields::decode(&mut empty, type_name, &KeyPath::ROOT, defaults::finish);
        let status = match served.built_in_kind() {
            "Pod" => json!({"phase": "Pending", "qosClass": pods::quality_of_service(object)}),
            "PersistentVolume" => json!({"phase": "Pending", "lastPhaseTransitionTime": CREATED}),
            "PersistentVolumeClaim" => json!({}),
            "CustomResourceDefinition" => definition_status(object, &json!({"kind": "", "plural": ""})),
            _ => empty.at(&["status"]).clone(),
        };
        fill(object, json!({"status": status}));
    }
}

fn definition_status(crd: &Json, accepted_names: &Json) -> Json {
    let stored = crd.items_at(&["spec", "versions"]).iter().filter(|version| version.at(&["storage"]) == true);
    let stored: Vec<_> = stored.map(|version| version.at(&["name"])).collect();
    json!({"acceptedNames": accepted_names, "conditions": null, "storedVersions": stored})
}

/// Adds what a new object is given, and keeps what it has.
fn complete(object: &mut Json, served: &Served, cluster: &Cluster) {
    let generation = served.counts_generations().then_some(1);
    fill(object, json!({"metadata": {"uid": UID, "creationTimestamp": CREATED, "generation": generation}}));
    match served.built_in_kind() {
        "Pod" => {
            pods::admit(object, cluster);
            pods::copy_app_armor_annotations(object);
        }
        "Service" => object.get_mut("spec").into_iter().for_each(services::allocate),
        "Namespace" => complete_namespace(object),
        "Job" if object.at(&["spec", "manualSelector"]) != true => select_job_pods(object),
        "DaemonSet" => {
            fill(object, json!({"metadata": {"annotations": {"deprecated.daemonset.template.generation": "1"}}}))
        }
        "PersistentVolumeClaim" => {
            let (source, reference) = (object.at(&["spec", "dataSource"]), object.at(&["spec", "dataSourceRef"]));
            let spec = json!({"dataSourceRef": source, "dataSource": reference});
            fill(object, json!({"metadata": {"finalizers": ["kubernetes.io/pvc-protection"]}, "spec": spec}));
        }
        "PersistentVolume" => fill(object, json!({"metadata": {"finalizers": ["kubernetes.io/pv-protection"]}})),
        _ => {}
    }
}

/// A namespace that shows either sign of terminating gets the other.
pub(in crate::kubernetes) fn complete_namespace(namespace: &mut Json) {
    let is_terminating = namespace.text_at(&["status", "phase"]) == "Terminating"
        || !namespace.at(&["metadata", "deletionTimestamp"]).is_null();
    let metadata = json!({
        "uid": UID,
        "creationTimestamp": CREATED,
        "deletionTimestamp": is_terminating.then_some(CREATED),
        "labels": {NAMESPACE_NAME_LABEL: namespace.at(&["metadata", "name"])},
    });
    fill(namespace, json!({"metadata": metadata, "spec": {"finalizers": ["kubernetes"]}}));
    namespace
        .map_at(&["status"])
        .insert("phase".to_owned(), if is_terminating { "Terminating" } else { "Active" }.into());
}

fn select_job_pods(job: &mut Json) {
    let name = job.at(&["metadata", "name"]);
    let labels = json!({
        "batch.kubernetes.io/controller-uid": UID,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": UID,
        "job-name": name,
    });
    let selector = json!({"matchLabels": {"batch.kubernetes.io/controller-uid": UID}});
    fill(job, json!({"spec": {"selector": selector, "template": {"metadata": {"labels": labels}}}}));
}

/// Sets the field under `keys` to what `from` has there, or removes it.
fn copy(to: &mut Json, from: &Json, parents: &[&str], key: &str) {
    match from.at(parents).get(key) {
        Some(value) => to.map_at(parents).insert(key.to_owned(), value.clone()),
        None => to.map_at(parents).remove(key),
    };
}

pub(super) fn on_update(object: &mut Json, stored: &Json, served: &Served, subresource: &str) {
    let kind = served.built_in_kind();
    match subresource {
        "" if served.separates_status() => copy(object, stored, &[], "status"),
        "" => {}
        "status" if !kind.is_empty() => {
            copy(object, stored, &[], "spec");
            match kind {
                "Deployment" => copy(object, stored, &["metadata"], "labels"),
                "Pod" => copy(object, stored, &["metadata"], "ownerReferences"),
                _ => {}
            }
        }
        "ephemeralcontainers" => only_change(object, stored, &["spec"], "ephemeralContainers"),
        "resize" => only_change(object, stored, &["spec"], "containers"),
        "finalize" => copy(object, stored, &[], "status"),
        _ => only_change(object, stored, &[], "status"),
    }
    SERVER_OWNED.iter().for_each(|key| copy(object, stored, &["metadata"], key));
    fill(object, json!({"metadata": {"managedFields": stored.at(&["metadata", "managedFields"])}}));
    keep_assigned(object, stored, kind);
    let counted = |key: &str| key != "metadata" && (key != "status" || !served.separates_status());
    let keys = [&*object, stored].into_iter().filter_map(Json::as_object).flatten().map(|(key, _)| key);
    let has_changed = keys.filter(|key| counted(key)).any(|key| object.get(key) != stored.get(key))
        || kind == "Deployment" && object.at(&["metadata", "annotations"]) != stored.at(&["metadata", "annotations"]);
    if has_changed && served.counts_generations() && subresource != "status" {
        let next = stored.at(&["metadata", "generation"]).as_i64().unwrap_or(0).saturating_add(1);
        object.map_at(&["metadata"]).insert("generation".to_owned(), next.into());
    }
}

fn only_change(object: &mut Json, stored: &Json, parents: &[&str], key: &str) {
    let sent = std::mem::replace(object, stored.clone());
    copy(object, &sent, parents, key);
}

/// What the server assigned at creation outlives an update that leaves it out.
fn keep_assigned(object: &mut Json, stored: &Json, kind: &str) {
    let kept: &[&str] = match kind {
        "Pod" => &["priority", "preemptionPolicy"],
        "Namespace" => &["finalizers"],
        "Job" => &["selector"],
        _ => &[],
    };
    kept.iter().for_each(|key| fill(object, json!({"spec": {*key: stored.at(&["spec", key])}})));
    match kind {
        "Pod" => {
            pods::tolerate_node_failure(object);
            fill(object, json!({"status": {"qosClass": stored.at(&["status", "qosClass"])}}));
        }
        "Service" => {
            object.get_mut("spec").into_iter().for_each(|spec| services::reallocate(spec, stored.at(&["spec"])))
        }
        "DaemonSet" => {
            let key = "deprecated.daemonset.template.generation";
            let has_changed = object.at(&["spec", "template"]) != stored.at(&["spec", "template"]);
            let next = stored.text_at(&["metadata", "annotations", key]).parse::<u32>().map_or(0, u64::from)
                + u64::from(has_changed);
            object.map_at(&["metadata", "annotations"]).insert(key.to_owned(), next.to_string().into());
        }
        _ => {}
    }
}
