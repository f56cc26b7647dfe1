//! Roles and bindings, and what each binding comes to once its role is looked up.
//!
//! Follows `k8s.io/kubernetes/pkg/registry/rbac/validation/rule.go` and
//! `pkg/controller/clusterroleaggregation`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::rbac::v1::{self as api, ClusterRole, PolicyRule, RoleBinding, RoleRef};
use serde::Deserialize;

use super::grant::{Grant, Member};
use crate::cel::Subject;
use crate::document::{Code, Document, Json, JsonExt, KeyPath, Problems, Result};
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

/// In the order in which the server tries them: the cluster's first, then by name.
#[derive(Clone, Debug, Default)]
pub(super) struct Bindings {
    all: Vec<Bound>,
    /// By namespace and by the name of a user or a group, where it is a member: a binding and a
    /// position in it.
    of_user: HashMap<Key, Vec<(usize, usize)>>,
    of_group: HashMap<Key, Vec<(usize, usize)>>,
}

/// A binding, with the rules of its role.
#[derive(Clone, Debug)]
pub(super) struct Bound {
    pub(super) namespace: String,
    name: String,
    pub(super) role: RoleRef,
    /// `None` when there is no such role.
    pub(super) rules: Option<Arc<[PolicyRule]>>,
    pub(super) members: Vec<Member>,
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
        let key = (
            document
                .value
                .text_at(&["metadata", "namespace"])
                .to_owned(),
            document.name().to_owned(),
        );
        let unreadable = |error| {
            document.error(
                Code::InvalidObject,
                KeyPath::ROOT,
                format!("cannot read this {}: {error}", document.kind()),
            )
        };
        // The cluster-wide kinds and the namespaced ones have the same fields.
        let mut untyped = document.value.clone();
        untyped
            .map_at(&[])
            .retain(|key, _| key != "kind" && key != "apiVersion");
        if document.kind().ends_with("Binding") {
            self.bindings
                .insert(key, RoleBinding::deserialize(untyped).map_err(unreadable)?);
            return Ok(());
        }
        let role = ClusterRole::deserialize(&untyped).map_err(unreadable)?;
        let selectors = role
            .aggregation_rule
            .and_then(|rule| rule.cluster_role_selectors)
            .unwrap_or_default();
        let path = KeyPath::from(["aggregationRule", "clusterRoleSelectors"]);
        let (mut aggregates, mut errors) = (Vec::new(), Problems::default());
        for (index, selector) in selectors.iter().enumerate() {
            aggregates.push(Selector::read(
                selector,
                document,
                &path.index(index),
                &mut errors,
            ));
        }
        self.roles.insert(
            key,
            Role {
                object: untyped,
                rules: role.rules.unwrap_or_default(),
                aggregates,
            },
        );
        errors.or(())
    }

    /// A `given` object replaces one of these with the same name.
    pub(super) fn resolve_with(mut self, given: &Self) -> Bindings {
        self.roles.extend(given.roles.clone());
        self.bindings.extend(given.bindings.clone());
        let rules: HashMap<_, Arc<[_]>> = self
            .roles
            .iter()
            .map(|(key, role)| (key, self.aggregated(key, role).into()))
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
            for (key, other) in self
                .roles
                .iter()
                .take_while(|((namespace, _), _)| namespace.is_empty())
            {
                if role
                    .aggregates
                    .iter()
                    .any(|selector| selector.matches(&other.object))
                    && seen.insert(key)
                {
                    pending.push(other);
                }
            }
        }
        rules
    }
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

impl Bindings {
    fn push(&mut self, bound: Bound) {
        for (position, member) in bound.members.iter().enumerate() {
            let (index, name) = match member {
                Member::Group(name) => (&mut self.of_group, name.clone()),
                Member::User(name) => (&mut self.of_user, name.clone()),
                Member::Account(account) => (&mut self.of_user, account.username()),
            };
            index
                .entry((bound.namespace.clone(), name))
                .or_default()
                .push((self.all.len(), position));
        }
        self.all.push(bound);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Bound> {
        self.all.iter()
    }

    /// Those that hold for `subject` in `namespace`, each with the first member that names it.
    pub(super) fn of(
        &self,
        subject: &Subject,
        namespace: &str,
    ) -> impl Iterator<Item = (&Bound, &Member)> {
        let mut places: Vec<(usize, usize)> = Vec::new();
        for scope in ["", namespace] {
            places.extend(
                self.of_user
                    .get(&(scope.to_owned(), subject.name.clone()))
                    .into_iter()
                    .flatten(),
            );
            for group in &subject.groups {
                places.extend(
                    self.of_group
                        .get(&(scope.to_owned(), group.clone()))
                        .into_iter()
                        .flatten(),
                );
            }
        }
        places.sort_unstable();
        places.dedup_by_key(|(binding, _)| *binding);
        places
            .into_iter()
            .map(|(binding, position)| (&self.all[binding], &self.all[binding].members[position]))
    }
}

impl Bound {
    pub(super) fn grant_to<'g>(&'g self, member: &'g Member) -> Grant<'g> {
        Grant {
            member,
            binding: &self.name,
            namespace: &self.namespace,
            rules: self.rules.as_deref().unwrap_or_default(),
        }
    }

    /// The server's words for why it allows a request.
    pub(super) fn reason(&self, member: &Member) -> String {
        let binding = match self.namespace.as_str() {
            "" => format!("ClusterRoleBinding {:?}", self.name),
            namespace => format!("RoleBinding {:?}", format!("{}/{namespace}", self.name)),
        };
        let who = match member {
            Member::Group(name) => format!("Group {name:?}"),
            Member::User(name) => format!("User {name:?}"),
            Member::Account(account) => format!(
                "ServiceAccount {:?}",
                format!("{}/{}", account.name, account.namespace)
            ),
        };
        format!(
            "RBAC: allowed by {binding} of {} {:?} to {who}",
            self.role.kind, self.role.name
        )
    }
}
