//! The cluster's labelled CRDs against the protected list.

use super::api::{Api, Asked, Collection};
use super::{Finding, Status};
use crate::document::{Document, JsonExt};
use crate::kubernetes::Crd;
use crate::policy::{CLASS_LABEL, Class, Plan, labelled_class};
use crate::values::Mode;

/// Without their schemas, which are large and not needed.
pub(super) fn list(api: &Api) -> Asked<Vec<Crd>> {
    let mut documents = Vec::new();
    api.each(&Collection::of("customresourcedefinitions.apiextensions.k8s.io", "v1"), |mut crd| {
        crd.map_at(&["metadata"]).retain(|key, _| key == "name" || key == "labels");
        let versions = crd.pointer_mut("/spec/versions").and_then(|versions| versions.as_array_mut());
        versions.into_iter().flatten().for_each(|version| drop(version.map_at(&[]).remove("schema")));
        documents.push(Document::of_value("<cluster>", crd));
    })?;
    Ok(Crd::find_all(documents).unwrap_or_default())
}

/// What stands in for `--crds`. A bad label, or no label at all, is for the check to report.
pub(super) fn as_source(live: &[Crd]) -> Option<Vec<Document>> {
    let usable = live.iter().filter(|crd| labelled_class(crd).is_ok());
    live.iter()
        .any(|crd| matches!(labelled_class(crd), Ok(Some(_))))
        .then(|| usable.map(|crd| crd.document.clone()).collect())
}

pub(super) fn check(plan: &Plan, live: &[Crd], has_own_crds: bool) -> Finding {
    let planned: std::collections::BTreeMap<_, _> =
        plan.class_gates().flat_map(|gate| gate.resources.iter().map(|one| (one, gate.class))).collect();
    let is_enforced = |class| match class {
        Class::Engineering => plan.values.classes.engineering.mode != Mode::DirectWrite,
        Class::Hybrid => plan.values.classes.hybrid.mode != Mode::DirectWrite,
        Class::Operational => false,
    };
    let mismatch = |crd: &Crd| match (labelled_class(crd), planned.get(&crd.resource).copied().flatten()) {
        (Err(problem), _) => Some(problem.message),
        (Ok(Some(class)), None) if is_enforced(class) => {
            Some(format!("{} is labelled {} and is not protected", crd.resource, class.name()))
        }
        (Ok(Some(class)), Some(own)) if class != own => {
            Some(format!("{} is labelled {} and is protected as {}", crd.resource, class.name(), own.name()))
        }
        _ => None,
    };
    let mismatches: Vec<_> = live.iter().filter_map(mismatch).collect();
    let present: std::collections::HashSet<_> = live.iter().map(|crd| &crd.resource).collect();
    let is_absent = |resource: &&&_| {
        !present.contains(**resource) && crate::kubernetes::Kinds::default().of_resource(resource).is_empty()
    };
    let absent: Vec<_> = planned
        .keys()
        .filter(is_absent)
        .map(|resource| format!("{resource} is protected and is not in the cluster"))
        .collect();
    if !mismatches.is_empty() {
        let mend = "render again from the current CRDs: kubectl get crd -o yaml > crds.yaml";
        Finding::new(Status::Fail, "the cluster's labelled CRDs differ from the protected list", mend)
            .with(mismatches.into_iter().chain(absent))
    } else if plan.lacks_crds {
        Finding::new(
            Status::Fail,
            format!("no CRD in the cluster has the label {CLASS_LABEL}"),
            "install the product first, or give --crds",
        )
    } else if !absent.is_empty() {
        Finding::new(
            Status::Warn,
            "some protected resources do not exist",
            "check their spelling, or install their CRDs",
        )
        .with(absent)
    } else if has_own_crds {
        Finding::pass(format!("the cluster's labelled CRDs match the {} protected", planned.len()))
    } else {
        Finding::pass(format!("with no --crds, the protected list is taken from the cluster: {}", planned.len()))
            .with(planned.keys().map(ToString::to_string))
    }
}
