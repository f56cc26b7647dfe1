//! The RBAC authorizer, over the given roles and bindings and Kubernetes' own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, RoleBinding, Subject as Member};
use serde::Deserialize;

use super::{MASTERS_GROUP, Operation, Request, Selector, ServiceAccount};
use crate::cel::{self, Access, Authorizer, Decision, ResourceAccess, Subject};
use crate::document::{Document, Json, JsonExt, KeyPath, Problem, Problems, Result};

/// Namespace, empty for the cluster, and name.
type Key = (String, String);

#[derive(Clone, Debug, Default)]
pub(crate) struct Rbac {
    given: Objects,
    /// With the built-in objects, and aggregated. Most runs never ask.
    effective: OnceLock<Objects>,
}

#[derive(Clone, Debug, Default)]
struct Objects {
    roles: BTreeMap<Key, Role>,
    bindings: BTreeMap<Key, RoleBinding>,
}

#[derive(Clone, Debug)]
struct Role {
    object: Json,
    rules: Vec<PolicyRule>,
    aggregates: Vec<Selector>,
}

impl Objects {
    fn add(&mut self, document: &Document, namespace: &str) -> Result<()> {
        let key = (namespace.to_owned(), document.name().to_owned());
        let unreadable =
            |error| document.error(KeyPath::ROOT, format!("cannot read this {}: {error}", document.kind()));
        // The cluster-wide kinds and the namespaced ones have the same fields.
        let mut untyped = document.value.clone();
        untyped.map_at(&[]).retain(|key, _| key != "kind" && key != "apiVersion");
        if document.kind().ends_with("Binding") {
            self.bindings.insert(key, RoleBinding::deserialize(untyped).map_err(unreadable)?);
            return Ok(());
        }
        let role = ClusterRole::deserialize(&untyped).map_err(unreadable)?;
        let (mut errors, path) = (Problems::default(), KeyPath::from(["aggregationRule", "clusterRoleSelectors"]));
        let selectors = role.aggregation_rule.and_then(|rule| rule.cluster_role_selectors).unwrap_or_default();
        let read = |(index, selector)| Selector::read(selector, document, &path.index(index), &mut errors);
        let aggregates = selectors.iter().enumerate().map(read).collect();
        self.roles.insert(key, Role { object: untyped, rules: role.rules.unwrap_or_default(), aggregates });
        errors.or(())
    }

    /// The rules that the aggregation controller leaves in a role: its own are overwritten.
    fn aggregated<'r>(&'r self, key: &'r Key, role: &'r Role) -> Vec<PolicyRule> {
        let (mut seen, mut pending, mut rules) = (BTreeSet::from([key]), vec![role], Vec::new());
        while let Some(role) = pending.pop() {
            if role.aggregates.is_empty() {
                rules.extend_from_slice(&role.rules);
                continue;
            }
            for (key, other) in self.roles.iter().take_while(|((namespace, _), _)| namespace.is_empty()) {
                if role.aggregates.iter().any(|selector| selector.matches(&other.object)) && seen.insert(key) {
                    pending.push(other);
                }
            }
        }
        rules
    }

    fn bindings_in<'r>(&'r self, namespace: &'r str) -> impl Iterator<Item = (&'r Key, &'r RoleBinding)> {
        self.bindings.range((namespace.to_owned(), String::new())..).take_while(move |((own, _), _)| own == namespace)
    }
}

impl Rbac {
    pub(super) fn add(&mut self, document: &Document, namespace: &str) -> Result<()> {
        self.given.add(document, namespace)
    }

    pub(crate) fn has_given_bindings(&self) -> bool {
        !self.given.bindings.is_empty()
    }

    fn effective(&self) -> &Objects {
        self.effective.get_or_init(|| {
            let mut all = Objects::default();
            let built_in =
                Document::parse_all("built-in roles", include_str!("tables/roles.jsonl"), &mut Problems::default());
            for document in built_in.iter().flatten() {
                let _ = all.add(document, document.value.text_at(&["metadata", "namespace"]));
            }
            all.roles.extend(self.given.roles.clone());
            all.bindings.extend(self.given.bindings.clone());
            let resolved =
                |(key, role): (&Key, &Role)| (key.clone(), Role { rules: all.aggregated(key, role), ..role.clone() });
            Objects { roles: all.roles.iter().map(resolved).collect(), bindings: all.bindings.clone() }
        })
    }

    /// The server's message when RBAC stops `request` before admission.
    pub(crate) fn refusal(&self, request: &Request) -> Result<Option<String>, Problem> {
        let mut access = request.access();
        let verb = match request.operation {
            Operation::Delete if request.name.is_empty() => "deletecollection",
            Operation::Connect => "create",
            other => other.verb(),
        };
        // The URL of a create holds no name.
        if verb == "create" && request.subresource.is_empty() {
            access.name.clear();
            access.namespace.retain(|_| request.is_namespaced());
        }
        let decision = self.authorize(&request.user.subject(), verb, &Access::Resource(access.clone()));
        if decision.map_err(|cause| Problem::error(format!("cannot authorize {request}: {cause}")))?.allowed {
            return Ok(None);
        }
        let name = if access.name.is_empty() { String::new() } else { format!(" {:?}", access.name) };
        let scope = match access.namespace.as_str() {
            "" => "at the cluster scope".to_owned(),
            namespace => format!("in the namespace {namespace:?}"),
        };
        let (resource, user, path) = (request.resource.unversioned(), &request.user.username, resource_path(&access));
        let group = access.group;
        Ok(Some(format!(
            "{resource}{name} is forbidden: User {user:?} cannot {verb} resource {path:?} in API group {group:?} {scope}"
        )))
    }
}

impl Authorizer for Rbac {
    fn authorize(&self, subject: &Subject, verb: &str, access: &Access) -> Result<Decision, cel::Error> {
        let is_in = |wanted: &str| subject.groups.iter().any(|group| group == wanted);
        if is_in(MASTERS_GROUP) {
            return Ok(Decision { allowed: true, reason: String::new() });
        }
        let objects = self.effective();
        let namespace = if let Access::Resource(resource) = access { resource.namespace.as_str() } else { "" };
        let local = objects.bindings_in(namespace).filter(|_| !namespace.is_empty());
        let mut missing_roles = Vec::new();
        for (key @ (home, _), binding) in objects.bindings_in("").chain(local) {
            let Some(member) = binding.subjects.iter().flatten().find(|member| names(member, subject, home)) else {
                continue;
            };
            let (kind, name) = (&binding.role_ref.kind, &binding.role_ref.name);
            match objects.roles.get(&(if kind == "Role" { home.clone() } else { String::new() }, name.clone())) {
                Some(role) if role.rules.iter().any(|rule| grants(rule, verb, access)) => {
                    return Ok(Decision { allowed: true, reason: grant_reason(key, binding, member) });
                }
                Some(_) => {}
                None => {
                    missing_roles.push(format!("{}.rbac.authorization.k8s.io {name:?} not found", kind.to_lowercase()))
                }
            }
        }
        if subject.name.starts_with("system:node:") && is_in("system:nodes") && is_for_nodes(access) {
            return Err(cel::Error::Undecided(
                "the Node authorizer answers for a kubelet, and only RBAC is known here".into(),
            ));
        }
        missing_roles.dedup();
        let reason = match missing_roles.as_slice() {
            [] => String::new(),
            [only] => format!("RBAC: {only}"),
            several => format!("RBAC: [{}]", several.join(", ")),
        };
        Ok(Decision { allowed: false, reason })
    }
}

/// The Node authorizer grants nothing on custom resources.
fn is_for_nodes(access: &Access) -> bool {
    matches!(access, Access::Resource(resource) if resource.group.is_empty() || resource.group.ends_with(".k8s.io"))
}

fn account_of(member: &Member, home: &str) -> ServiceAccount {
    ServiceAccount::new(member.namespace.as_deref().filter(|own| !own.is_empty()).unwrap_or(home), &member.name)
}

fn names(member: &Member, subject: &Subject, home: &str) -> bool {
    match member.kind.as_str() {
        "User" => member.name == subject.name,
        "Group" => subject.groups.contains(&member.name),
        "ServiceAccount" => account_of(member, home).username() == subject.name,
        _ => false,
    }
}

fn grant_reason((home, name): &Key, binding: &RoleBinding, member: &Member) -> String {
    let (kind, name) =
        if home.is_empty() { ("ClusterRoleBinding", name.clone()) } else { ("RoleBinding", format!("{name}/{home}")) };
    let who = match member.kind.as_str() {
        "ServiceAccount" => format!("{}/{}", member.name, account_of(member, home).namespace),
        _ => member.name.clone(),
    };
    let role = &binding.role_ref;
    format!("RBAC: allowed by {kind} {name:?} of {} {:?} to {} {who:?}", role.kind, role.name, member.kind)
}

fn resource_path(access: &ResourceAccess) -> String {
    if access.subresource.is_empty() {
        access.resource.clone()
    } else {
        format!("{}/{}", access.resource, access.subresource)
    }
}

fn grants(rule: &PolicyRule, verb: &str, access: &Access) -> bool {
    let covers = |listed: &[String], wanted: &str| listed.iter().any(|entry| entry == "*" || entry == wanted);
    let listed = |field: &Option<Vec<String>>| field.clone().unwrap_or_default();
    covers(&rule.verbs, verb)
        && match access {
            Access::Path(path) => listed(&rule.non_resource_urls)
                .iter()
                .any(|url| url == path || url.ends_with('*') && path.starts_with(url.trim_end_matches('*'))),
            Access::Resource(access) => {
                let (resources, names) = (listed(&rule.resources), listed(&rule.resource_names));
                let of_any_resource =
                    !access.subresource.is_empty() && resources.contains(&format!("*/{}", access.subresource));
                covers(&listed(&rule.api_groups), &access.group)
                    && (covers(&resources, &resource_path(access)) || of_any_resource)
                    && (names.is_empty() || names.contains(&access.name))
            }
        }
}
