//! One pass over the protected and guarded objects, keeping only what the checks need.

use std::collections::{BTreeMap, BTreeSet};

use super::api::{Api, Asked, Collection};
use super::{Finding, Status, name_of};
use crate::document::{Json, JsonExt};
use crate::inputs::Inputs;
use crate::kubernetes::{Body, GroupResource, GroupVersionKind, Operation, Request, User};
use crate::policy::{FLUX_HELM_GROUP, FLUX_KUSTOMIZE_GROUP, Plan};

#[derive(Default)]
pub(super) struct Census {
    /// One for each protected resource that has objects; one that breaks no guardrail if there is any.
    pub(super) samples: BTreeMap<GroupResource, Sample>,
    /// Where each protected resource has objects.
    pub(super) namespaces: BTreeMap<GroupResource, BTreeSet<String>>,
    /// How many protected objects each field manager has written, status apart.
    pub(super) managers: BTreeMap<String, usize>,
    /// The Flux objects that protected objects are labelled with: group and `namespace/name`.
    pub(super) appliers: BTreeSet<(&'static str, String)>,
    guarded: usize,
    offenders: Vec<String>,
}

pub(super) struct Sample {
    pub(super) collection: Collection,
    pub(super) name: String,
    is_flawed: bool,
}

pub(super) fn census(api: &Api, inputs: &Inputs, plan: &Plan) -> Asked<Census> {
    let protected: BTreeSet<_> = plan.protected().collect();
    let guarded: BTreeSet<_> = plan.guardrails.iter().flat_map(|guardrail| &guardrail.resources).collect();
    let mut census = Census::default();
    for resource in protected.union(&guarded) {
        let Some(collection) = api.discover(resource)? else { continue };
        api.each(&collection, |object| {
            let offences =
                if guarded.contains(resource) { offences(inputs, plan, resource, &object) } else { Vec::new() };
            if protected.contains(resource) {
                census.note(resource, &collection, &object, !offences.is_empty());
            }
            census.guarded += usize::from(guarded.contains(resource));
            census.offenders.extend(offences);
        })?;
    }
    Ok(census)
}

impl Census {
    fn note(&mut self, resource: &GroupResource, collection: &Collection, object: &Json, is_offender: bool) {
        let metadata = |key| object.text_at(&["metadata", key]);
        let is_flawed = is_offender || !metadata("deletionTimestamp").is_empty();
        if self.samples.get(resource).is_none_or(|known| known.is_flawed && !is_flawed) {
            let sample = Sample {
                collection: collection.clone().within(metadata("namespace")),
                name: metadata("name").to_owned(),
                is_flawed,
            };
            self.samples.insert(resource.clone(), sample);
        }
        self.namespaces.entry(resource.clone()).or_default().insert(metadata("namespace").to_owned());
        let entries = object
            .items_at(&["metadata", "managedFields"])
            .iter()
            .filter(|entry| entry.text_at(&["subresource"]) != "status");
        for manager in entries.map(|entry| entry.text_at(&["manager"])).collect::<BTreeSet<_>>() {
            *self.managers.entry(manager.to_owned()).or_default() += 1;
        }
        for group in [FLUX_KUSTOMIZE_GROUP, FLUX_HELM_GROUP] {
            let label = |key| object.text_at(&["metadata", "labels", &format!("{group}/{key}")]);
            self.appliers.extend(
                (!label("name").is_empty()).then(|| (group, format!("{}/{}", label("namespace"), label("name")))),
            );
        }
    }
}

/// What the guardrails would say to a real change, which is what they say to a create.
fn offences(inputs: &Inputs, plan: &Plan, resource: &GroupResource, object: &Json) -> Vec<String> {
    let kind = GroupVersionKind::new(object.text_at(&["apiVersion"]), object.text_at(&["kind"]));
    let namespace = object.text_at(&["metadata", "namespace"]);
    let request = Request {
        resource: kind.with_plural(&resource.resource),
        name: object.text_at(&["metadata", "name"]).to_owned(),
        namespace: namespace.to_owned(),
        operation: Operation::Create,
        user: User::in_no_group("dcs-gitops:preflight"),
        object: object.clone().into(),
        namespace_object: Some(Body::unseen_namespace(namespace, "it depends on the namespace")),
        kind,
        ..Request::default()
    };
    let policies = inputs
        .policies
        .iter()
        .filter(|policy| plan.guardrails.iter().any(|guardrail| guardrail.header.name == policy.name));
    let of_policy = |policy: &crate::admission::Policy| {
        let outcome = policy.admit(&inputs.cluster, &request);
        let messages = outcome.failures.into_iter().map(|failure| failure.message);
        let messages =
            messages.chain(outcome.undecided.into_iter().map(|(_, cause)| format!("undecided: {}", cause.0)));
        messages.map(|message| format!("{resource} {}: {message}", name_of(object))).collect::<Vec<_>>()
    };
    policies.flat_map(of_policy).collect()
}

pub(super) fn offenders(census: &Census) -> Finding {
    if census.offenders.is_empty() {
        return Finding::pass(format!("the guardrails refuse none of the {} that exist", census.guarded));
    }
    let mend = "mend them in Git first, or give the guardrail `action: warn`";
    Finding::new(Status::Warn, "the guardrails would refuse these objects at their next update", mend)
        .with(census.offenders.clone())
}
