//! Gives a Pod its account, and that account's token and pull secrets.
//!
//! Follows `k8s.io/kubernetes/plugin/pkg/admission/serviceaccount/admission.go`.

use serde_json::json;

use super::plugins::append_once;
use crate::document::{Json, JsonExt};
use crate::server::cluster::Cluster;
use crate::server::group_version::GroupVersionKind;
use crate::server::stand_ins::NAME_SUFFIX;

const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// An account that the state lacks is taken to exist, with nothing set.
pub(super) fn admit(pod: &mut Json, cluster: &Cluster) {
    if !pod
        .at(&["metadata", "annotations", "kubernetes.io/config.mirror"])
        .is_null()
    {
        return;
    }
    pod.fill(json!({"spec": {"serviceAccountName": "default", "serviceAccount": "default"}}));
    let (namespace, name) = (
        pod.text_at(&["metadata", "namespace"]),
        pod.text_at(&["spec", "serviceAccountName"]),
    );
    let account = cluster.object(
        &GroupVersionKind::new("v1", "ServiceAccount"),
        namespace,
        name,
    );
    let account = account.map_or(&Json::Null, |found| &found.json);
    let [of_pod, of_account] =
        [pod.at(&["spec"]), account].map(|one| one.at(&["automountServiceAccountToken"]).as_bool());
    if of_pod.or(of_account).unwrap_or(true) {
        mount_token(pod);
    }
    pod.fill(json!({"spec": {"imagePullSecrets": account.at(&["imagePullSecrets"])}}));
}

fn mount_token(pod: &mut Json) {
    let mut names = pod
        .items_at(&["spec", "volumes"])
        .iter()
        .map(|volume| volume.text_at(&["name"]));
    let present = names
        .find(|name| name.starts_with(VOLUME_PREFIX))
        .map(String::from);
    let name = present
        .clone()
        .unwrap_or_else(|| format!("{VOLUME_PREFIX}{NAME_SUFFIX}"));
    let mut is_needed = false;
    for list in ["/spec/initContainers", "/spec/containers"] {
        for container in pod.items_mut(list) {
            let mut mounts = container.items_at(&["volumeMounts"]).to_vec();
            if !mounts
                .iter()
                .any(|mount| mount.text_at(&["mountPath"]) == MOUNT_PATH)
            {
                mounts.push(json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH}));
                container["volumeMounts"] = mounts.into();
                is_needed = true;
            }
        }
    }
    if is_needed && present.is_none() {
        append_once(pod, "spec", "volumes", token_volume(&name));
    }
}

fn token_volume(name: &str) -> Json {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": name, "projected": {"defaultMode": 0o644, "sources": sources}})
}
