//! Whether one rule of a role covers a request.
//!
//! Follows `k8s.io/kubernetes/pkg/apis/rbac/v1/evaluation_helpers.go`.

use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::cel::{Access, ResourceAccess};

pub(super) fn allows(rule: &PolicyRule, verb: &str, access: &Access) -> bool {
    match access {
        Access::Path(path) => {
            covers(&rule.verbs, verb)
                && listed(&rule.non_resource_urls)
                    .iter()
                    .any(|url| covers_path(url, path))
        }
        Access::Resource(access) => {
            let names = listed(&rule.resource_names);
            allows_on_some_name(rule, verb, access)
                && (names.is_empty() || names.contains(&access.name))
        }
    }
}

pub(super) fn allows_on_some_name(rule: &PolicyRule, verb: &str, access: &ResourceAccess) -> bool {
    if !covers(&rule.verbs, verb) || !covers(listed(&rule.api_groups), &access.group) {
        return false;
    }
    let resources = listed(&rule.resources);
    let is_of_any_resource =
        !access.subresource.is_empty() && resources.contains(&format!("*/{}", access.subresource));
    is_of_any_resource || covers(resources, &resource_path(access))
}

pub(super) fn listed(field: &Option<Vec<String>>) -> &[String] {
    field.as_deref().unwrap_or_default()
}

fn covers(entries: &[String], wanted: &str) -> bool {
    entries.iter().any(|entry| entry == "*" || entry == wanted)
}

fn covers_path(url: &str, path: &str) -> bool {
    url == path || url.ends_with('*') && path.starts_with(url.trim_end_matches('*'))
}

/// Such as `pods/exec`.
pub(in crate::server) fn resource_path(access: &ResourceAccess) -> String {
    if access.subresource.is_empty() {
        access.resource.clone()
    } else {
        format!("{}/{}", access.resource, access.subresource)
    }
}
