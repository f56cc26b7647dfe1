//! The `scale` subresource, where both objects are Scales made from the parent.

use serde_json::json;

use crate::document::{Json, JsonExt};
use crate::server::served::{Definition, Served};

/// The new Scale and the old.
pub(super) fn update(sent: &Json, stored: &Json, parent: &Served) -> (Json, Json) {
    let paths = match &parent.definition {
        Definition::Custom(crd) => crd
            .version(&parent.resource.version)
            .at(&["subresources", "scale"]),
        _ => &Json::Null,
    };
    let read = |setting: &str, usual: &str| {
        let path = paths.get(setting).and_then(Json::as_str).unwrap_or(usual);
        stored
            .pointer(&path.replace('.', "/"))
            .unwrap_or(&Json::Null)
    };
    let selector = match parent.definition {
        Definition::BuiltIn(_) => selector_text(stored.at(&["spec", "selector"])).into(),
        _ => read("labelSelectorPath", ".absent").clone(),
    };
    let scale = |replicas: &Json| {
        let mut scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {}, "spec": {}, "status": {}});
        for key in [
            "name",
            "namespace",
            "uid",
            "resourceVersion",
            "creationTimestamp",
        ] {
            scale.fill(json!({"metadata": {key: stored.at(&["metadata", key])}}));
        }
        let status = json!({"replicas": read("statusReplicasPath", ".status.replicas").as_i64().unwrap_or(0), "selector": selector});
        scale.fill(json!({"spec": {"replicas": replicas.as_i64().filter(|count| *count != 0)}, "status": status}),
        );
        scale
    };
    (
        scale(sent.at(&["spec", "replicas"])),
        scale(read("specReplicasPath", ".spec.replicas")),
    )
}

/// A selector as `kubectl -l` takes it. A ReplicationController's is a bare map.
fn selector_text(selector: &Json) -> String {
    let labels = selector
        .get("matchLabels")
        .unwrap_or(selector)
        .as_object()
        .into_iter()
        .flatten();
    let mut terms: Vec<_> = labels
        .filter_map(|(key, value)| Some((key.as_str(), format!("{key}={}", value.as_str()?))))
        .collect();
    for expression in selector.items_at(&["matchExpressions"]) {
        let (key, mut values) = (expression.text_at(&["key"]), Vec::new());
        values.extend(
            expression
                .items_at(&["values"])
                .iter()
                .filter_map(Json::as_str),
        );
        values.sort_unstable();
        terms.push((
            key,
            match expression.text_at(&["operator"]) {
                "Exists" => key.to_owned(),
                "DoesNotExist" => format!("!{key}"),
                operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
            },
        ));
    }
    terms.sort();
    terms
        .into_iter()
        .map(|(_, term)| term)
        .collect::<Vec<_>>()
        .join(",")
}
