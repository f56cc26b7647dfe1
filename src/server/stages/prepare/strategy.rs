//! What the storage layer does to each built-in kind, as a table.
//!
//! Follows each kind's `strategy.go` in `k8s.io/kubernetes/pkg/registry`.

use serde_json::json;

use crate::document::{Json, JsonExt};
use crate::server::namespace;
use crate::server::served::Served;
use crate::server::stages::{pods, services};
use crate::server::stand_ins::{NOW, UID};
use crate::server::user::User;

/// A field, by the keys that lead to it.
pub(super) type Field = &'static [&'static str];

pub(super) struct Strategy {
    pub(super) counts_generations: bool,
    /// Metadata whose change counts as a generation too.
    pub(super) counted_metadata: &'static [Field],
    /// Whether a create may set the status.
    pub(super) takes_status: bool,
    /// `None` for the empty status of its Go type.
    pub(super) first_status: Option<fn(&Json) -> Json>,
    /// Adds what a new object is given, and keeps what it has.
    pub(super) complete: fn(&mut Json),
    /// What an update that leaves them out keeps from the stored object.
    pub(super) assigned: &'static [Field],
    /// What an update of the status cannot change, besides the spec.
    pub(super) fixed_for_status: &'static [Field],
    /// Anything else that an update does, given the stored object.
    pub(super) update: fn(&mut Json, &Json),
}

const PLAIN: Strategy = Strategy {
    counts_generations: false,
    counted_metadata: &[],
    takes_status: false,
    first_status: None,
    complete: |_| {},
    assigned: &[],
    fixed_for_status: &[],
    update: |_, _| {},
};
const COUNTED: Strategy = Strategy {
    counts_generations: true,
    ..PLAIN
};

pub(super) fn of(served: &Served) -> Strategy {
    let Some(kind) = served.built_in_kind() else {
        return COUNTED;
    };
    match kind {
        "CustomResourceDefinition" => Strategy {
            first_status: Some(unestablished_status),
            ..COUNTED
        },
        "DaemonSet" => Strategy {
            complete: start_template_generation,
            update: count_template_generation,
            ..COUNTED
        },
        "Deployment" => Strategy {
            counted_metadata: &[&["metadata", "annotations"]],
            fixed_for_status: &[&["metadata", "labels"]],
            ..COUNTED
        },
        "Job" => Strategy {
            complete: select_job_pods,
            assigned: &[&["spec", "selector"]],
            ..COUNTED
        },
        "Namespace" => Strategy {
            complete: namespace::complete,
            assigned: &[&["spec", "finalizers"]],
            ..PLAIN
        },
        "Node" => Strategy {
            takes_status: true,
            ..PLAIN
        },
        "PersistentVolume" => Strategy {
            first_status: Some(|_| json!({"phase": "Pending", "lastPhaseTransitionTime": NOW})),
            ..PLAIN
        },
        // Its phase is a default, which the response gets after admission.
        "PersistentVolumeClaim" => Strategy {
            first_status: Some(|_| json!({})),
            complete: mirror_data_source,
            ..PLAIN
        },
        "Pod" => Strategy {
            first_status: Some(pending_pod_status),
            complete: pods::complete,
            assigned: &[&["status", "qosClass"]],
            fixed_for_status: &[&["metadata", "ownerReferences"]],
            ..COUNTED
        },
        "Service" => Strategy {
            complete: |service| services::allocate(&mut service["spec"]),
            update: |service, stored| services::reallocate(&mut service["spec"], &stored["spec"]),
            ..PLAIN
        },
        "CronJob"
        | "DeviceClass"
        | "EndpointSlice"
        | "FlowSchema"
        | "Ingress"
        | "IngressClass"
        | "MutatingWebhookConfiguration"
        | "NetworkPolicy"
        | "PodDisruptionBudget"
        | "PodTemplate"
        | "PriorityClass"
        | "PriorityLevelConfiguration"
        | "ReplicaSet"
        | "ReplicationController"
        | "ResourceSlice"
        | "StatefulSet"
        | "ValidatingWebhookConfiguration" => COUNTED,
        _ => PLAIN,
    }
}

/// Whatever the request says of who sent it is replaced.
pub(super) fn name_the_requester(signing_request: &mut Json, user: &User) {
    let spec = signing_request.map_at(&["spec"]);
    let requester = json!({"username": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra});
    for (key, value) in requester.entries_at(&[]) {
        spec.remove(key);
        if ![json!(""), json!([]), json!({})].contains(value) {
            spec.insert(key.clone(), value.clone());
        }
    }
}

fn pending_pod_status(pod: &Json) -> Json {
    let mut status = json!({"phase": "Pending", "qosClass": pods::quality_of_service(pod)});
    if !pod.items_at(&["spec", "schedulingGates"]).is_empty() {
        status["conditions"] = json!([{
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastProbeTime": null,
            "lastTransitionTime": NOW,
        }]);
    }
    status
}

fn unestablished_status(crd: &Json) -> Json {
    definition_status(crd, &json!({"kind": "", "plural": ""}))
}

pub(super) fn definition_status(crd: &Json, accepted_names: &Json) -> Json {
    let stored = crd
        .items_at(&["spec", "versions"])
        .iter()
        .filter(|version| version.at(&["storage"]) == true);
    let stored: Vec<_> = stored.map(|version| version.at(&["name"])).collect();
    json!({"acceptedNames": accepted_names, "conditions": null, "storedVersions": stored})
}

const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

fn start_template_generation(daemon_set: &mut Json) {
    daemon_set.fill(json!({"metadata": {"annotations": {TEMPLATE_GENERATION: "1"}}}));
}

fn count_template_generation(daemon_set: &mut Json, stored: &Json) {
    let has_changed = daemon_set.at(&["spec", "template"]) != stored.at(&["spec", "template"]);
    // The server takes a count that it cannot read for 0.
    let last = stored
        .text_at(&["metadata", "annotations", TEMPLATE_GENERATION])
        .parse::<u32>()
        .map_or(0, u64::from);
    let next = last + u64::from(has_changed);
    daemon_set
        .map_at(&["metadata", "annotations"])
        .insert(TEMPLATE_GENERATION.to_owned(), next.to_string().into());
}

fn select_job_pods(job: &mut Json) {
    if job.at(&["spec", "manualSelector"]) == true {
        return;
    }
    let name = job.at(&["metadata", "name"]);
    let labels = json!({
        "batch.kubernetes.io/controller-uid": UID,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": UID,
        "job-name": name,
    });
    let selector = json!({"matchLabels": {"batch.kubernetes.io/controller-uid": UID}});
    job.fill(json!({"spec": {"selector": selector, "template": {"metadata": {"labels": labels}}}}));
}

/// The old field and the new one each fill in for the other.
fn mirror_data_source(claim: &mut Json) {
    let (source, reference) = (
        claim.at(&["spec", "dataSource"]),
        claim.at(&["spec", "dataSourceRef"]),
    );
    claim.fill(json!({"spec": {"dataSourceRef": source, "dataSource": reference}}));
}
