//! What is protected and who may write it. The templates turn a [`Plan`] into manifests.

use std::collections::BTreeMap;

use serde::Serialize;

use super::access::{Access, Guarded, Settings};
use super::classes::{Class, Gated, Sorted};
use super::fit::GivenCrds;
use super::guardrail::Guardrail;
use super::header::Header;
use super::hybrid::MutableFields;
use super::release::Release;
use super::values::{Mode, Values};
use crate::document::{Code, Problem};
use crate::server::{Crd, GroupResource, Kinds};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) release: Release,
    pub(crate) values: Values,
    pub(crate) access: Access,
    pub(crate) gates: Vec<Gate>,
    /// The policy on deleting CRDs.
    pub(crate) definitions: Option<Header>,
    pub(crate) guardrails: Vec<Guardrail>,
    /// An enforced class has only the resources known by name, for want of CRDs.
    pub(crate) lacks_crds: bool,
    /// `None` when none were asked for.
    pub(super) crds: Option<GivenCrds>,
}

/// A policy on who may write.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Gate {
    pub(crate) header: Header,
    /// `None` for the policy on ChangeRequests.
    pub(crate) class: Option<Class>,
    mode: Mode,
    pub(crate) resources: Vec<GroupResource>,
    pub(crate) mutable: Option<MutableFields>,
}

impl Gate {
    fn new(gated: Gated, settings: Settings<'_>) -> Self {
        let Gated {
            class,
            mode,
            resources,
        } = gated;
        let mutable = match class {
            Some(Class::Hybrid) => {
                MutableFields::new(&settings.values.classes.hybrid.mutable, &resources)
            }
            _ => None,
        };
        Self {
            header: Header::new(class.map_or("proposals", Class::name), settings),
            class,
            mode,
            resources,
            mutable,
        }
    }

    pub(super) fn guarded(&self) -> Guarded {
        if self.class.is_some() {
            Guarded::Class
        } else {
            Guarded::Proposals
        }
    }
}

impl Plan {
    pub(super) fn new(
        values: Values,
        release: Release,
        sorted: Sorted,
        crds: Option<&[Crd]>,
    ) -> Self {
        let settings = Settings {
            values: &values,
            release: &release,
        };
        let gates: Vec<_> = sorted
            .gated
            .into_iter()
            .map(|gated| Gate::new(gated, settings))
            .collect();
        let protects_crds = values.protect_definitions && gates.iter().any(has_custom_resource);
        let enabled_guardrails = values.guardrails.iter().filter(|_| values.enabled);
        Self {
            access: Access::new(settings),
            definitions: protects_crds.then(|| Header::new("definitions", settings)),
            guardrails: enabled_guardrails
                .map(|(name, given)| Guardrail::new(name, given, settings))
                .collect(),
            lacks_crds: sorted.lacks_crds,
            crds: crds.map(GivenCrds::new),
            gates,
            release,
            values,
        }
    }

    pub(super) fn warning(&self) -> Option<Problem> {
        if !self.gates.is_empty() {
            return self.release.warning(&self.values);
        }
        if !self.values.enabled || !self.guardrails.is_empty() {
            return None;
        }
        let warning = Problem::warning(
            Code::ProtectsNothing,
            "enforcement is on and protects nothing",
        );
        Some(warning.help("take a class out of `direct-write` mode, or add a guardrail"))
    }

    /// The name of the break-glass role, if it is rendered.
    pub(crate) fn rendered_role(&self) -> Option<&str> {
        let is_rendered =
            self.values.create_break_glass_role && self.class_gates().next().is_some();
        is_rendered.then_some(&self.values.break_glass_role)
    }

    pub(crate) fn class_gates(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(|gate| gate.class.is_some())
    }

    /// The resources of the enforced classes.
    pub(crate) fn protected(&self) -> impl Iterator<Item = &GroupResource> {
        self.class_gates().flat_map(|gate| &gate.resources)
    }

    pub(crate) fn is_gate(&self, policy: &str) -> bool {
        self.gates.iter().any(|gate| gate.header.name == policy)
    }

    /// By the name of its policy.
    pub(crate) fn guardrail(&self, policy: &str) -> Option<&Guardrail> {
        let position = self
            .guardrails
            .binary_search_by(|guardrail| guardrail.header.name.as_str().cmp(policy))
            .ok()?;
        self.guardrails.get(position)
    }

    /// What the break-glass role must cover, by group. RBAC has no wildcard for the subresources of one resource.
    pub(super) fn role_resources(&self, built_in: &Kinds) -> BTreeMap<&str, Vec<String>> {
        let mut by_group = BTreeMap::<_, Vec<_>>::new();
        for resource in self.protected() {
            let names = by_group.entry(resource.group.as_str()).or_default();
            names.push(resource.resource.clone());
            for subresource in subresources(resource, built_in) {
                names.push(format!("{}/{subresource}", resource.resource));
            }
        }
        by_group
    }
}

/// A custom group always has a dot.
fn has_custom_resource(gate: &Gate) -> bool {
    gate.class.is_some()
        && gate
            .resources
            .iter()
            .any(|resource| resource.group.contains('.'))
}

/// A CRD may gain either of its two at any time, so both are covered.
fn subresources(resource: &GroupResource, built_in: &Kinds) -> Vec<&'static str> {
    let served = built_in.of_resource(resource);
    if served.is_empty() {
        return vec!["scale", "status"];
    }
    let mut names: Vec<_> = served
        .iter()
        .map(|served| served.subresource)
        .filter(|name| !name.is_empty())
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}
