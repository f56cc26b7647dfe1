//! What the server does to Pods and Pod templates.

use serde_json::json;

use crate::cel::Quantity;
use crate::document::{Json, JsonExt};

const CONTAINER_LISTS: [&str; 2] = ["/spec/containers", "/spec/initContainers"];

pub(super) fn parse_quantity(value: &Json) -> Option<Quantity> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    Quantity::parse(text.trim()).ok()
}

/// A reference that the server cannot parse counts as having a tag.
pub(super) fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image
        .split_once('@')
        .map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (repository, tag) = name
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unzip();
    let path = repository.unwrap_or(name);
    let path = path
        .split_once('/')
        .filter(|(host, _)| !host.is_empty())
        .map_or(path, |(_, path)| path);
    let is_letter = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_separator =
        |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    let is_component = |part: &str| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.split(is_letter).all(is_separator)
    };
    let is_digest = |digest: &str| {
        digest
            .strip_prefix("sha256:")
            .is_some_and(|hex| hex.len() == 64)
    };
    let is_valid = path.split('/').all(is_component) && digest.is_none_or(is_digest);
    if is_valid && (tag == Some("latest") || tag.is_none() && digest.is_none()) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

pub(super) fn round_resources(resources: &mut Json) {
    for amounts in resources
        .map_at(&[])
        .values_mut()
        .filter_map(Json::as_object_mut)
    {
        for amount in amounts.values_mut() {
            if let Some(quantity) = parse_quantity(amount) {
                *amount = quantity.rounded_up_to_milli().to_string().into();
            }
        }
    }
}

pub(super) fn default_spec(spec: &mut Json) {
    if let Some(account) = spec
        .get("serviceAccountName")
        .or(spec.get("serviceAccount"))
        .cloned()
    {
        spec.map_at(&[]).extend(
            ["serviceAccountName", "serviceAccount"].map(|key| (key.to_owned(), account.clone())),
        );
    }
}

/// These apply to a Pod, and not to a template.
pub(super) fn default_pod(pod: &mut Json) {
    let shares_network = pod.at(&["spec", "hostNetwork"]) == true;
    for list in CONTAINER_LISTS {
        for container in pod.items_mut(list) {
            container
                .fill(json!({"resources": {"requests": container.at(&["resources", "limits"])}}));
            for port in container
                .items_mut("/ports")
                .iter_mut()
                .filter(|_| shares_network)
            {
                port.fill(json!({"hostPort": port.at(&["containerPort"])}));
            }
        }
    }
}

/// The old annotations become the field, unless the Pod's own profile already says the same.
pub(super) fn copy_app_armor_annotations(pod: &mut Json) {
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
            let profile = match annotations.text_at(&[&key]) {
                "runtime/default" => json!({"type": "RuntimeDefault"}),
                "unconfined" => json!({"type": "Unconfined"}),
                other => json!(
                    other
                        .strip_prefix("localhost/")
                        .map(|name| json!({"type": "Localhost", "localhostProfile": name}))
                ),
            };
            if !profile.is_null() && profile != of_pod {
                container.fill(json!({"securityContext": {"appArmorProfile": profile}}));
            }
        }
    }
}

pub(super) fn quality_of_service(pod: &Json) -> &'static str {
    let containers = ["containers", "initContainers"]
        .into_iter()
        .flat_map(|list| pod.items_at(&["spec", list]));
    let amount = |container: &Json, kind, name| {
        parse_quantity(container.at(&["resources", kind, name]))
            .filter(|amount| amount.to_string() != "0")
    };
    let pairs = containers.flat_map(|one| {
        ["cpu", "memory"].map(|name| (amount(one, "requests", name), amount(one, "limits", name)))
    });
    let pairs: Vec<_> = pairs.collect();
    if pairs.iter().all(|pair| matches!(pair, (None, None))) {
        "BestEffort"
    } else if pairs
        .iter()
        .all(|pair| matches!(pair, (Some(request), Some(limit)) if request.compare(limit).is_eq()))
    {
        "Guaranteed"
    } else {
        "Burstable"
    }
}
