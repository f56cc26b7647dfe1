//! What a policy or a binding says that it applies to.
//!
//! Follows `k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules/rules.go`.

use crate::server::group_version::GroupVersionResource;
use crate::server::request::Request;
use crate::server::selector::Selector;

#[derive(Debug, Default)]
pub(super) struct Criteria {
    pub(super) namespaces: Selector,
    pub(super) objects: Selector,
    /// None, as a binding may have, matches everything.
    pub(super) rules: Vec<Rule>,
    pub(super) exclusions: Vec<Rule>,
    pub(super) is_exact: bool,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) operations: Vec<String>,
    pub(super) groups: Vec<String>,
    pub(super) versions: Vec<String>,
    /// Resource and subresource, sorted.
    pub(super) resources: Vec<(String, String)>,
    pub(super) names: Vec<String>,
    /// `None` for either scope.
    pub(super) is_namespaced: Option<bool>,
}

pub(super) fn lists(entries: &[String], wanted: &str) -> bool {
    entries.iter().any(|entry| entry == "*" || entry == wanted)
}

impl Rule {
    fn has(&self, resource: &str, subresource: &str) -> bool {
        let wanted = (resource, subresource);
        self.resources
            .binary_search_by(|(a, b)| (a.as_str(), b.as_str()).cmp(&wanted))
            .is_ok()
    }

    /// `*` alone covers no subresource, yet `pods/*` covers `pods` itself.
    fn names_resource(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        lists(&self.groups, &resource.group)
            && [&resource.resource, "*"]
                .into_iter()
                .any(|name| self.has(name, "*") || self.has(name, subresource))
    }

    pub(super) fn matches_but_for_version(
        &self,
        request: &Request,
        resource: &GroupVersionResource,
    ) -> bool {
        self.names_resource(resource, &request.subresource)
            && lists(&self.operations, request.operation.name())
            && self
                .is_namespaced
                .is_none_or(|wanted| wanted == request.is_namespaced())
            && (self.names.is_empty() || self.names.contains(&request.name))
    }

    pub(super) fn matches(&self, request: &Request, resource: &GroupVersionResource) -> bool {
        self.matches_but_for_version(request, resource) && lists(&self.versions, &resource.version)
    }
}

impl Criteria {
    pub(super) fn resources_in<'c>(&'c self, group: &str) -> impl Iterator<Item = &'c str> {
        let rules = self
            .rules
            .iter()
            .filter(move |rule| lists(&rule.groups, group));
        rules.flat_map(|rule| rule.resources.iter().map(|(resource, _)| resource.as_str()))
    }

    /// False only when no request on `resource` can match.
    pub(super) fn may_match(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        // Two groups serve the same events, so a rule on either may match the other.
        resource.resource == "events"
            || self
                .rules
                .iter()
                .any(|rule| rule.names_resource(resource, subresource))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::GroupResource;

    #[test]
    fn a_wildcard_covers_one_side_of_the_slash() {
        let pods = GroupResource::from("pods").at("v1");
        for (resource, subresource, covers_pods, covers_status) in [
            ("*", "", true, false),
            ("*", "status", false, true),
            ("pods", "*", true, true),
            ("nodes", "*", false, false),
        ] {
            let rule = Rule {
                operations: Vec::new(),
                groups: vec![String::new()],
                versions: Vec::new(),
                resources: vec![(resource.to_owned(), subresource.to_owned())],
                names: Vec::new(),
                is_namespaced: None,
            };
            assert_eq!(rule.names_resource(&pods, ""), covers_pods, "{rule:?}");
            assert_eq!(
                rule.names_resource(&pods, "status"),
                covers_status,
                "{rule:?}"
            );
        }
    }
}
