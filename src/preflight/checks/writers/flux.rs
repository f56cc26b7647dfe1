//! As whom Flux writes. Follows `fluxcd/pkg/runtime/client/impersonator.go`.

use super::{Stake, Writer, is_protected};
use crate::document::{Json, JsonExt};
use crate::enforcement::access::Route;
use crate::enforcement::{FLUX_HELM_GROUP, FLUX_KUSTOMIZE_GROUP};
use crate::preflight::api::{Asked, name_of, namespace_of, title_of};
use crate::preflight::context::Context;
use crate::preflight::workloads::{self, Workload};
use crate::server::{GroupResource, ServiceAccount};

pub(super) const KUSTOMIZE_CONTROLLER: &str = "kustomize-controller";
const FLUX_NAMESPACE: &str = "flux-system";
const LOCKDOWN_FLAG: &str = "--default-service-account";

struct Applier {
    group: &'static str,
    plural: &'static str,
    controller: &'static str,
    /// Of an object that has no inventory to say what it ships.
    stake: Stake,
}

const APPLIERS: [Applier; 2] = [
    Applier {
        group: FLUX_KUSTOMIZE_GROUP,
        plural: "kustomizations",
        controller: KUSTOMIZE_CONTROLLER,
        stake: Stake::Yes,
    },
    // Most HelmReleases have nothing to do with the plant.
    Applier {
        group: FLUX_HELM_GROUP,
        plural: "helmreleases",
        controller: "helm-controller",
        stake: Stake::Perhaps,
    },
];

/// In the reconciler's namespace or, for a tenant's account, in Flux's own.
pub(super) fn controller(context: &Context<'_>, name: &str) -> Asked<Option<Workload>> {
    for namespace in [&context.reconciler().namespace, FLUX_NAMESPACE] {
        let found = workloads::within(context.api, namespace)?
            .into_iter()
            .find(|workload| workload.name() == name);
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// Then a Kustomization acts as an account of its own namespace, and never as the controller.
pub(super) fn is_locked_down(context: &Context<'_>) -> Asked<bool> {
    Ok(controller(context, KUSTOMIZE_CONTROLLER)?
        .is_some_and(|found| found.argument(LOCKDOWN_FLAG).is_some()))
}

pub(super) fn writers(context: &Context<'_>) -> Asked<Vec<Writer>> {
    let mut writers = Vec::new();
    for applier in &APPLIERS {
        writers.extend(applier.writers(context)?);
    }
    Ok(writers)
}

impl Applier {
    fn writers(&self, context: &Context<'_>) -> Asked<Vec<Writer>> {
        let controller = controller(context, self.controller)?;
        let own = controller.as_ref().map_or_else(
            || ServiceAccount::new(FLUX_NAMESPACE, self.controller),
            Workload::account,
        );
        let default = controller
            .as_ref()
            .and_then(|controller| controller.argument(LOCKDOWN_FLAG));
        let resource = GroupResource {
            group: self.group.to_owned(),
            resource: self.plural.to_owned(),
        };

        let mut writers = Vec::new();
        for object in context.api.list_if_served(&resource)? {
            // With a kubeconfig it writes to another cluster.
            if !object.at(&["spec", "kubeConfig"]).is_null() {
                continue;
            }
            let (cause, account) = match (object.text_at(&["spec", "serviceAccountName"]), default)
            {
                ("", None) => (String::new(), own.clone()),
                ("", Some(name)) => (
                    format!(", under {LOCKDOWN_FLAG},"),
                    ServiceAccount::new(namespace_of(&object), name),
                ),
                (name, _) => (
                    String::new(),
                    ServiceAccount::new(namespace_of(&object), name),
                ),
            };
            writers.push(Writer {
                description: format!("{}{cause}", title_of(&object)),
                account: Some(account),
                stake: self.stake_of(context, &object)?,
                home: own.namespace.clone(),
            });
        }
        if writers.is_empty() && self.group == FLUX_KUSTOMIZE_GROUP {
            writers.extend(default.and_then(|name| first_under_lockdown(context, &own, name)));
        }
        Ok(writers)
    }

    /// By the labels of the protected objects, else by the inventory.
    fn stake_of(&self, context: &Context<'_>, object: &Json) -> Asked<Stake> {
        let inventory = object.at(&["status", "inventory"]);
        if inventory
            .items_at(&["entries"])
            .iter()
            .any(|entry| names_protected(context, entry))
        {
            return Ok(Stake::Yes);
        }
        if inventory.is_null() && self.stake == Stake::Yes {
            return Ok(Stake::Yes);
        }
        if context
            .census()?
            .appliers
            .contains(&(self.group, name_of(object)))
        {
            return Ok(Stake::Yes);
        }
        Ok(if inventory.is_null() {
            self.stake
        } else {
            Stake::No
        })
    }
}

/// An inventory's ids are `namespace_name_group_Kind`.
fn names_protected(context: &Context<'_>, entry: &Json) -> bool {
    let mut parts = entry.text_at(&["id"]).rsplit('_');
    let (kind, group) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    is_protected(context, group, kind)
}

/// The Kustomization that is still to come, unless an account of that name is admitted somewhere.
fn first_under_lockdown(
    context: &Context<'_>,
    controller: &ServiceAccount,
    name: &str,
) -> Option<Writer> {
    if context
        .plan
        .access
        .accounts(Route::Reconciler)
        .any(|account| account.name == name)
    {
        return None;
    }
    Some(Writer {
        description: format!(
            "under {LOCKDOWN_FLAG}, a Kustomization in {}",
            controller.namespace
        ),
        account: Some(ServiceAccount::new(&controller.namespace, name)),
        stake: Stake::Yes,
        home: controller.namespace.clone(),
    })
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{CouldNotCheck, Fail, Pass, Warn};
    use crate::preflight::fake::Fake;

    fn with(kind: &str, group: &str, rest: &str) -> Fake {
        let mut cluster = Fake::healthy();
        cluster.add(&format!("{{apiVersion: {group}.toolkit.fluxcd.io/v1, kind: {kind}, metadata: {{name: a, namespace: plant}}, {rest}}}"));
        cluster
    }

    #[test]
    fn a_named_account_fails_unless_the_inventory_clears_it() {
        with("Kustomization", "kustomize", "spec: {}").expect("real-writer", Pass, "");
        let named = "spec: {serviceAccountName: own}";
        with("Kustomization", "kustomize", named).expect(
            "real-writer",
            Fail,
            "writes as plant/own",
        );
        let cleared =
            format!("{named}, status: {{inventory: {{entries: [{{id: plant_a__ConfigMap}}]}}}}");
        with("Kustomization", "kustomize", &cleared).expect("real-writer", Pass, "");
        with("HelmRelease", "helm", "spec: {}").expect(
            "real-writer",
            Warn,
            "flux-system/helm-controller",
        );
    }

    #[test]
    fn a_list_that_cannot_be_read_is_not_an_empty_one() {
        let mut cluster = with("Kustomization", "kustomize", "spec: {}");
        cluster.unreadable = "kustomizations";
        cluster.expect("real-writer", CouldNotCheck, "kustomizations");
        assert!(cluster.report().doubt().is_some());
    }
}
