//! The reconciler's account: it exists, something runs as it, and it may write.

use super::api::{Asked, Collection};
use super::{Context, Finding, Status, workloads, writers};
use crate::cel::ResourceAccess;
use crate::document::{JsonExt, nearest};
use crate::kubernetes::{GroupResource, ServiceAccount, User};
use crate::values::Engine;

pub(super) fn exists(context: &Context<'_>, account: &ServiceAccount) -> Asked<bool> {
    Ok(context.api.get(&Collection::of("serviceaccounts", "v1").within(&account.namespace), &account.name)?.is_some())
}

pub(super) fn account(context: &Context<'_>) -> Asked<Finding> {
    let main = &context.plan.values.reconciler.service_account;
    if !exists(context, main)? {
        let others = context.api.list(&Collection::of("serviceaccounts", "v1").within(&main.namespace))?;
        let mend = match nearest(&main.name, others.iter().map(|other| other.text_at(&["metadata", "name"]))) {
            Some(near) => format!("--set gitopsEnforcement.reconciler.serviceAccount.name={near}"),
            None => "set gitopsEnforcement.reconciler.serviceAccount to an account in: kubectl get serviceaccounts -A"
                .to_owned(),
        };
        return Ok(Finding::new(Status::Fail, format!("there is no service account {main}"), mend));
    }
    let mut missing = Vec::new();
    for other in context.plan.reconcilers().into_iter().skip(1).chain(context.plan.tenants()) {
        missing.extend((!exists(context, other)?).then(|| other.to_string()));
    }
    if missing.is_empty() {
        return Ok(Finding::pass(format!("the service account {main} exists")));
    }
    Ok(Finding::new(
        Status::Warn,
        "some admitted accounts do not exist",
        "correct or remove them in gitopsEnforcement.reconciler",
    )
    .with(missing))
}

pub(super) fn controller(context: &Context<'_>) -> Asked<Finding> {
    let reconciler = &context.plan.values.reconciler;
    let account = &reconciler.service_account;
    let mut running = workloads::within(context.api, &account.namespace)?;
    running.retain(|workload| workload.account() == *account);
    if running.is_empty() && reconciler.engine == Engine::Flux {
        running.extend(writers::flux_controller_acting_as(context, account)?);
    }
    let inspect = format!("kubectl -n {} get deployments,statefulsets,pods", account.namespace);
    Ok(match (running.iter().find(|workload| workload.is_ready()), running.first()) {
        (Some(ready), _) => Finding::pass(format!("{ready} is ready")),
        (None, Some(stalled)) => Finding::new(Status::Fail, format!("{stalled} has no ready replica"), inspect),
        // Only these two must run in the cluster that they write to, and Argo CD not on an added cluster.
        (None, None)
            if matches!(reconciler.engine, Engine::Flux | Engine::Argocd) && account.name != "argocd-manager" =>
        {
            Finding::new(Status::Fail, format!("no controller runs as {account}"), inspect)
        }
        (None, None) => Finding::new(
            Status::Warn,
            format!("nothing in this cluster runs as {account}"),
            "check its controller where it runs",
        ),
    })
}

const VERBS: [&str; 3] = ["create", "patch", "delete"];

/// The verbs that `user` lacks on `resource`; an empty namespace is the whole cluster.
pub(super) fn lacking(
    context: &Context<'_>,
    user: &User,
    resource: &GroupResource,
    namespace: &str,
) -> Asked<Vec<&'static str>> {
    let access = ResourceAccess {
        group: resource.group.clone(),
        resource: resource.resource.clone(),
        namespace: namespace.to_owned(),
        ..ResourceAccess::default()
    };
    let mut lacking = Vec::new();
    for verb in VERBS {
        lacking.extend((!context.api.may(user, verb, &access)?).then_some(verb));
    }
    Ok(lacking)
}

pub(super) fn rbac(context: &Context<'_>) -> Asked<Finding> {
    let account = &context.plan.values.reconciler.service_account;
    let (user, mut missing, mut partial) = (account.user(), Vec::new(), Vec::new());
    let may_do_all = lacking(context, &user, &"*.*".into(), "")?.is_empty();
    for resource in context.plan.protected().filter(|_| !may_do_all) {
        let verbs = lacking(context, &user, resource, "")?;
        if verbs.is_empty() {
            continue;
        }
        let namespaces = context.objects().ok().and_then(|census| census.namespaces.get(resource));
        let mut is_enough = true;
        for namespace in namespaces.map_or(vec![&account.namespace], |namespaces| namespaces.iter().collect()) {
            is_enough &= lacking(context, &user, resource, namespace)?.is_empty();
        }
        if is_enough { partial.push(resource.to_string()) } else { missing.push((resource, verbs)) }
    }
    let resources: Vec<_> = missing.iter().map(|(resource, _)| resource.to_string()).collect();
    let mend = format!(
        "kubectl create clusterrole dcs-reconciler --verb=get,list,watch,create,update,patch,delete --resource={}\n\
         kubectl create clusterrolebinding dcs-reconciler --clusterrole=dcs-reconciler --serviceaccount={}:{}",
        resources.join(","),
        account.namespace,
        account.name
    );
    Ok(match (missing.is_empty(), partial.is_empty()) {
        (false, _) => {
            Finding::new(Status::Fail, format!("RBAC does not let {account} write everything protected"), mend)
                .with(missing.iter().map(|(resource, verbs)| format!("cannot {} {resource}", verbs.join(", "))))
        }
        (true, false) => Finding::new(
            Status::Warn,
            format!("{account} may write these only in some namespaces"),
            "bind it in each new namespace too",
        )
        .with(partial),
        (true, true) => Finding::pass(format!("{account} may write every protected resource")),
    })
}
