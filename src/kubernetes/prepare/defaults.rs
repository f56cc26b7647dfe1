//! The defaults of built-in types that hang on other fields. The constant ones are in the table.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{fill, pods, services};
use crate::document::{Json, JsonExt};
use crate::kubernetes::NAMESPACE_NAME_LABEL;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn finish(type_name: &str, value: &mut Json) {
    let text = |key| value.text_at(&[key]);
    let defaults = match type_name {
        "core.v1.Container" | "core.v1.EphemeralContainer" => {
            json!({"imagePullPolicy": pods::pull_policy(text("image"))})
        }
        "core.v1.ImageVolumeSource" => json!({"pullPolicy": pods::pull_policy(text("reference"))}),
        "core.v1.HostPathVolumeSource" => json!({"type": ""}),
        "core.v1.GRPCAction" => json!({"service": ""}),
        "core.v1.Volume" if value.as_object().is_some_and(|volume| volume.len() == 1) => json!({"emptyDir": {}}),
        "core.v1.ResourceRequirements" => return pods::round_resources(value),
        "core.v1.PodSpec" => return pods::default_spec(value),
        "core.v1.Pod" => return pods::default_pod(value),
        "core.v1.ServiceSpec" => return services::default_spec(value),
        "core.v1.Secret" => return secret(value),
        "core.v1.ReplicationController" => {
            let labels = value.at(&["spec", "template", "metadata", "labels"]);
            let unless_set = |keys: &[&str]| value.at(keys).is_null().then_some(labels);
            json!({"metadata": {"labels": unless_set(&["metadata", "labels"])}, "spec": {"selector": unless_set(&["spec", "selector"])}})
        }
        "core.v1.Namespace" if !value.text_at(&["metadata", "name"]).is_empty() => {
            let name = value.at(&["metadata", "name"]).clone();
            value.map_at(&["metadata", "labels"]).insert(NAMESPACE_NAME_LABEL.to_owned(), name);
            return;
        }
        "core.v1.PersistentVolumeSpec" => {
            json!({"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"})
        }
        "apps.v1.DeploymentStrategy" if text("type") == "RollingUpdate" => {
            json!({"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}})
        }
        "apps.v1.DaemonSetUpdateStrategy" if text("type") == "RollingUpdate" => {
            json!({"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}})
        }
        "apps.v1.StatefulSetUpdateStrategy" if text("type").is_empty() || value.get("rollingUpdate").is_some() => {
            json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0}})
        }
        "core.v1.PersistentVolumeClaim" => json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}),
        "apps.v1.StatefulSetSpec" => {
            json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}})
        }
        "batch.v1.Job" => job(value),
        "core.v1.TypedLocalObjectReference" | "core.v1.TypedObjectReference" => {
            value.map_at(&[]).entry("apiGroup").or_insert(Json::Null);
            return;
        }
        "core.v1.LimitRangeItem" if text("type") == "Container" => {
            [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")]
                .into_iter()
                .for_each(|(to, from)| fill(value, json!({to: value.at(&[from])})));
            return;
        }
        "autoscaling.v2.HorizontalPodAutoscalerSpec" => {
            let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}});
            json!({"metrics": [{"type": "Resource", "resource": cpu}]})
        }
        "autoscaling.v2.HorizontalPodAutoscalerBehavior" => {
            let step = |unit, value| json!({"type": unit, "value": value, "periodSeconds": 15});
            json!({
                "scaleUp": {"selectPolicy": "Max", "stabilizationWindowSeconds": 0, "policies": [step("Pods", 4), step("Percent", 100)]},
                "scaleDown": {"selectPolicy": "Max", "policies": [step("Percent", 100)]},
            })
        }
        "admissionregistration.v1.ValidatingWebhook" | "admissionregistration.v1.MutatingWebhook" => json!({
            "failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "timeoutSeconds": 10,
            "reinvocationPolicy": type_name.contains("Mutating").then_some("Never"),
        }),
        "admissionregistration.v1.RuleWithOperations" => json!({"scope": "*"}),
        "admissionregistration.v1.ServiceReference" => json!({"port": 443}),
        "networking.v1.NetworkPolicySpec" => {
            json!({"policyTypes": if value.get("egress").is_some() { &["Ingress", "Egress"][..] } else { &["Ingress"] }})
        }
        "rbac.v1.Subject" if text("kind") != "ServiceAccount" => json!({"apiGroup": RBAC_GROUP}),
        "rbac.v1.RoleRef" => return drop(value.map_at(&[]).insert("apiGroup".to_owned(), RBAC_GROUP.into())),
        "apiextensions.v1.CustomResourceDefinitionNames" if !text("kind").is_empty() => {
            json!({"singular": text("kind").to_lowercase(), "listKind": format!("{}List", text("kind"))})
        }
        "apiextensions.v1.CustomResourceDefinitionSpec" => json!({"conversion": {"strategy": "None"}}),
        _ => return,
    };
    fill(value, defaults);
}

fn job(job: &Json) -> Json {
    let has = |key| !job.at(&["spec", key]).is_null();
    json!({
        "metadata": {"labels": job.at(&["metadata", "labels"]).is_null().then(|| job.at(&["spec", "template", "metadata", "labels"]))},
        "spec": {
            "completions": (!has("parallelism")).then_some(1),
            "parallelism": 1,
            "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
            "completionMode": "NonIndexed",
            "manualSelector": false,
            "suspend": false,
            "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
        },
    })
}

fn secret(secret: &mut Json) {
    let Some(Json::Object(plain)) = secret.map_at(&[]).remove("stringData") else { return };
    let encoded = plain.into_iter().map(|(key, text)| (key, STANDARD.encode(text.text_at(&[])).into()));
    secret.map_at(&["data"]).extend(encoded);
}
