//! The `scale` subresource, where both objects are Scales made from the parent.
//!
//! Follows `ScaleREST` in `k8s.io/kubernetes/pkg/registry/apps/deployment/storage/storage.go` and
//! in `k8s.io/apiextensions-apiserver/pkg/registry/customresource/etcd.go`.

use serde_json::json;

use crate::document::{Json, JsonExt};
use crate::server::served::{Definition, Served};

const SHARED_METADATA: &[&str] = &[
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "creationTimestamp",
];

/// The new Scale and the old. Of what was sent, only the count is taken.
pub(in crate::server::stages) fn update(
    sent: &Json,
    stored: &Json,
    parent: &Served,
) -> (Json, Json) {
    let parent = Parent {
        object: stored,
        served: parent,
    };
    let old_replicas = parent.read(
        parent
            .served
            .scale_path("specReplicasPath")
            .unwrap_or(".spec.replicas"),
    );
    (
        parent.scale(sent.at(&["spec", "replicas"])),
        parent.scale(old_replicas),
    )
}

struct Parent<'p> {
    object: &'p Json,
    served: &'p Served,
}

impl Parent<'_> {
    fn scale(&self, replicas: &Json) -> Json {
        let running = self.read(
            self.served
                .scale_path("statusReplicasPath")
                .unwrap_or(".status.replicas"),
        );
        let mut scale = json!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {},
            "spec": {},
            "status": {"replicas": running.as_i64().unwrap_or(0)},
        });
        for key in SHARED_METADATA {
            scale.fill(json!({"metadata": {*key: self.object.at(&["metadata", key])}}));
        }
        // Go omits a zero here, so a scale to zero has no `spec.replicas`.
        let wanted = replicas.as_i64().filter(|count| *count != 0);
        scale.fill(json!({"spec": {"replicas": wanted}, "status": {"selector": self.selector()}}));
        scale
    }

    fn selector(&self) -> Option<Json> {
        if let Definition::BuiltIn(_) = self.served.definition {
            return Some(selector_text(self.object.at(&["spec", "selector"])).into());
        }
        Some(
            self.read(self.served.scale_path("labelSelectorPath")?)
                .clone(),
        )
    }

    fn read(&self, path: &str) -> &Json {
        let found = self.object.pointer(&path.replace('.', "/"));
        found.unwrap_or(&Json::Null)
    }
}

/// A selector as `kubectl -l` takes it, in the order of its keys.
fn selector_text(selector: &Json) -> String {
    // A ReplicationController's is a bare map.
    let labels = selector.get("matchLabels").unwrap_or(selector);
    let mut terms = Vec::new();
    for (key, value) in labels.as_object().into_iter().flatten() {
        if let Some(value) = value.as_str() {
            terms.push((key.as_str(), format!("{key}={value}")));
        }
    }
    for expression in selector.items_at(&["matchExpressions"]) {
        terms.push((expression.text_at(&["key"]), expression_text(expression)));
    }
    terms.sort();
    let terms: Vec<_> = terms.into_iter().map(|(_, term)| term).collect();
    terms.join(",")
}

fn expression_text(expression: &Json) -> String {
    let key = expression.text_at(&["key"]);
    let values = expression.items_at(&["values"]).iter();
    let mut values: Vec<_> = values.filter_map(Json::as_str).collect();
    values.sort_unstable();
    match expression.text_at(&["operator"]) {
        "Exists" => key.to_owned(),
        "DoesNotExist" => format!("!{key}"),
        operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::{manifest, pump, updated, value};

    #[test]
    fn a_scale_reads_its_parent_where_the_crd_says_and_omits_a_zero() {
        let parent = pump("{spec: {count: 3}, status: {count: 2}}");
        let sent = manifest("autoscaling/v1", "Scale", "spec: {replicas: 0}");
        let scale = updated(&parent, &sent, "scale");
        assert_eq!(scale["spec"], json!({}));
        assert_eq!(scale["status"], json!({"replicas": 2}));
    }

    #[test]
    fn a_selector_is_written_in_the_order_of_its_keys() {
        let selector = value(
            "{matchLabels: {b: x}, matchExpressions: [
                {key: c, operator: NotIn, values: [z, w]}, {key: a, operator: DoesNotExist}]}",
        );
        assert_eq!(selector_text(&selector), "!a,b=x,c notin (w,z)");
    }
}
