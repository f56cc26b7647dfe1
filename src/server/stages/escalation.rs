//! The stage that keeps a user from granting, by a role or a binding, more than they hold.
//!
//! Follows `k8s.io/kubernetes/pkg/registry/rbac/validation/rule.go`, and `policybased/storage.go` of each
//! of the four resources in `pkg/registry/rbac`.

use std::collections::{BTreeMap, BTreeSet};

use super::authorize::is_allowed;
use super::write::{Passed, Sending, Write};
use crate::cel::{Access, ResourceAccess, go_quote};
use crate::document::{Code, Json, JsonExt, Problem};
use crate::server::decision::Decision;
use crate::server::request::{Operation, Request};
use crate::server::state::RBAC_GROUP;

/// More rights than this in one role are not spelt out one by one.
const MOST_RIGHTS: usize = 100_000;

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    let request = &write.request;
    let is_written = matches!(request.operation, Operation::Create | Operation::Update);
    if !write.asking.with_rbac
        || request.resource.group != RBAC_GROUP
        || !is_written
        || keeps_what_it_grants(request)
    {
        return Ok(());
    }
    let (object, rbac) = (&request.object.json, &write.cluster.rbac);
    let Some(role) = object.get("roleRef") else {
        if is_allowed(
            request,
            "escalate",
            Access::Resource(escalated(write)),
            rbac,
        )? {
            return Ok(());
        }
        require_held(write, object.items_at(&["rules"]))?;
        return require_everything_to_aggregate(write);
    };
    let (kind, name) = (role.text_at(&["kind"]), role.text_at(&["name"]));
    let bound = ResourceAccess {
        resource: format!("{}s", kind.to_lowercase()),
        name: name.to_owned(),
        ..request.access()
    };
    if is_allowed(request, "bind", Access::Resource(bound), rbac)? {
        return Ok(());
    }
    let Some(rules) = rbac.rules_of(
        if kind == "Role" {
            &request.namespace
        } else {
            ""
        },
        name,
    ) else {
        let message = format!(
            "whether the user may bind {kind} `{name}` hangs on its rules, and the state lacks it"
        );
        return Err(Decision::undecided(
            Problem::error(Code::Undecided, message).help("add it with `--state`"),
        ));
    };
    require_held(write, serde_json::json!(rules).items_at(&[]))
}

/// The URL of a plain create holds no name, so a right that is limited to some names does not count.
fn escalated(write: &Write<'_, '_>) -> ResourceAccess {
    let mut access = write.request.access();
    if write.request.operation == Operation::Create && write.draft.client.sending == Sending::Object
    {
        access.name.clear();
    }
    access
}

/// The garbage collector may change owners and finalizers.
fn keeps_what_it_grants(request: &Request) -> bool {
    let [new, old] = [&request.object, &request.old_object].map(|body| {
        let mut object = body.json.clone();
        object
            .map_at(&["metadata"])
            .retain(|key, _| key == "labels" || key == "annotations");
        object
    });
    request.operation == Operation::Update && *new == *old
}

fn require_everything_to_aggregate(write: &Write<'_, '_>) -> Passed<'static> {
    let aggregates = |role: &Json| {
        !role
            .items_at(&["aggregationRule", "clusterRoleSelectors"])
            .is_empty()
    };
    if !aggregates(&write.request.object.json) && !aggregates(&write.request.old_object.json) {
        return Ok(());
    }
    let everything = [
        serde_json::json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}),
        serde_json::json!({"verbs": ["*"], "nonResourceURLs": ["*"]}),
    ];
    require_held(write, &everything).map_err(|_| {
        forbidden(
            &write.request,
            "must have cluster-admin privileges to use the aggregationRule",
        )
    })
}

fn require_held(write: &Write<'_, '_>, rules: &[Json]) -> Passed<'static> {
    let request = &write.request;
    if rules.iter().map(right_count).fold(0, usize::saturating_add) > MOST_RIGHTS {
        let message =
            format!("the role grants more than {MOST_RIGHTS} rights, the limit of this tool");
        return Err(Decision::undecided(
            Problem::error(Code::OverLimit, message).help("evaluate it without `--rbac`"),
        ));
    }
    let (mut verbs_by_target, mut lacking) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for rule in rules {
        for (access, target) in targets(rule, &request.namespace) {
            for verb in rule.texts_at(&["verbs"]) {
                if is_allowed(request, verb, access.clone(), &write.cluster.rbac)? {
                    continue;
                }
                match access {
                    Access::Path(_) => {
                        lacking.insert(format!("{{{target}, Verbs:[{}]}}", go_quote(verb)));
                    }
                    Access::Resource(_) => verbs_by_target
                        .entry(target.clone())
                        .or_default()
                        .push(go_quote(verb)),
                }
            }
        }
    }
    lacking.extend(
        verbs_by_target
            .iter()
            .map(|(target, verbs)| format!("{{{target}, Verbs:[{}]}}", verbs.join(" "))),
    );
    if lacking.is_empty() {
        return Ok(());
    }
    let groups: Vec<_> = request
        .user
        .groups
        .iter()
        .map(|group| go_quote(group))
        .collect();
    let why = format!(
        "user {} (groups=[{}]) is attempting to grant RBAC permissions not currently held:\n{}",
        go_quote(&request.user.username),
        groups.join(" "),
        Vec::from_iter(lacking).join("\n")
    );
    Err(forbidden(request, &why))
}

fn right_count(rule: &Json) -> usize {
    let lists = [
        "apiGroups",
        "resources",
        "resourceNames",
        "nonResourceURLs",
        "verbs",
    ];
    lists
        .iter()
        .map(|key| rule.items_at(&[key]).len().max(1))
        .fold(1, usize::saturating_mul)
}

/// Each thing that a rule is about, and how the server's message shows it.
fn targets(rule: &Json, namespace: &str) -> Vec<(Access, String)> {
    let mut names: Vec<_> = rule.texts_at(&["resourceNames"]).map(Some).collect();
    if names.is_empty() {
        names.push(None);
    }
    let mut targets = Vec::new();
    for group in rule.texts_at(&["apiGroups"]) {
        for path in rule.texts_at(&["resources"]) {
            targets.extend(
                names
                    .iter()
                    .map(|name| resource_target(group, path, *name, namespace)),
            );
        }
    }
    for url in rule.texts_at(&["nonResourceURLs"]) {
        targets.push((
            Access::Path(url.to_owned()),
            format!("NonResourceURLs:[{}]", go_quote(url)),
        ));
    }
    targets
}

fn resource_target(
    group: &str,
    path: &str,
    name: Option<&str>,
    namespace: &str,
) -> (Access, String) {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let access = ResourceAccess {
        group: group.to_owned(),
        resource: resource.to_owned(),
        subresource: subresource.to_owned(),
        namespace: namespace.to_owned(),
        name: name.unwrap_or_default().to_owned(),
    };
    let named = name
        .map(|name| format!(", ResourceNames:[{}]", go_quote(name)))
        .unwrap_or_default();
    (
        Access::Resource(access),
        format!(
            "APIGroups:[{}], Resources:[{}]{named}",
            go_quote(group),
            go_quote(path)
        ),
    )
}

fn forbidden(request: &Request, why: &str) -> Decision<'static> {
    Decision::RefusedByRbac(format!(
        "{} {} is forbidden: {why}",
        request.resource.unversioned(),
        go_quote(&request.name)
    ))
}
