//! The release namespace: it holds the operators, and who else could act as them.

use std::collections::BTreeSet;

use super::api::{Asked, Collection, Obstacle};
use super::workloads::{self, Workload};
use super::{Context, Finding, Status, reconciler};
use crate::cel::{Access, Authorizer, ResourceAccess, Subject};
use crate::document::{Document, Json, JsonExt, Problems};
use crate::kubernetes::{Cluster, MASTERS_GROUP, ServiceAccount};

/// Each of these gives the token of an account in the namespace, or its identity: verb, group, resource, subresource.
const WAYS_IN: [(&str, &str, &str, &str); 6] = [
    ("create", "", "pods", ""),
    ("create", "", "pods", "exec"),
    ("create", "apps", "deployments", ""),
    ("create", "batch", "jobs", ""),
    ("create", "", "serviceaccounts", "token"),
    ("impersonate", "", "serviceaccounts", ""),
];

fn running(context: &Context<'_>) -> Asked<Vec<Workload>> {
    let (mut found, named) =
        (workloads::within(context.api, &context.plan.release.namespace)?, context.plan.named_operators());
    found.retain(|workload| named.is_empty() || named.contains(&workload.account()));
    Ok(found)
}

/// An operator to send a probe as.
pub(super) fn one(context: &Context<'_>) -> ServiceAccount {
    running(context)
        .ok()
        .and_then(|found| found.first().map(Workload::account))
        .unwrap_or_else(|| context.plan.an_operator())
}

pub(super) fn present(context: &Context<'_>) -> Asked<Finding> {
    let namespace = &context.plan.release.namespace;
    let wrong_namespace = "give the product's namespace with --namespace; `helm list -A` shows it";
    if context.api.get(&Collection::of("namespaces", "v1"), namespace)?.is_none() {
        return Ok(Finding::new(Status::Fail, format!("there is no namespace {namespace}"), wrong_namespace));
    }
    let mut missing = Vec::new();
    for account in context.plan.named_operators() {
        missing.extend((!reconciler::exists(context, &account)?).then(|| account.to_string()));
    }
    if !missing.is_empty() {
        return Ok(Finding::new(
            Status::Fail,
            "some listed operators do not exist",
            "correct gitopsEnforcement.operators.serviceAccounts",
        )
        .with(missing));
    }
    let (all, named) = (workloads::within(context.api, namespace)?, context.plan.named_operators());
    let (admitted, refused): (Vec<_>, Vec<_>) =
        all.iter().partition(|workload| named.is_empty() || named.contains(&workload.account()));
    let described = |workloads: &[&Workload]| {
        workloads.iter().map(|one| format!("{one}, as {}", one.account().name)).collect::<Vec<_>>()
    };
    Ok(match (admitted.is_empty(), refused.is_empty()) {
        (true, _) => Finding::new(Status::Fail, format!("no operator runs in {namespace}"), wrong_namespace)
            .with(described(&refused)),
        (false, false) => {
            let mend = "add those that write protected objects to gitopsEnforcement.operators.serviceAccounts";
            Finding::new(Status::Warn, format!("these run in {namespace} and are not listed as operators"), mend)
                .with(described(&refused))
        }
        (false, true) => Finding::pass(format!("{namespace} holds operators")).with(described(&admitted)),
    })
}

pub(super) fn impersonators(context: &Context<'_>) -> Asked<Finding> {
    let namespace = &context.plan.release.namespace;
    let mut objects = Vec::new();
    for (plural, scope) in
        [("clusterroles", ""), ("clusterrolebindings", ""), ("roles", namespace), ("rolebindings", namespace)]
    {
        objects.extend(
            context.api.list(&Collection::of(&format!("{plural}.rbac.authorization.k8s.io"), "v1").within(scope))?,
        );
    }
    let subjects: BTreeSet<_> = objects
        .iter()
        .flat_map(|object| object.items_at(&["subjects"]))
        .filter_map(|subject| outsider(context, subject))
        .collect();
    let documents = objects.into_iter().map(|object| Document::of_value("<cluster>", object)).collect();
    let cluster = Cluster::new(Vec::new(), documents, &mut Problems::default())
        .map_err(|why| Obstacle::Refused(why.to_string()))?;
    let able = subjects.into_iter().filter_map(|(label, name, groups)| {
        let subject = Subject { name, groups };
        let (verb, _, resource, subresource) = WAYS_IN.into_iter().find(|(verb, group, resource, subresource)| {
            let [group, resource, subresource, namespace] =
                [group, resource, subresource, &namespace.as_str()].map(|text| (*text).to_owned());
            let access =
                Access::Resource(ResourceAccess { group, resource, subresource, namespace, name: String::new() });
            cluster.rbac.authorize(&subject, verb, &access).is_ok_and(|decision| decision.allowed)
        })?;
        Some(format!("{label} may {verb} {}", format!("{resource}/{subresource}").trim_end_matches('/')))
    });
    let able: Vec<_> = able.collect();
    if able.is_empty() {
        return Ok(Finding::pass(
            "besides those already admitted and Kubernetes itself, nobody can act as an operator",
        ));
    }
    let mend = format!("no policy can stop this: narrow their RBAC in {namespace}");
    Ok(Finding::new(Status::Warn, "these could act as an operator, and so write past the policy", mend).with(able))
}

/// A label, a user name and groups, unless the subject is admitted anyway or is part of Kubernetes.
fn outsider(context: &Context<'_>, subject: &Json) -> Option<(String, String, Vec<String>)> {
    let (kind, name) = (subject.text_at(&["kind"]), subject.text_at(&["name"]));
    let account =
        ServiceAccount::new(subject.at(&["namespace"]).as_str().unwrap_or(&context.plan.release.namespace), name);
    let is_inside = account.namespace == "kube-system"
        || account.namespace == context.plan.release.namespace
        || context.plan.reconcilers().contains(&&account);
    match kind {
        "ServiceAccount" => (!is_inside).then(|| (format!("{kind} {account}"), account.username(), Vec::new())),
        "Group" => (name != MASTERS_GROUP && name != "system:nodes")
            .then(|| (format!("{kind} {name}"), String::new(), vec![name.to_owned()])),
        _ => (!name.starts_with("system:kube-")).then(|| (format!("{kind} {name}"), name.to_owned(), Vec::new())),
    }
}
