//! The defaults of built-in types that must be worked out. Those that a table can say are in the
//! profile.
//!
//! Follows each group's `defaults.go` in `k8s.io/kubernetes/pkg/apis`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::image::default_pull_policy;
use crate::document::{Json, JsonExt};
use crate::server::namespace::NAME_LABEL;
use crate::server::stages::{pods, services};

/// `value` is of the type `go_type`, and its fields are decoded.
pub(super) fn compute(go_type: &str, value: &mut Json) {
    match go_type {
        "apiextensions.v1.CustomResourceDefinitionNames" => derive_names(value),
        "core.v1.Container" | "core.v1.EphemeralContainer" => {
            pull_policy(value, "image", "imagePullPolicy")
        }
        "core.v1.ImageVolumeSource" => pull_policy(value, "reference", "pullPolicy"),
        "core.v1.Namespace" => label_with_name(value),
        "core.v1.Pod" => pods::default_pod(value),
        "core.v1.PodSpec" => pods::default_spec(value),
        "core.v1.ResourceRequirements" => pods::round_resources(value),
        "core.v1.Secret" => encode_string_data(value),
        "core.v1.ServiceSpec" => services::default_spec(value),
        "core.v1.TypedLocalObjectReference" | "core.v1.TypedObjectReference" => {
            show_absent_group(value)
        }
        "core.v1.Volume" => empty_dir_without_a_source(value),
        "rbac.v1.RoleRef" => value["apiGroup"] = "rbac.authorization.k8s.io".into(),
        _ => {}
    }
}

fn derive_names(names: &mut Json) {
    let kind = names.text_at(&["kind"]);
    if !kind.is_empty() {
        names.fill(json!({"singular": kind.to_lowercase(), "listKind": format!("{kind}List")}));
    }
}

fn pull_policy(value: &mut Json, image_key: &str, policy_key: &str) {
    value.fill(json!({policy_key: default_pull_policy(value.text_at(&[image_key]))}));
}

/// It overwrites what the manifest says, so that a selector can trust it.
fn label_with_name(namespace: &mut Json) {
    let name = namespace.text_at(&["metadata", "name"]).to_owned();
    if !name.is_empty() {
        namespace
            .map_at(&["metadata", "labels"])
            .insert(NAME_LABEL.to_owned(), name.into());
    }
}

fn encode_string_data(secret: &mut Json) {
    let Some(Json::Object(plain)) = secret.map_at(&[]).remove("stringData") else {
        return;
    };
    let encoded = plain
        .into_iter()
        .map(|(key, text)| (key, STANDARD.encode(text.text_at(&[])).into()));
    secret.map_at(&["data"]).extend(encoded);
}

/// The Go field has no `omitempty`.
fn show_absent_group(reference: &mut Json) {
    reference
        .map_at(&[])
        .entry("apiGroup")
        .or_insert(Json::Null);
}

fn empty_dir_without_a_source(volume: &mut Json) {
    let has_only_a_name = volume.map_at(&[]).len() == 1;
    if has_only_a_name {
        volume.fill(json!({"emptyDir": {}}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::value;

    #[test]
    fn the_plain_text_of_a_secret_overwrites_its_data() {
        let mut secret = value("{data: {a: eA==, b: eA==}, stringData: {a: pump}}");
        compute("core.v1.Secret", &mut secret);
        assert_eq!(secret, value("data: {a: cHVtcA==, b: eA==}"));
    }

    #[test]
    fn a_namespace_cannot_lie_about_its_name() {
        let mut namespace = json!({"metadata": {"name": "a", "labels": {NAME_LABEL: "b"}}});
        compute("core.v1.Namespace", &mut namespace);
        assert_eq!(namespace["metadata"]["labels"][NAME_LABEL], "a");
    }
}
