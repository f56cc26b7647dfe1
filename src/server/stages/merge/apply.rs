//! A server-side apply.
//!
//! Follows `structuredmerge.go`, `skipnonapplied.go` and `conflict.go` in
//! `k8s.io/apimachinery/pkg/util/managedfields/internal`.

use crate::document::{Code, Json, JsonExt, Problem, Problems};
use crate::server::decision::Decision;
use crate::server::field::Flaw;
use crate::server::managed::{Conflict, Manager, Managers, first_misfit};
use crate::server::request::Operation;
use crate::server::schema::Misfit;
use crate::server::served::Definition;
use crate::server::stages::decode::{
    Body, place_in_namespace, repeated_keys, whole_floats_to_integers,
};
use crate::server::stages::ownership::{blank, updater, without_managers};
use crate::server::stages::unchecked::not_checked;
use crate::server::stages::write::{FieldValidation, Passed, Write};
use crate::server::status::{Cause, Reason, Refusal, Status};

pub(super) fn run(write: &mut Write<'_, '_>, is_forced: bool) -> Passed<'static> {
    require_known_schema(write)?;
    let mut applied = write.request.object.json.take();
    whole_floats_to_integers(&mut applied);
    check(write, &applied)?;

    let (stored, managers) = stored_and_managers(write);
    if let Some(misfit) = first_misfit(&stored, write.cluster.kinds.view(&write.served), true) {
        return Err(internal_error(write, "failed to create typed live object", misfit).into());
    }
    write
        .outcome
        .assumptions
        .extend(owner_in_another_shape(write, &managers));
    let writer = Manager {
        name: write.draft.client.manager().unwrap_or_default().to_owned(),
        updated: None,
        subresource: write.request.subresource.clone(),
    };
    let merged = updater(write).apply(&stored, &applied, managers, &writer, is_forced);
    let mut object = merged.map_err(|conflicts| conflict(write, &conflicts))?;
    if let Some(misfit) = write
        .cluster
        .kinds
        .fill_defaults(&write.served, &mut object)
        .pop()
    {
        return Err(internal_error(write, "failed to convert new object", misfit).into());
    }
    place_in_namespace(&mut object, &write.served);
    write.request.object = object.into();
    Ok(())
}

/// The server converts the object to each owner's version to find conflicts.
fn owner_in_another_shape(write: &Write<'_, '_>, managers: &Managers) -> Option<Problem> {
    let served = &write.served;
    let has_another_shape = |version: &str| match &served.definition {
        Definition::Custom(crd) => {
            let [own, other] =
                [&served.kind.version, version].map(|name| &crd.version(name)["schema"]);
            crd.converts_by_webhook() || own != other
        }
        _ => true,
    };
    let own = served.kind.api_version();
    let other = managers.api_versions().find(|other| {
        *other != own && has_another_shape(other.rsplit('/').next().unwrap_or_default())
    })?;
    Some(not_checked(format!(
        "fields that are owned through `{other}` may conflict"
    )))
}

fn require_known_schema(write: &Write<'_, '_>) -> Passed<'static> {
    let (message, help) = if write.request.subresource == "scale" {
        (
            "an apply to `scale` is not worked out offline".to_owned(),
            "send it as a merge patch",
        )
    } else if write.request.operation == Operation::Update && !write.served.has_definition() {
        let kind = &write.request.kind.kind;
        (
            format!("how a `{kind}` merges is in its CRD, which is not given"),
            "give it with `--crds` or `--state`",
        )
    } else {
        return Ok(());
    };
    Err(Decision::undecided(
        Problem::error(Code::Undecided, message).help(help),
    ))
}

/// An unknown field fails an apply, whatever the client asks for.
fn check(write: &Write<'_, '_>, applied: &Json) -> Passed<'static> {
    let manifest = write.draft.manifest;
    if !applied.at(&["metadata", "managedFields"]).is_null() {
        let error = manifest.error(
            Code::InvalidObject,
            ["metadata", "managedFields"],
            "metadata.managedFields must be nil",
        );
        return Err(Refusal::of_problem(
            Reason::BadRequest,
            error.help("remove them from what is applied"),
        )
        .into());
    }
    if manifest.name().is_empty() {
        let error = manifest.error(
            Code::InvalidObject,
            ["metadata"],
            "an apply needs `metadata.name`",
        );
        return Err(Refusal::of_problem(
            Reason::BadRequest,
            error.help("`generateName` works only with a create"),
        )
        .into());
    }
    if let Some(misfit) = first_misfit(applied, write.cluster.kinds.view(&write.served), false) {
        return Err(internal_error(write, "failed to create typed patch object", misfit).into());
    }
    match repeated_keys(write).pop() {
        Some((_, problem)) if write.draft.client.validation == Some(FieldValidation::Strict) => {
            Err(Refusal::of_problem(Reason::BadRequest, problem).into())
        }
        _ => Ok(()),
    }
}

/// The server gives these the code 500, though the fault is the client's.
fn internal_error(write: &Write<'_, '_>, what: &str, misfit: Misfit) -> Refusal {
    let (request, manifest) = (&write.request, write.draft.manifest);
    let (kind, namespace) = (
        &request.kind,
        manifest.value.text_at(&["metadata", "namespace"]),
    );
    let message = format!(
        "{what} ({namespace}/{}; {}/{}, Kind={}): {}",
        request.name, kind.group, kind.version, kind.kind, misfit.message
    );
    let body = Body {
        written: manifest,
        served: &write.served,
        kinds: &write.cluster.kinds,
    };
    Refusal {
        status: Status::new(Reason::InternalError, message),
        problems: body.problem(misfit).into(),
    }
}

fn stored_and_managers(write: &mut Write<'_, '_>) -> (Json, Managers) {
    let stored = &write.request.old_object.json;
    if stored.is_null() {
        return (blank(write), Managers::default());
    }
    let (mut managers, stored) = (
        Managers::of(stored).unwrap_or_default(),
        without_managers(stored),
    );
    if managers.is_empty() {
        let updater = updater(write);
        let nobody = Manager {
            name: "before-first-apply".to_owned(),
            updated: Some(updater.api_version.clone()),
            subresource: write.request.subresource.clone(),
        };
        updater.update(&blank(write), &stored, &mut managers, &nobody);
        let message = "the stored object has no readable `managedFields`, so an earlier writer is taken to own all of it";
        let warning = write
            .draft
            .target()
            .error(Code::AssumedClient, ["metadata"], message)
            .into_warning();
        write
            .warnings
            .push_once(warning.help("get it with `kubectl get -o yaml --show-managed-fields`"));
    }
    (stored, managers)
}

fn conflict(write: &Write<'_, '_>, conflicts: &[Conflict]) -> Refusal {
    let (mut causes, mut problems) = (Vec::new(), Problems::default());
    for Conflict { owner, field, path } in conflicts {
        let message = format!("conflict with {owner}");
        let error =
            write
                .draft
                .manifest
                .error(Code::InvalidObject, path, format!("{message}: {field}"));
        problems.push(error.help("leave the field out, or take it over by forcing conflicts"));
        causes.push(Cause {
            reason: Flaw::OwnedByAnother,
            message,
            field: field.clone(),
        });
    }
    let status = Status::new(Reason::Conflict, conflict_message(conflicts));
    Refusal {
        status: status.with_causes(causes),
        problems,
    }
}

fn conflict_message(conflicts: &[Conflict]) -> String {
    if let [Conflict { owner, field, .. }] = conflicts {
        return format!("Apply failed with 1 conflict: conflict with {owner}: {field}");
    }
    let mut lines = Vec::new();
    for of_one in conflicts.chunk_by(|one, next| one.owner == next.owner) {
        lines.push(format!("conflicts with {}:", of_one[0].owner));
        lines.extend(
            of_one
                .iter()
                .map(|conflict| format!("- {}", conflict.field)),
        );
    }
    format!(
        "Apply failed with {} conflicts: {}",
        conflicts.len(),
        lines.join("\n")
    )
}
