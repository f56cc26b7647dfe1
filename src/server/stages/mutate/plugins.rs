//! The mutating admission plugins that a server runs by default, as far as they change what a
//! policy sees.
//!
//! Follows `k8s.io/kubernetes/plugin/pkg/admission`, in the order of
//! `pkg/kubeapiserver/options/plugins.go`.

use serde_json::json;

use super::{classes, limits, priority, service_account};
use crate::document::{Json, JsonExt};
use crate::server::cluster::Cluster;
use crate::server::plugin::Plugin;

pub(super) struct Change {
    pub(super) plugin: Plugin,
    /// The built-in kind that it changes.
    pub(super) kind: &'static str,
    pub(super) on_create: fn(&mut Json, &Cluster),
    /// Given the stored object too.
    pub(super) on_update: fn(&mut Json, &Json),
    /// Whether a stored object still shows the change. Otherwise a controller soon undoes it.
    pub(super) lasts: bool,
}

/// One that changes nothing yet.
const fn by(plugin: Plugin, kind: &'static str) -> Change {
    Change {
        plugin,
        kind,
        on_create: |_, _| {},
        on_update: |_, _| {},
        lasts: true,
    }
}

pub(super) const CHANGES: &[Change] = &[
    Change {
        on_create: limits::default_resources,
        ..by(Plugin::LimitRanger, "Pod")
    },
    // Left off a stored Pod that was typed by hand, since the update beside it would lack it too.
    Change {
        on_create: service_account::admit,
        lasts: false,
        ..by(Plugin::ServiceAccount, "Pod")
    },
    Change {
        on_create: |node, _| taint_as_not_ready(node),
        lasts: false,
        ..by(Plugin::TaintNodesByCondition, "Node")
    },
    Change {
        on_create: priority::resolve,
        on_update: priority::keep,
        ..by(Plugin::Priority, "Pod")
    },
    Change {
        on_create: |pod, _| tolerate_node_failure(pod),
        on_update: |pod, _| tolerate_node_failure(pod),
        ..by(Plugin::DefaultTolerationSeconds, "Pod")
    },
    Change {
        on_create: classes::default_storage,
        ..by(Plugin::DefaultStorageClass, "PersistentVolumeClaim")
    },
    Change {
        on_create: |volume, _| add_finalizer(volume, "kubernetes.io/pv-protection"),
        ..by(Plugin::StorageObjectInUseProtection, "PersistentVolume")
    },
    Change {
        on_create: |claim, _| add_finalizer(claim, "kubernetes.io/pvc-protection"),
        ..by(
            Plugin::StorageObjectInUseProtection,
            "PersistentVolumeClaim",
        )
    },
    Change {
        on_create: classes::runtime,
        ..by(Plugin::RuntimeClass, "Pod")
    },
    Change {
        on_create: classes::default_ingress,
        ..by(Plugin::DefaultIngressClass, "Ingress")
    },
];

pub(super) fn append_once(object: &mut Json, parent: &str, key: &str, item: Json) {
    let mut items = object.items_at(&[parent, key]).to_vec();
    if !items.contains(&item) {
        items.push(item);
    }
    object
        .map_at(&[parent])
        .insert(key.to_owned(), items.into());
}

fn taint_as_not_ready(node: &mut Json) {
    append_once(
        node,
        "spec",
        "taints",
        json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}),
    );
}

fn add_finalizer(object: &mut Json, finalizer: &str) {
    append_once(object, "metadata", "finalizers", finalizer.into());
}

fn tolerate_node_failure(pod: &mut Json) {
    for taint in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let tolerations = pod.items_at(&["spec", "tolerations"]);
        if tolerations.iter().any(|one| tolerates(one, taint)) {
            continue;
        }
        let toleration = json!({
            "key": taint,
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 300,
        });
        append_once(pod, "spec", "tolerations", toleration);
    }
}

/// An empty key or effect stands for any.
fn tolerates(toleration: &Json, taint: &str) -> bool {
    ["", taint].contains(&toleration.text_at(&["key"]))
        && ["", "NoExecute"].contains(&toleration.text_at(&["effect"]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::value;

    #[test]
    fn a_pod_is_given_only_the_tolerations_that_it_lacks() {
        let mut pod = value("spec: {tolerations: [{key: node.kubernetes.io/not-ready}]}");
        tolerate_node_failure(&mut pod);
        let [_, added] = pod.items_at(&["spec", "tolerations"]) else {
            panic!("{pod}");
        };
        assert_eq!(added["key"], "node.kubernetes.io/unreachable");
    }
}
