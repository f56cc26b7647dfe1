//! The plugins that read a class from the cluster: the default StorageClass and IngressClass, and a Pod's RuntimeClass.
//!
//! Follows `storage/storageclass/setdefault`, `network/defaultingressclass` and `runtimeclass` in
//! `k8s.io/kubernetes/plugin/pkg/admission`.

use serde_json::json;

use super::plugins::append_once;
use crate::document::{Json, JsonExt};
use crate::server::cluster::Cluster;
use crate::server::group_version::GroupVersionKind;

pub(super) fn default_storage(claim: &mut Json, cluster: &Cluster) {
    let marks = [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ];
    if annotation(claim, "volume.beta.kubernetes.io/storage-class").is_null() {
        let name = default_class(cluster, "storage.k8s.io", "StorageClass", &marks);
        claim.fill(json!({"spec": {"storageClassName": name}}));
    }
}

pub(super) fn default_ingress(ingress: &mut Json, cluster: &Cluster) {
    if annotation(ingress, "kubernetes.io/ingress.class").is_null() {
        let name = default_class(
            cluster,
            "networking.k8s.io",
            "IngressClass",
            &["ingressclass.kubernetes.io/is-default-class"],
        );
        ingress.fill(json!({"spec": {"ingressClassName": name}}));
    }
}

fn annotation<'o>(object: &'o Json, key: &str) -> &'o Json {
    object.at(&["metadata", "annotations", key])
}

/// Of several, the newest, and then the first by name.
fn default_class<'c>(
    cluster: &'c Cluster,
    group: &str,
    kind: &str,
    marks: &[&str],
) -> Option<&'c str> {
    let classes = cluster.objects(group, kind).map(|class| &class.json);
    let marked = classes.filter(|class| marks.iter().any(|mark| annotation(class, mark) == "true"));
    let newest = marked
        .min_by_key(|class| std::cmp::Reverse(class.text_at(&["metadata", "creationTimestamp"])))?;
    Some(newest.text_at(&["metadata", "name"]))
}

pub(super) fn runtime(pod: &mut Json, cluster: &Cluster) {
    let kind = GroupVersionKind::new("node.k8s.io/v1", "RuntimeClass");
    let Some(class) = cluster.object(&kind, "", pod.text_at(&["spec", "runtimeClassName"])) else {
        return;
    };
    let (overhead, scheduling) = (
        class.json.at(&["overhead", "podFixed"]),
        class.json.at(&["scheduling"]),
    );
    pod.fill(
        json!({"spec": {"overhead": overhead, "nodeSelector": scheduling.at(&["nodeSelector"])}}),
    );
    for toleration in scheduling.items_at(&["tolerations"]) {
        append_once(pod, "spec", "tolerations", toleration.clone());
    }
}
