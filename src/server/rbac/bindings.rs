//! Bindings with their roles looked up, found by who they name.
//!
//! Follows `VisitRulesFor` in `k8s.io/kubernetes/pkg/registry/rbac/validation/rule.go`.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef};

use super::grant::{Grant, Member};
use crate::cel::Subject;

/// In the order in which the server tries them: the cluster's first, then by name.
#[derive(Clone, Debug, Default)]
pub(super) struct Bindings {
    all: Vec<Bound>,
    /// Of every role, bound or not, by namespace and name.
    pub(super) rules: HashMap<(String, String), Arc<[PolicyRule]>>,
    of_user: Mentions,
    of_group: Mentions,
}

/// By a binding's namespace, and the name of a user or a group.
type Mentions = HashMap<(String, String), Vec<Mention>>;

/// Where someone is named, as positions in their lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mention {
    binding: usize,
    member: usize,
}

/// A binding, with the rules of its role.
#[derive(Clone, Debug)]
pub(super) struct Bound {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) role: RoleRef,
    /// `None` when there is no such role.
    pub(super) rules: Option<Arc<[PolicyRule]>>,
    pub(super) members: Vec<Member>,
}

impl Bindings {
    pub(super) fn push(&mut self, bound: Bound) {
        for (position, member) in bound.members.iter().enumerate() {
            let (index, name) = match member {
                Member::Group(name) => (&mut self.of_group, name.clone()),
                Member::User(name) => (&mut self.of_user, name.clone()),
                Member::Account(account) => (&mut self.of_user, account.username()),
            };
            index
                .entry((bound.namespace.clone(), name))
                .or_default()
                .push(Mention {
                    binding: self.all.len(),
                    member: position,
                });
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
        let mut mentions = Vec::new();
        for scope in ["", namespace] {
            mentions.extend_from_slice(find(&self.of_user, scope, &subject.name));
            for group in &subject.groups {
                mentions.extend_from_slice(find(&self.of_group, scope, group));
            }
        }
        mentions.sort_unstable();
        mentions.dedup_by_key(|mention| mention.binding);
        mentions.into_iter().map(|mention| {
            let bound = &self.all[mention.binding];
            (bound, &bound.members[mention.member])
        })
    }
}

fn find<'m>(mentions: &'m Mentions, namespace: &str, name: &str) -> &'m [Mention] {
    let found = mentions.get(&(namespace.to_owned(), name.to_owned()));
    found.map_or(&[], Vec::as_slice)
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

    /// The server's words for a binding whose role does not exist.
    pub(super) fn missing_role(&self) -> String {
        let (kind, name) = (self.role.kind.to_lowercase(), &self.role.name);
        format!("{kind}.rbac.authorization.k8s.io {name:?} not found")
    }

    /// The server's words for why it allows a request. It puts a name before its namespace.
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
