//! Values and CRDs in; out, what is protected and who may write it. The templates turn a [`Plan`] into manifests.

mod classes;
mod fit;
mod guardrail;
mod hybrid;
mod paths;
mod release;
mod route;

use std::collections::BTreeMap;

use serde::Serialize;

pub(crate) use classes::{CLASS_LABEL, Class, labelled_class};
pub(crate) use release::Release;
pub(crate) use route::Route;

use crate::document::{Problem, Problems, Result};
use crate::kubernetes::{Crd, GroupResource, Kinds, ServiceAccount, User};
use crate::values::{Action, FailurePolicy, Layered, Mode, Values};

/// The name of both the user and the group that the on-call impersonates.
pub(crate) const BREAK_GLASS: &str = "dcs.io:break-glass";
pub(crate) const FLUX_KUSTOMIZE_GROUP: &str = "kustomize.toolkit.fluxcd.io";
pub(crate) const FLUX_HELM_GROUP: &str = "helm.toolkit.fluxcd.io";
pub(crate) const MANAGED_BY_LABEL: &str = "argocd.argoproj.io/managed-by";

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) release: Release,
    pub(crate) values: Values,
    pub(crate) gates: Vec<Gate>,
    /// The policy on deleting CRDs.
    pub(crate) definitions: Option<Header>,
    pub(crate) guardrails: Vec<guardrail::Guardrail>,
    /// An enforced class has only the resources known by name, for want of CRDs.
    pub(crate) lacks_crds: bool,
}

/// What a policy shares with its binding.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Header {
    pub(crate) name: String,
    /// The name without the release's.
    pub(crate) short_name: String,
    pub(crate) action: Action,
    failure_policy: FailurePolicy,
}

/// A policy on who may write.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Gate {
    pub(crate) header: Header,
    /// `None` for the policy on ChangeRequests.
    pub(crate) class: Option<Class>,
    mode: Mode,
    pub(crate) resources: Vec<GroupResource>,
    pub(crate) mutable: Option<hybrid::MutableFields>,
}

/// The CRDs are `None` when none were asked for, which is not the same as finding none.
pub(crate) struct Ingredients<'a> {
    pub(crate) layered: &'a Layered,
    pub(crate) values: Values,
    pub(crate) release: Release,
    pub(crate) crds: Option<&'a [Crd]>,
}

impl Plan {
    pub(crate) fn new(from: Ingredients<'_>, warnings: &mut Problems) -> Result<Self> {
        let Ingredients { layered, values, release, crds } = from;
        let (gates, guardrails) = Default::default();
        let mut plan = Self { release, values, gates, definitions: None, guardrails, lacks_crds: false };
        let mut errors = Problems::default();
        let sorted = classes::sort(layered, &plan.values, crds, &mut errors, warnings);
        if !plan.values.enabled {
            // Nothing may block a rollback.
            warnings.extend(
                errors.into_iter().map(|error| Problem { severity: crate::document::Severity::Warning, ..error }),
            );
            return Ok(plan);
        }
        plan.lacks_crds = sorted.lacks_crds;
        for (class, mode, resources) in sorted.gated {
            let mutable = hybrid::MutableFields::new(&plan.values.classes.hybrid.mutable, &resources);
            let header = plan.header(class.map_or("proposals", Class::name));
            plan.gates.push(Gate {
                header,
                class,
                mode,
                resources,
                mutable: mutable.filter(|_| class == Some(Class::Hybrid)),
            });
        }
        let has_crds = plan.protected().any(|resource| resource.group.contains('.'));
        plan.definitions = (plan.values.protect_definitions && has_crds).then(|| plan.header("definitions"));
        plan.guardrails =
            plan.values.guardrails.iter().map(|(name, given)| guardrail::Guardrail::new(&plan, name, given)).collect();
        if plan.gates.is_empty() && plan.guardrails.is_empty() && errors.is_empty() {
            let warning = Problem::warning("enforcement is on and protects nothing");
            warnings.push(warning.help("take a class out of `direct-write` mode, or add a guardrail"));
        }
        warnings.extend(plan.release.warning().filter(|_| !plan.gates.is_empty()));
        errors.or(plan)
    }

    fn header(&self, short_name: &str) -> Header {
        let Values { action, failure_policy, .. } = self.values;
        Header {
            name: format!("{}-{short_name}", self.release.name),
            short_name: short_name.to_owned(),
            action,
            failure_policy,
        }
    }

    pub(crate) fn class_gates(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(|gate| gate.class.is_some())
    }

    /// The resources of the enforced classes.
    pub(crate) fn protected(&self) -> impl Iterator<Item = &GroupResource> {
        self.class_gates().flat_map(|gate| &gate.resources)
    }

    pub(crate) fn reconcilers(&self) -> Vec<&ServiceAccount> {
        let reconciler = &self.values.reconciler;
        unique([&reconciler.service_account].into_iter().chain(&reconciler.additional_service_accounts))
    }

    pub(crate) fn tenants(&self) -> Vec<&ServiceAccount> {
        unique(&self.values.reconciler.tenants)
    }

    /// None when every account in the release namespace is one.
    pub(crate) fn named_operators(&self) -> Vec<ServiceAccount> {
        unique(&self.values.operators.service_accounts)
            .into_iter()
            .map(|name| ServiceAccount::new(&self.release.namespace, name))
            .collect()
    }

    /// An account that the policy takes for an operator.
    pub(crate) fn an_operator(&self) -> ServiceAccount {
        self.named_operators()
            .into_iter()
            .next()
            .unwrap_or_else(|| ServiceAccount::new(&self.release.namespace, "any-operator"))
    }

    /// What the break-glass role must cover. RBAC has no wildcard for the subresources of one resource.
    pub(crate) fn role_resources(&self) -> BTreeMap<&str, Vec<String>> {
        let (built_in, mut by_group) = (Kinds::default(), BTreeMap::<_, Vec<_>>::new());
        for resource in self.protected() {
            let served: Vec<_> = built_in.of_resource(resource).iter().map(|served| served.subresource).collect();
            let subresources = if served.is_empty() { vec!["", "scale", "status"] } else { unique(served) };
            let names = subresources
                .into_iter()
                .map(|name| format!("{}/{name}", resource.resource).trim_end_matches('/').to_owned());
            by_group.entry(resource.group.as_str()).or_default().extend(names);
        }
        by_group
    }
}

pub(crate) fn break_glass_user() -> User {
    User::impersonated(BREAK_GLASS, [BREAK_GLASS])
}

/// The first of each, in order.
fn unique<T: Ord + Copy>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(*item)).collect()
}
