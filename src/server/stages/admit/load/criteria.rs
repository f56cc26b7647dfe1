//! The server's rules for `matchConstraints` and `matchResources`.
//!
//! Follows `validateMatchResources` in
//! `k8s.io/kubernetes/pkg/apis/admissionregistration/validation/validation.go`.

use std::collections::HashSet;

use k8s_openapi::api::admissionregistration::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::reader::Reader;
use crate::cel::names;
use crate::document::KeyPath;
use crate::server::admit::criteria::{Criteria, Rule};
use crate::server::selector::Selector;

impl Reader<'_> {
    pub(super) fn criteria(
        &mut self,
        path: &KeyPath,
        given: Option<&api::MatchResources>,
    ) -> Criteria {
        let Some(given) = given else {
            return Criteria::default();
        };
        Criteria {
            rules: self.rules(&path.key("resourceRules"), given.resource_rules.as_deref()),
            exclusions: self.rules(
                &path.key("excludeResourceRules"),
                given.exclude_resource_rules.as_deref(),
            ),
            namespaces: self.selector(
                &path.key("namespaceSelector"),
                given.namespace_selector.as_ref(),
            ),
            objects: self.selector(&path.key("objectSelector"), given.object_selector.as_ref()),
            is_exact: self.choose(
                &path.key("matchPolicy"),
                given.match_policy.as_deref(),
                [("Equivalent", false), ("Exact", true)],
            ),
        }
    }

    pub(super) fn selector(&mut self, path: &KeyPath, given: Option<&LabelSelector>) -> Selector {
        given
            .map(|selector| Selector::read(selector, self.document, path, self.errors))
            .unwrap_or_default()
    }

    fn rules(
        &mut self,
        path: &KeyPath,
        given: Option<&[api::NamedRuleWithOperations]>,
    ) -> Vec<Rule> {
        let mut rules = Vec::new();
        for (index, rule) in given.unwrap_or_default().iter().enumerate() {
            rules.push(self.rule(&path.index(index), rule));
        }
        rules
    }

    fn rule(&mut self, path: &KeyPath, given: &api::NamedRuleWithOperations) -> Rule {
        let rule = Rule {
            operations: self.choices(&path.key("operations"), given.operations.as_deref()),
            groups: self.choices(&path.key("apiGroups"), given.api_groups.as_deref()),
            versions: self.choices(&path.key("apiVersions"), given.api_versions.as_deref()),
            resources: self.resources(
                &path.key("resources"),
                given.resources.as_deref().unwrap_or_default(),
            ),
            names: given.resource_names.clone().unwrap_or_default(),
            is_namespaced: self.choose(
                &path.key("scope"),
                given.scope.as_deref(),
                [
                    ("*", None),
                    ("Cluster", Some(false)),
                    ("Namespaced", Some(true)),
                ],
            ),
        };
        for (index, operation) in rule.operations.iter().enumerate() {
            self.choose(
                &path.key("operations").index(index),
                Some(operation),
                ["CREATE", "UPDATE", "DELETE", "CONNECT", "*"].map(|name| (name, ())),
            );
        }
        for (index, version) in rule.versions.iter().enumerate() {
            self.require(&path.key("apiVersions").index(index), !version.is_empty());
        }
        for (index, name) in rule.names.iter().enumerate() {
            self.complain(
                &path.key("resourceNames").index(index),
                names::path_segment(name),
            );
        }
        self.refuse_duplicates(&path.key("resourceNames"), None, rule.names.iter());
        rule
    }

    /// A required list in which `*` stands alone.
    fn choices(&mut self, path: &KeyPath, given: Option<&[String]>) -> Vec<String> {
        let given = given.unwrap_or_default();
        self.require(path, !given.is_empty());
        if given.len() > 1 && given.iter().any(|entry| entry == "*") {
            self.invalid(path, "with `*`, list nothing else");
        }
        given.to_vec()
    }

    /// Each as its resource and its subresource, sorted.
    fn resources(&mut self, path: &KeyPath, given: &[String]) -> Vec<(String, String)> {
        self.require(path, !given.is_empty());
        self.refuse_overlaps(path, given);
        let mut resources = Vec::new();
        for entry in given {
            let (resource, subresource) = entry.split_once('/').unwrap_or((entry, ""));
            resources.push((resource.to_owned(), subresource.to_owned()));
        }
        resources.sort_unstable();
        resources
    }

    /// The server's check looks only backwards, and so does this: `[pods, '*']` passes, and
    /// `['*', pods]` does not.
    fn refuse_overlaps(&mut self, path: &KeyPath, given: &[String]) {
        let (mut earlier, mut last_is_named) = (HashSet::new(), false);
        for (index, entry) in given.iter().enumerate() {
            if entry.is_empty() {
                self.invalid(&path.index(index), "name a resource");
                continue;
            }
            let Some((resource, subresource)) = entry.split_once('/') else {
                last_is_named = entry != "*";
                continue;
            };
            if earlier.contains(&(resource, "*")) || earlier.contains(&("*", subresource)) {
                let help = format!("a wildcard before it already covers `{entry}`");
                self.invalid(&path.index(index), help);
            }
            earlier.insert((resource, subresource));
        }
        let is_beside_everything = given.len() > 1 && earlier.contains(&("*", "*"));
        let is_after_a_wildcard = last_is_named && given.iter().any(|entry| entry == "*");
        if is_beside_everything || is_after_a_wildcard {
            self.invalid(path, "list nothing that its wildcard already covers");
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::server::stages::testing::{load, policy};

    fn is_stored(resources: &str) -> bool {
        let spec = format!(
            "{{validations: [{{expression: 'true'}}], matchConstraints: {{resourceRules: [{{
                apiGroups: [''], apiVersions: [v1], operations: ['*'],
                resources: {resources}}}]}}}}"
        );
        load(&policy("p", "Deny", &spec)).is_ok()
    }

    #[test]
    fn an_overlap_is_refused_only_behind_its_wildcard() {
        assert!(is_stored("[pods, '*']"));
        assert!(!is_stored("['*', pods]"));
        assert!(is_stored("[pods/exec, pods/*]"));
        assert!(!is_stored("[pods/*, pods/exec]"));
        assert!(!is_stored("[pods, '*/*']"));
    }
}
