//! Roles and bindings as they were written, and the rules that each role comes to.
//!
//! Follows `k8s.io/kubernetes/pkg/registry/rbac/validation/rule.go` and
//! `k8s.io/kubernetes/pkg/controller/clusterroleaggregation`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::rbac::v1::{self as api, ClusterRole, PolicyRule, RoleBinding};
use serde::de::DeserializeOwned;

use super::bindings::{Bindings, Bound};
use super::grant::Member;
use crate::document::{Code, Document, Json, JsonExt, KeyPath, Problem, Problems, Result};
use crate::server::{Profile, Selector, ServiceAccount};

/// Namespace, empty for the cluster, and name.
type Key = (String, String);

#[derive(Clone, Debug, Default)]
pub(super) struct Objects {
    roles: BTreeMap<Key, Role>,
    bindings: BTreeMap<Key, RoleBinding>,
}

#[derive(Clone, Debug)]
struct Role {
    object: Json,
    rules: Vec<PolicyRule>,
    aggregates: Vec<Selector>,
}

impl Role {
    fn new(role: ClusterRole, document: &Document, errors: &mut Problems) -> Self {
        let path = KeyPath::from(["aggregationRule", "clusterRoleSelectors"]);
        let selectors = role
            .aggregation_rule
            .and_then(|rule| rule.cluster_role_selectors);
        let mut aggregates = Vec::new();
        for (index, selector) in selectors.iter().flatten().enumerate() {
            let path = path.index(index);
            aggregates.push(Selector::read(selector, document, &path, errors));
        }
        Self {
            object: document.value.clone(),
            rules: role.rules.unwrap_or_default(),
            aggregates,
        }
    }

    fn takes_in(&self, other: &Self) -> bool {
        self.aggregates
            .iter()
            .any(|selector| selector.matches(&other.object))
    }
}

impl Objects {
    #[expect(
        clippy::expect_used,
        reason = "the table is compiled in, and a test reads it"
    )]
    pub(super) fn built_in(profile: &Profile) -> Self {
        let mut objects = Self::default();
        let table = Document::parse_all(
            "built-in roles",
            profile.built_in.roles(),
            &mut Problems::default(),
        );
        for document in table.expect("the table of roles is JSON") {
            objects
                .add(&document)
                .expect("the table holds roles and bindings");
        }
        objects
    }

    pub(super) fn has_bindings(&self) -> bool {
        !self.bindings.is_empty()
    }

    pub(super) fn add(&mut self, document: &Document) -> Result<()> {
        let namespace = document.value.text_at(&["metadata", "namespace"]);
        let key = (namespace.to_owned(), document.name().to_owned());
        if document.kind().ends_with("Binding") {
            self.bindings.insert(key, read(document)?);
            return Ok(());
        }
        let mut errors = Problems::default();
        let role = Role::new(read(document)?, document, &mut errors);
        self.roles.insert(key, role);
        errors.or(())
    }

    /// A `given` object replaces one of these with the same name.
    pub(super) fn resolve_with(mut self, given: &Self) -> Bindings {
        self.roles.extend(given.roles.clone());
        self.bindings.extend(given.bindings.clone());
        let rules: HashMap<_, Arc<[_]>> = self
            .roles
            .iter()
            .map(|(key, role)| (key.clone(), self.aggregated(key, role).into()))
            .collect();
        let mut bindings = Bindings::default();
        for ((namespace, name), binding) in &self.bindings {
            let role = binding.role_ref.clone();
            let home = if role.kind == "Role" {
                namespace.clone()
            } else {
                String::new()
            };
            bindings.push(Bound {
                namespace: namespace.clone(),
                name: name.clone(),
                rules: rules.get(&(home, role.name.clone())).cloned(),
                members: binding
                    .subjects
                    .iter()
                    .flatten()
                    .filter_map(|subject| member(subject, namespace))
                    .collect(),
                role,
            });
        }
        bindings.rules = rules;
        bindings
    }

    /// The rules that the aggregation controller leaves in a role: its own are overwritten.
    fn aggregated<'r>(&'r self, key: &'r Key, role: &'r Role) -> Vec<PolicyRule> {
        let (mut seen, mut pending, mut rules) = (BTreeSet::from([key]), vec![role], Vec::new());
        while let Some(role) = pending.pop() {
            if role.aggregates.is_empty() {
                rules.extend_from_slice(&role.rules);
                continue;
            }
            for (key, other) in self.cluster_roles() {
                if role.takes_in(other) && seen.insert(key) {
                    pending.push(other);
                }
            }
        }
        rules
    }

    /// They sort first, having no namespace.
    fn cluster_roles(&self) -> impl Iterator<Item = (&Key, &Role)> {
        self.roles
            .iter()
            .take_while(|((namespace, _), _)| namespace.is_empty())
    }
}

/// The cluster-wide kinds and the namespaced ones have the same fields, so one type reads both.
fn read<T: DeserializeOwned>(document: &Document) -> Result<T, Problem> {
    let mut untyped = document.value.clone();
    let parts = untyped.map_at(&[]);
    parts.retain(|key, _| key != "kind" && key != "apiVersion");
    serde_json::from_value(untyped).map_err(|error| {
        let message = format!("cannot read this {}: {error}", document.kind());
        document.error(Code::InvalidObject, KeyPath::ROOT, message)
    })
}

/// An account with no namespace is of the binding's own, `home`.
fn member(subject: &api::Subject, home: &str) -> Option<Member> {
    let namespace = subject
        .namespace
        .as_deref()
        .filter(|own| !own.is_empty())
        .unwrap_or(home);
    match subject.kind.as_str() {
        "User" => Some(Member::User(subject.name.clone())),
        "Group" => Some(Member::Group(subject.name.clone())),
        "ServiceAccount" => Some(Member::Account(ServiceAccount::new(
            namespace,
            &subject.name,
        ))),
        _ => None,
    }
}
