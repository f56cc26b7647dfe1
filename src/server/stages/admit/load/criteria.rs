//! The server's rules for `matchConstraints` and `matchResources`.

use std::collections::HashSet;

use k8s_openapi::api::admissionregistration::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::reader::Reader;
use crate::cel::names;
use crate::document::{Code, KeyPath, Problem, nearest};
use crate::server::admit::criteria::{Criteria, Rule};
use crate::server::admit::policy::Policy;
use crate::server::group_version::GroupResource;
use crate::server::kinds::Kinds;
use crate::server::selector::Selector;

/// The server stores a rule on a built-in resource that does not exist, and it never matches.
pub(super) fn absent_resources(policy: &Policy, kinds: &Kinds) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (index, rule) in policy.criteria.rules.iter().enumerate() {
        // A custom group always has a dot.
        let may_exist = |resource: &String, group: &String| {
            let name = GroupResource {
                group: group.clone(),
                resource: resource.clone(),
            };
            group.contains(['.', '*']) || resource == "*" || !kinds.of_resource(&name).is_empty()
        };
        for (resource, _) in rule
            .resources
            .iter()
            .filter(|(one, _)| !rule.groups.iter().any(|group| may_exist(one, group)))
        {
            let known = kinds.built_in_names();
            let near = nearest(resource, known.iter().map(String::as_str));
            let path = KeyPath::from(["spec", "matchConstraints", "resourceRules"])
                .index(index)
                .key("resources");
            let warning = Problem::warning(
                Code::UnknownResource,
                format!("the rule's groups have no resource `{resource}`, so it never matches"),
            );
            let help = near.map_or("check the group and the plural".to_owned(), |near| {
                format!("did you mean `{near}`?")
            });
            warnings.push(warning.at(policy.origin.value(&path)).help(help));
        }
    }
    warnings
}

impl Reader<'_> {
    pub(super) fn criteria(
        &mut self,
        path: &KeyPath,
        given: Option<&api::MatchResources>,
    ) -> Criteria {
        let Some(given) = given else {
            return Criteria::default();
        };
        let mut rules = |key: &str, rules: &Option<Vec<api::NamedRuleWithOperations>>| {
            rules
                .iter()
                .flatten()
                .enumerate()
                .map(|(index, rule)| self.rule(&path.key(key).index(index), rule))
                .collect()
        };
        Criteria {
            rules: rules("resourceRules", &given.resource_rules),
            exclusions: rules("excludeResourceRules", &given.exclude_resource_rules),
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

    /// The server's check for overlaps looks only backwards, and so does this.
    fn resources(&mut self, path: &KeyPath, given: &[String]) -> Vec<(String, String)> {
        self.require(path, !given.is_empty());
        let (mut earlier, mut last_is_named) = (HashSet::new(), false);
        for (index, entry) in given.iter().enumerate() {
            match entry.split_once('/') {
                None if entry.is_empty() => self.invalid(&path.index(index), "name a resource"),
                None => last_is_named = entry != "*",
                Some((resource, subresource)) => {
                    if earlier.contains(&(resource, "*")) || earlier.contains(&("*", subresource)) {
                        self.invalid(
                            &path.index(index),
                            format!("a wildcard before it already covers `{entry}`"),
                        );
                    }
                    earlier.insert((resource, subresource));
                }
            }
        }
        if given.len() > 1 && earlier.contains(&("*", "*"))
            || last_is_named && given.iter().any(|entry| entry == "*")
        {
            self.invalid(path, "list nothing that its wildcard already covers");
        }
        let split = |entry: &String| {
            entry
                .split_once('/')
                .map_or((entry.clone(), String::new()), |(a, b)| {
                    (a.into(), b.into())
                })
        };
        let mut resources: Vec<_> = given.iter().map(split).collect();
        resources.sort_unstable();
        resources
    }
}
