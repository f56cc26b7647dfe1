//! Whether the admitted account is the one that really writes. Flux and Argo CD can both act as another.

use super::api::{Asked, Collection};
use super::objects::Census;
use super::workloads::{self, Workload};
use super::{Context, Finding, Status, name_of};
use crate::document::{Json, JsonExt, yaml_scalar};
use crate::kubernetes::{GroupResource, ServiceAccount};
use crate::policy::{FLUX_HELM_GROUP, FLUX_KUSTOMIZE_GROUP};
use crate::values::Engine;

const FLUX_NAMESPACE: &str = "flux-system";
const LOCKDOWN_FLAG: &str = "--default-service-account";
const FLUX_KINDS: [(&str, &str, &str); 2] = [
    (FLUX_KUSTOMIZE_GROUP, "kustomizations", "kustomize-controller"),
    (FLUX_HELM_GROUP, "helmreleases", "helm-controller"),
];
const ENGINE_MANAGERS: [&str; 3] = ["kustomize-controller", "argocd-controller", "argocd-application-controller"];

/// Something that applies manifests, and the account as which it does.
struct Writer {
    description: String,
    account: ServiceAccount,
    /// How bad it is if that account is not admitted.
    status: Status,
}

pub(super) fn real_writer(context: &Context<'_>) -> Asked<Finding> {
    let writers = match context.plan.values.reconciler.engine {
        Engine::Flux => flux_writers(context)?,
        Engine::Argocd => argo_writers(context)?,
        other => {
            let mend = "see who writes in the audit log, with `dcs-gitops replay`";
            return Ok(Finding::new(
                Status::Warn,
                format!("nothing in the cluster says as whom the engine `{other}` writes"),
                mend,
            ));
        }
    };
    let plan = context.plan;
    let is_operator = |account: &ServiceAccount| match plan.named_operators().as_slice() {
        [] => account.namespace == plan.release.namespace,
        named => named.contains(account),
    };
    let is_admitted =
        |account| plan.reconcilers().contains(&account) || plan.tenants().contains(&account) || is_operator(account);
    let refused: Vec<_> =
        writers.iter().filter(|writer| writer.status != Status::Pass && !is_admitted(&writer.account)).collect();
    let Some(status) = refused.iter().map(|writer| writer.status).max() else {
        return Ok(Finding::pass("nothing that applies protected objects acts as an account that the policy refuses"));
    };
    let accounts: std::collections::BTreeSet<_> = refused
        .iter()
        .map(|writer| &writer.account)
        .chain(&plan.values.reconciler.additional_service_accounts)
        .collect();
    let entries = accounts.iter().map(|one| {
        format!("\n      - {{namespace: {}, name: {}}}", yaml_scalar(&one.namespace), yaml_scalar(&one.name))
    });
    let mend =
        format!("gitopsEnforcement:\n  reconciler:\n    additionalServiceAccounts:{}", entries.collect::<String>());
    let details = refused.iter().map(|writer| {
        let doubt = if writer.status == Status::Warn { ", which matters if it ships protected objects" } else { "" };
        format!("{} writes as {}{doubt}", writer.description, writer.account)
    });
    Ok(Finding::new(status, "the policy refuses an account that really writes", mend).with(details))
}

/// In the reconciler's namespace or, for a tenant's account, in Flux's own.
fn flux_controller(context: &Context<'_>, name: &str) -> Asked<Option<Workload>> {
    for namespace in [&context.plan.values.reconciler.service_account.namespace, FLUX_NAMESPACE] {
        if let Some(found) =
            workloads::within(context.api, namespace)?.into_iter().find(|workload| workload.is_named(name))
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub(super) fn flux_controller_acting_as(context: &Context<'_>, account: &ServiceAccount) -> Asked<Option<Workload>> {
    let is_impersonated = flux_writers(context)?.iter().any(|writer| writer.account == *account);
    Ok(flux_controller(context, FLUX_KINDS[0].2)?.filter(|_| is_impersonated))
}

fn flux_writers(context: &Context<'_>) -> Asked<Vec<Writer>> {
    let mut writers = Vec::new();
    for (group, plural, controller_name) in FLUX_KINDS {
        let controller = flux_controller(context, controller_name)?;
        let own =
            controller.as_ref().map_or_else(|| ServiceAccount::new(FLUX_NAMESPACE, controller_name), Workload::account);
        let default = controller.as_ref().and_then(|controller| controller.argument(LOCKDOWN_FLAG));
        let found = context.api.discover(&GroupResource { group: group.to_owned(), resource: plural.to_owned() })?;
        let mut objects = found.map_or(Ok(Vec::new()), |collection| context.api.list(&collection))?;
        // With a kubeconfig it writes to another cluster.
        objects.retain(|object| object.at(&["spec", "kubeConfig"]).is_null());
        for object in &objects {
            let named = object.at(&["spec", "serviceAccountName"]).as_str().filter(|name| !name.is_empty());
            let cause =
                if named.is_none() && default.is_some() { format!(", under {LOCKDOWN_FLAG},") } else { String::new() };
            writers.push(Writer {
                description: format!("{} {}{cause}", object.text_at(&["kind"]), name_of(object)),
                account: named
                    .or(default)
                    .map_or(own.clone(), |name| ServiceAccount::new(object.text_at(&["metadata", "namespace"]), name)),
                status: stake(context, group, object),
            });
        }
        if let Some(name) = default.filter(|name| {
            objects.is_empty()
                && group == FLUX_KUSTOMIZE_GROUP
                && context.plan.reconcilers().iter().all(|one| one.name != *name)
        }) {
            let description = format!("under {LOCKDOWN_FLAG}, a Kustomization in {}", own.namespace);
            writers.push(Writer {
                description,
                account: ServiceAccount::new(&own.namespace, name),
                status: Status::Fail,
            });
        }
    }
    Ok(writers)
}

/// By the labels of the protected objects, else by the inventory, whose ids are `namespace_name_group_Kind`.
fn stake(context: &Context<'_>, group: &'static str, object: &Json) -> Status {
    let is_protected = |entry: &Json| {
        let mut parts = entry.text_at(&["id"]).rsplit('_');
        let (kind, group) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_of_kind = |resource: &GroupResource| {
            context.inputs.cluster.kinds.of_resource(resource).first().is_none_or(|served| served.kind.kind == kind)
        };
        context.plan.protected().any(|resource| resource.group == group && is_of_kind(resource))
    };
    let inventory = object.at(&["status", "inventory"]);
    let is_labelled = context.objects().is_ok_and(|census| census.appliers.contains(&(group, name_of(object))));
    match () {
        () if is_labelled || inventory.items_at(&["entries"]).iter().any(is_protected) => Status::Fail,
        () if !inventory.is_null() => Status::Pass,
        // Most HelmReleases have nothing to do with the plant.
        () if group == FLUX_HELM_GROUP => Status::Warn,
        () => Status::Fail,
    }
}

fn argo_writers(context: &Context<'_>) -> Asked<Vec<Writer>> {
    let namespace = &context.plan.values.reconciler.service_account.namespace;
    let settings =
        context.api.get(&Collection::of("configmaps", "v1").within(namespace), "argocd-cm")?.unwrap_or_default();
    if settings.text_at(&["data", "application.sync.impersonation.enabled"]) != "true" {
        return Ok(Vec::new());
    }
    let projects = context.api.discover(&"appprojects.argoproj.io".into())?;
    let mut writers = Vec::new();
    for project in projects.map_or(Ok(Vec::new()), |projects| context.api.list(&projects.within(namespace)))? {
        for destination in project.items_at(&["spec", "destinationServiceAccounts"]) {
            let name = destination.text_at(&["defaultServiceAccount"]);
            let (home, name) = name.split_once(':').unwrap_or((destination.text_at(&["namespace"]), name));
            let description = format!("with impersonation on, the AppProject {}", name_of(&project));
            writers.push(Writer { description, account: ServiceAccount::new(home, name), status: Status::Fail });
        }
    }
    if writers.is_empty() {
        let description = "with impersonation on and no AppProject that names an account, Argo CD".to_owned();
        writers.push(Writer { description, account: ServiceAccount::new("NAMESPACE", "NAME"), status: Status::Fail });
    }
    Ok(writers)
}

/// Once the policy denies, another manager is history or was admitted, and no longer someone about to be locked out.
pub(super) fn field_managers(census: &Census, is_enforced: bool) -> Finding {
    let others = census.managers.iter().filter(|(manager, _)| !ENGINE_MANAGERS.contains(&manager.as_str()));
    let others: Vec<_> = others.map(|(manager, count)| format!("{manager}: {count}")).collect();
    if others.is_empty() {
        return Finding::pass("only the reconciler manages fields of protected objects");
    }
    if is_enforced {
        return Finding::pass("the policy is in force; others have managed fields, on this many objects").with(others);
    }
    let mend = "a manager's name is not an account: `dcs-gitops replay` says who would be refused";
    Finding::new(Status::Warn, "others manage fields too, on this many protected objects", mend).with(others)
}
