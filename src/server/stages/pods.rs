//! What the server does to Pods and Pod templates.
//!
//! Follows `k8s.io/kubernetes/pkg/apis/core/v1/defaults.go`,
//! `k8s.io/kubernetes/pkg/registry/core/pod/strategy.go` and
//! `k8s.io/kubernetes/pkg/apis/core/helper/qos/qos.go`.

use serde_json::json;

use crate::cel::Quantity;
use crate::document::{Json, JsonExt};

const CONTAINER_LISTS: [&str; 2] = ["/spec/containers", "/spec/initContainers"];

/// From text or a number.
pub(super) fn parse_quantity(value: &Json) -> Option<Quantity> {
    match value {
        Json::String(text) => Quantity::parse(text.trim()).ok(),
        Json::Number(number) => Quantity::parse(&number.to_string()).ok(),
        _ => None,
    }
}

pub(super) fn round_resources(resources: &mut Json) {
    let lists = resources.map_at(&[]).values_mut();
    for amounts in lists.filter_map(Json::as_object_mut) {
        for amount in amounts.values_mut() {
            // The decoder has refused what is no quantity.
            if let Some(quantity) = parse_quantity(amount) {
                *amount = quantity.rounded_up_to_milli().to_string().into();
            }
        }
    }
}

/// `serviceAccount` is the old name of `serviceAccountName`. The server shows both, and the new one
/// wins.
pub(super) fn default_spec(spec: &mut Json) {
    let named = spec
        .get("serviceAccountName")
        .or(spec.get("serviceAccount"));
    if let Some(account) = named.cloned() {
        spec["serviceAccountName"] = account.clone();
        spec["serviceAccount"] = account;
    }
}

/// These apply to a Pod, and not to a template.
pub(super) fn default_pod(pod: &mut Json) {
    let shares_network = pod.at(&["spec", "hostNetwork"]) == true;
    for list in CONTAINER_LISTS {
        for container in pod.items_mut(list) {
            let limits = container.at(&["resources", "limits"]);
            container.fill(json!({"resources": {"requests": limits}}));
            if shares_network {
                expose_ports(container);
            }
        }
    }
    default_pod_requests(pod);
}

/// With limits on the Pod itself, it requests what its containers do together, or else those limits.
fn default_pod_requests(pod: &mut Json) {
    let limits = pod.at(&["spec", "resources", "limits"]).clone();
    if limits.is_null() {
        return;
    }
    for resource in ["cpu", "memory"] {
        let total = total_request(pod, resource).map(|total| total.to_string());
        pod["spec"]["resources"].fill(json!({"requests": {resource: total}}));
    }
    pod["spec"]["resources"].fill(json!({"requests": limits}));
}

/// The most that is needed at once. An init container runs alone, but for the sidecars before it.
fn total_request(pod: &Json, resource: &str) -> Option<Quantity> {
    let (mut running, mut peak) = (None, None);
    for container in pod.items_at(&["spec", "initContainers"]) {
        let with_it = plus_request(running.clone(), container, resource);
        if container.text_at(&["restartPolicy"]) == "Always" {
            running.clone_from(&with_it);
        }
        peak = larger(peak, with_it);
    }
    let containers = pod.items_at(&["spec", "containers"]).iter();
    larger(
        containers.fold(running, |sum, container| {
            plus_request(sum, container, resource)
        }),
        peak,
    )
}

fn plus_request(sum: Option<Quantity>, container: &Json, resource: &str) -> Option<Quantity> {
    let own = parse_quantity(container.at(&["resources", "requests", resource]));
    sum.into_iter().chain(own).reduce(|sum, own| sum.plus(&own))
}

fn larger(one: Option<Quantity>, other: Option<Quantity>) -> Option<Quantity> {
    other.into_iter().chain(one).max_by(Quantity::compare)
}

/// What a new Pod is given.
pub(super) fn complete(pod: &mut Json) {
    copy_app_armor_annotations(pod);
    let labels = pod.at(&["metadata", "labels"]).clone();
    for affinity in ["podAffinity", "podAntiAffinity"] {
        let terms = format!("/spec/affinity/{affinity}");
        for term in pod.items_mut(&format!(
            "{terms}/requiredDuringSchedulingIgnoredDuringExecution"
        )) {
            select_by_own_labels(term, &labels);
        }
        for weighted in pod.items_mut(&format!(
            "{terms}/preferredDuringSchedulingIgnoredDuringExecution"
        )) {
            select_by_own_labels(&mut weighted["podAffinityTerm"], &labels);
        }
    }
    for constraint in pod.items_mut("/spec/topologySpreadConstraints") {
        select_by_own_labels(constraint, &labels);
    }
}

/// `matchLabelKeys` and `mismatchLabelKeys` become part of the selector.
fn select_by_own_labels(term: &mut Json, labels: &Json) {
    let mut expressions = term
        .items_at(&["labelSelector", "matchExpressions"])
        .to_vec();
    for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        for key in term.texts_at(&[list]) {
            expressions.extend(
                labels
                    .get(key)
                    .map(|value| json!({"key": key, "operator": operator, "values": [value]})),
            );
        }
    }
    if let Some(selector) = term
        .get_mut("labelSelector")
        .filter(|_| !expressions.is_empty())
    {
        selector["matchExpressions"] = expressions.into();
    }
}

fn expose_ports(container: &mut Json) {
    for port in container.items_mut("/ports") {
        port.fill(json!({"hostPort": port.at(&["containerPort"])}));
    }
}

/// The old annotations become the field, unless the Pod's own profile already says the same.
fn copy_app_armor_annotations(pod: &mut Json) {
    let annotations = pod.at(&["metadata", "annotations"]).clone();
    let of_pod = pod
        .at(&["spec", "securityContext", "appArmorProfile"])
        .clone();
    for list in CONTAINER_LISTS {
        for container in pod.items_mut(list) {
            let key = format!(
                "container.apparmor.security.beta.kubernetes.io/{}",
                container.text_at(&["name"])
            );
            if let Some(profile) = app_armor_profile(annotations.text_at(&[&key]))
                && profile != of_pod
            {
                container.fill(json!({"securityContext": {"appArmorProfile": profile}}));
            }
        }
    }
}

fn app_armor_profile(annotation: &str) -> Option<Json> {
    match annotation {
        "runtime/default" => Some(json!({"type": "RuntimeDefault"})),
        "unconfined" => Some(json!({"type": "Unconfined"})),
        other => {
            let name = other.strip_prefix("localhost/")?;
            Some(json!({"type": "Localhost", "localhostProfile": name}))
        }
    }
}

pub(super) fn quality_of_service(pod: &Json) -> &'static str {
    let (mut asks_for_nothing, mut is_guaranteed) = (true, true);
    // Resources on the Pod itself stand for those of its containers.
    let spec = pod.at(&["spec"]);
    let has_own = spec
        .entries_at(&["resources"])
        .any(|(_, amounts)| amounts.is_object());
    let counted: Vec<_> = if has_own {
        vec![spec]
    } else {
        containers(pod).collect()
    };
    for container in counted {
        for resource in ["cpu", "memory"] {
            let request = amount(container.at(&["resources", "requests", resource]));
            let limit = amount(container.at(&["resources", "limits", resource]));
            asks_for_nothing &= request.is_none() && limit.is_none();
            is_guaranteed &= request
                .zip(limit)
                .is_some_and(|(a, b)| a.compare(&b).is_eq());
        }
    }
    if asks_for_nothing {
        "BestEffort"
    } else if is_guaranteed {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

fn containers(pod: &Json) -> impl Iterator<Item = &Json> {
    let init_containers = pod.items_at(&["spec", "initContainers"]);
    pod.items_at(&["spec", "containers"])
        .iter()
        .chain(init_containers)
}

/// A zero counts as none.
fn amount(value: &Json) -> Option<Quantity> {
    parse_quantity(value).filter(|amount| amount.sign().is_ne())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::{created, manifest, value};

    fn class_of(spec: &str) -> Json {
        let pod = created(&manifest("v1", "Pod", &format!("spec: {spec}")));
        pod["status"]["qosClass"].clone()
    }

    #[test]
    fn the_class_of_service_follows_from_the_defaulted_requests() {
        let limited = "[{resources: {limits: {cpu: 1, memory: 1Gi}}}]";
        assert_eq!(
            class_of(&format!("{{containers: {limited}}}")),
            "Guaranteed"
        );
        assert_eq!(
            class_of(&format!(
                "{{containers: {limited}, initContainers: [{{}}]}}"
            )),
            "Burstable"
        );
        assert_eq!(
            class_of("{containers: [{resources: {requests: {cpu: 0}}}]}"),
            "BestEffort"
        );
    }

    #[test]
    fn a_port_on_the_hosts_network_is_a_host_port() {
        let mut pod =
            value("spec: {hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]}");
        default_pod(&mut pod);
        assert_eq!(pod["spec"]["containers"][0]["ports"][0]["hostPort"], 80);
    }
}
