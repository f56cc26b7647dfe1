//! What the server does to Services: their defaults, and the addresses and ports that it allocates.
//!
//! Follows `SetDefaults_Service` in `k8s.io/kubernetes/pkg/apis/core/v1/defaults.go`,
//! `k8s.io/kubernetes/pkg/registry/core/service/storage/alloc.go` and
//! `k8s.io/kubernetes/pkg/registry/core/service/strategy.go`.

use std::collections::HashMap;

use serde_json::json;

use crate::document::{Json, JsonExt};

// Stand-ins for what the server picks at random.
const CLUSTER_IP: &str = "10.96.0.0";
const FIRST_NODE_PORT: usize = 30000;

pub(super) fn default_spec(spec: &mut Json) {
    for port in spec.items_mut("/ports") {
        if [Json::Null, json!(0), json!("")].contains(port.at(&["targetPort"])) {
            let number = port.at(&["port"]).clone();
            port.map_at(&[]).insert("targetPort".to_owned(), number);
        }
    }
    let kind = spec.text_at(&["type"]);
    let is_external = matches!(kind, "NodePort" | "LoadBalancer")
        || kind == "ClusterIP" && spec.get("externalIPs").is_some();
    let is_sticky = spec.text_at(&["sessionAffinity"]) == "ClientIP";
    let affinity = json!({"clientIP": {"timeoutSeconds": 10800}});
    let defaults = json!({
        "externalTrafficPolicy": is_external.then_some("Cluster"),
        "internalTrafficPolicy": (kind != "ExternalName").then_some("Cluster"),
        "allocateLoadBalancerNodePorts": (kind == "LoadBalancer").then_some(true),
        "sessionAffinityConfig": is_sticky.then_some(affinity),
    });
    spec.fill(defaults);
    if !is_sticky {
        spec.map_at(&[]).remove("sessionAffinityConfig");
    }
}

fn needs_address(spec: &Json) -> bool {
    spec.text_at(&["type"]) != "ExternalName"
}

fn needs_node_ports(spec: &Json) -> bool {
    match spec.text_at(&["type"]) {
        "LoadBalancer" => spec.at(&["allocateLoadBalancerNodePorts"]) == true,
        other => other == "NodePort",
    }
}

fn needs_health_port(spec: &Json) -> bool {
    spec.text_at(&["type"]) == "LoadBalancer" && spec.text_at(&["externalTrafficPolicy"]) == "Local"
}

/// Gives a spec what it needs and lacks.
pub(super) fn allocate(spec: &mut Json) {
    if !needs_address(spec) {
        return;
    }
    let address = spec.get("clusterIP").cloned().unwrap_or(CLUSTER_IP.into());
    // A headless Service with no selector gets both families, even on a cluster that has one.
    let (families, policy) = if address == "None" && spec.get("selector").is_none() {
        (json!(["IPv4", "IPv6"]), "RequireDualStack")
    } else {
        (json!(["IPv4"]), "SingleStack")
    };
    let health_port = FIRST_NODE_PORT + spec.items_at(&["ports"]).len();
    spec.fill(json!({
        "clusterIP": address,
        "clusterIPs": [address],
        "ipFamilies": families,
        "ipFamilyPolicy": policy,
        "healthCheckNodePort": needs_health_port(spec).then_some(health_port),
    }));
    if needs_node_ports(spec) {
        for (index, port) in spec.items_mut("/ports").iter_mut().enumerate() {
            port.fill(json!({"nodePort": FIRST_NODE_PORT + index}));
        }
    }
}

/// An update keeps what was allocated and is still needed. What its new type has no use for is
/// dropped.
pub(super) fn reallocate(spec: &mut Json, stored: &Json) {
    let is_balancer = spec.text_at(&["type"]) == "LoadBalancer";
    let has_node_ports = is_balancer || needs_node_ports(spec);
    let is_external = has_node_ports || spec.get("externalIPs").is_some();
    let (has_address, has_health_port) = (needs_address(spec), needs_health_port(spec));
    for key in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        keep_or_drop(spec, stored, key, has_address);
    }
    keep_or_drop(spec, stored, "healthCheckNodePort", has_health_port);
    if !is_balancer {
        drop_if_unchanged(spec, stored, "allocateLoadBalancerNodePorts");
        drop_if_unchanged(spec, stored, "loadBalancerClass");
    }
    if !is_external {
        drop_if_unchanged(spec, stored, "externalTrafficPolicy");
    }
    if !has_address {
        drop_if_unchanged(spec, stored, "internalTrafficPolicy");
    }
    reallocate_node_ports(spec, stored, has_node_ports);
    allocate(spec);
}

/// A port is the stored one of the same name, wherever it now stands in the list.
fn reallocate_node_ports(spec: &mut Json, stored: &Json, are_needed: bool) {
    let stored_ports = stored.items_at(&["ports"]).iter();
    let by_name: HashMap<_, _> = stored_ports
        .map(|port| (port.text_at(&["name"]), port))
        .collect();
    for port in spec.items_mut("/ports") {
        if let Some(twin) = by_name.get(port.text_at(&["name"])) {
            keep_or_drop(port, twin, "nodePort", are_needed);
        }
    }
}

/// What is needed comes from `stored`, unless the update gives it.
fn keep_or_drop(part: &mut Json, stored: &Json, key: &str, is_needed: bool) {
    if is_needed {
        part.fill(json!({key: stored.at(&[key])}));
    } else {
        drop_if_unchanged(part, stored, key);
    }
}

/// A needless field that the update itself changes stays, for validation to refuse.
fn drop_if_unchanged(part: &mut Json, stored: &Json, key: &str) {
    if part.get(key) == stored.get(key) {
        part.map_at(&[]).remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::value;

    const STORED: &str = "{type: NodePort, clusterIP: 10.96.0.9, externalTrafficPolicy: Cluster,
        ports: [{name: a, nodePort: 31000}, {name: b, nodePort: 31001}]}";

    fn reallocated(spec: &str) -> Json {
        let mut spec = value(spec);
        reallocate(&mut spec, &value(STORED));
        spec
    }

    #[test]
    fn an_update_keeps_its_address_and_each_port_by_name() {
        let spec = reallocated("{type: NodePort, ports: [{name: b}]}");
        assert_eq!(spec["clusterIP"], "10.96.0.9");
        assert_eq!(spec["ports"], value("[{name: b, nodePort: 31001}]"));
    }

    #[test]
    fn a_new_type_drops_what_it_cannot_use_unless_that_changed_too() {
        let spec = reallocated(
            &STORED
                .replace("NodePort", "ClusterIP")
                .replace("31001", "31002"),
        );
        assert_eq!(spec.get("externalTrafficPolicy"), None);
        assert_eq!(
            spec["ports"],
            value("[{name: a}, {name: b, nodePort: 31002}]")
        );
    }
}
