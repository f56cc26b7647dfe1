//! What the server does to Services: their defaults, and the addresses and ports that it allocates.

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
    let defaults = json!({
        "externalTrafficPolicy": is_external.then_some("Cluster"),
        "internalTrafficPolicy": (kind != "ExternalName").then_some("Cluster"),
        "allocateLoadBalancerNodePorts": (kind == "LoadBalancer").then_some(true),
        "sessionAffinityConfig": is_sticky.then(|| json!({"clientIP": {"timeoutSeconds": 10800}})),
    });
    spec.fill(defaults);
    spec.map_at(&[])
        .retain(|key, _| is_sticky || key != "sessionAffinityConfig");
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
    let (families, policy) = match address == "None" && spec.get("selector").is_none() {
        true => (&["IPv4", "IPv6"][..], "RequireDualStack"),
        false => (&["IPv4"][..], "SingleStack"),
    };
    let health_port =
        needs_health_port(spec).then_some(FIRST_NODE_PORT + spec.items_at(&["ports"]).len());
    spec.fill(json!({"clusterIP": address, "clusterIPs": [address], "ipFamilies": families, "ipFamilyPolicy": policy, "healthCheckNodePort": health_port}),
    );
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
    let addresses = ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]
        .map(|key| (key, needs_address(spec)));
    for (key, is_needed) in addresses
        .into_iter()
        .chain([("healthCheckNodePort", needs_health_port(spec))])
    {
        keep_or_drop(spec, stored, key, is_needed);
    }
    let of_type = [
        ("allocateLoadBalancerNodePorts", is_balancer),
        ("loadBalancerClass", is_balancer),
        ("externalTrafficPolicy", is_external),
        ("internalTrafficPolicy", needs_address(spec)),
    ];
    of_type
        .into_iter()
        .filter(|(_, is_needed)| !is_needed)
        .for_each(|(key, _)| keep_or_drop(spec, stored, key, false));
    let stored_ports = stored
        .items_at(&["ports"])
        .iter()
        .map(|port| (port.text_at(&["name"]), port));
    let stored_ports: std::collections::HashMap<_, _> = stored_ports.collect();
    for port in spec.items_mut("/ports") {
        let twin = stored_ports
            .get(port.text_at(&["name"]))
            .copied()
            .unwrap_or(&Json::Null);
        keep_or_drop(port, twin, "nodePort", has_node_ports);
    }
    allocate(spec);
}

/// A needless field that the update itself changes stays, for validation to refuse.
fn keep_or_drop(part: &mut Json, stored: &Json, key: &str, is_needed: bool) {
    if is_needed {
        part.fill(json!({key: stored.at(&[key])}));
    } else if part.get(key) == stored.get(key) {
        part.map_at(&[]).remove(key);
    }
}
