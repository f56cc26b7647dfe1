//! The reconciler's account: it exists, something runs as it, and it may write.

use super::writers;
use crate::cel::ResourceAccess;
use crate::document::{JsonExt, nearest};
use crate::enforcement::access::Route;
use crate::enforcement::values::Engine;
use crate::preflight::api::{Api, Asked, Collection};
use crate::preflight::context::Context;
use crate::preflight::finding::Finding;
use crate::preflight::workloads;
use crate::server::{GroupResource, ServiceAccount, User};

const WRITING_VERBS: [&str; 3] = ["create", "patch", "delete"];
/// Argo CD writes to a cluster that was added to it as this account, and runs elsewhere.
const ARGO_REMOTE_ACCOUNT: &str = "argocd-manager";

pub(super) fn account(context: &Context<'_>) -> Asked<Finding> {
    let main = context.reconciler();
    if !context.exists(main)? {
        return Ok(Finding::fail(
            format!("there is no service account {main}"),
            mend_of_name(context.api, main)?,
        ));
    }
    let mut missing = Vec::new();
    for other in context
        .plan
        .access
        .accounts(Route::Reconciler)
        .filter(|other| *other != main)
    {
        if !context.exists(other)? {
            missing.push(other.to_string());
        }
    }
    if missing.is_empty() {
        return Ok(Finding::pass(format!("the service account {main} exists")));
    }
    let mend = "correct or remove them in gitopsEnforcement.reconciler";
    Ok(Finding::warn("some admitted accounts do not exist", mend).with(missing))
}

fn mend_of_name(api: &dyn Api, absent: &ServiceAccount) -> Asked<String> {
    let others = api.list(&Collection::v1("serviceaccounts").within(&absent.namespace))?;
    Ok(match nearest(&absent.name, others.iter().map(|other| other.text_at(&["metadata", "name"]))) {
        Some(near) => format!("--set gitopsEnforcement.reconciler.serviceAccount.name={near}"),
        None => "set gitopsEnforcement.reconciler.serviceAccount to an account in: kubectl get serviceaccounts -A".to_owned(),
    })
}

pub(super) fn controller(context: &Context<'_>) -> Asked<Finding> {
    let account = context.reconciler();
    let mut running = workloads::within(context.api, &account.namespace)?;
    running.retain(|workload| workload.account() == *account);
    if running.is_empty() {
        running.extend(writers::controller_acting_as(context, account)?);
    }
    if let Some(ready) = running.iter().find(|workload| workload.is_ready()) {
        return Ok(Finding::pass(format!("{ready} is ready")));
    }
    let inspect = format!(
        "kubectl -n {} get deployments,statefulsets,pods",
        account.namespace
    );
    if let Some(stalled) = running.first() {
        return Ok(Finding::fail(
            format!("{stalled} has no ready replica"),
            inspect,
        ));
    }
    let engine = context.plan.values.reconciler.engine;
    if matches!(engine, Engine::Flux | Engine::Argocd) && account.name != ARGO_REMOTE_ACCOUNT {
        return Ok(Finding::fail(
            format!("no controller runs as {account}"),
            inspect,
        ));
    }
    Ok(Finding::warn(
        format!("nothing in this cluster runs as {account}"),
        "check its controller where it runs",
    ))
}

/// The writing verbs that `user` lacks on `resource`. An empty namespace is the whole cluster.
pub(super) fn lacking(
    api: &dyn Api,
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
    for verb in WRITING_VERBS {
        if !api.may(user, verb, &access)? {
            lacking.push(verb);
        }
    }
    Ok(lacking)
}

pub(super) fn rbac(context: &Context<'_>) -> Asked<Finding> {
    let account = context.reconciler();
    let user = account.user();
    let enough = Finding::pass(format!("{account} may write every protected resource"));
    if lacking(context.api, &user, &"*.*".into(), "")?.is_empty() {
        return Ok(enough);
    }
    let (mut missing, mut details, mut partial) = (Vec::new(), Vec::new(), Vec::new());
    for resource in context.plan.protected() {
        let verbs = lacking(context.api, &user, resource, "")?;
        if verbs.is_empty() {
            continue;
        }
        if may_write_where_objects_are(context, resource)? {
            partial.push(resource.to_string());
        } else {
            missing.push(resource.to_string());
            details.push(format!("cannot {} {resource}", verbs.join(", ")));
        }
    }
    if !missing.is_empty() {
        let summary = format!("RBAC does not let {account} write everything protected");
        return Ok(Finding::fail(summary, commands_granting(account, &missing)).with(details));
    }
    if !partial.is_empty() {
        let summary = format!("{account} may write these only in some namespaces");
        return Ok(Finding::warn(summary, "bind it in each new namespace too").with(partial));
    }
    Ok(enough)
}

/// Where there are none yet, the account's own namespace stands in.
fn may_write_where_objects_are(context: &Context<'_>, resource: &GroupResource) -> Asked<bool> {
    let account = context.reconciler();
    let namespaces = match context.census()?.namespaces.get(resource) {
        Some(namespaces) => namespaces.iter().collect(),
        None => vec![&account.namespace],
    };
    for namespace in namespaces {
        if !lacking(context.api, &account.user(), resource, namespace)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn commands_granting(
    ServiceAccount { namespace, name }: &ServiceAccount,
    resources: &[String],
) -> String {
    format!(
        "kubectl create clusterrole dcs-reconciler --verb=get,list,watch,create,update,patch,delete --resource={}\n\
         kubectl create clusterrolebinding dcs-reconciler --clusterrole=dcs-reconciler --serviceaccount={namespace}:{name}",
        resources.join(",")
    )
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{Fail, Pass, Warn};
    use crate::preflight::fake::Fake;

    #[test]
    fn a_misspelt_account_fails_with_the_nearest_name() {
        let mut cluster = Fake::healthy();
        cluster.expect("reconciler-account", Pass, "exists");
        cluster.values = "{reconciler: {serviceAccount: {name: kustomise-controller}}}";
        cluster.expect("reconciler-account", Fail, "name=kustomize-controller");
        cluster.expect("reconciler-controller", Fail, "no controller runs as");
    }

    #[test]
    fn a_role_in_the_plant_alone_is_a_warning() {
        let mut cluster = Fake::healthy();
        cluster.expect("reconciler-rbac", Pass, "may write");
        cluster.allows = |_, _, access| access.namespace == "plant";
        cluster.expect("reconciler-rbac", Warn, "only in some namespaces");
        cluster.allows = |_, verb, _| verb != "delete";
        cluster.expect("reconciler-rbac", Fail, "cannot delete masterrecipes");
    }
}
