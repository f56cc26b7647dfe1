//! The stage that makes the new object from the stored one and a patch or a server-side apply.
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/handlers/patch.go`.

mod apply;
pub(super) mod json_patch;
mod merge_patch;
mod strategic;

use super::decode::{decode_request, whole_floats_to_integers};
use super::prepare::scale;
use super::write::{Passed, PatchType, Sending, Write};
use crate::document::{Code, Json, JsonExt, KeyPath, Problem};
use crate::server::field::Field;
use crate::server::status::{Reason, Refusal, Status};

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    match write.draft.client.sending {
        Sending::Object => Ok(()),
        Sending::Apply { is_forced } => apply::run(write, is_forced),
        Sending::Patch(of) => patch(write, of),
    }
}

fn patch(write: &mut Write<'_, '_>, of: PatchType) -> Passed<'static> {
    let mut patch = write.draft.manifest.value.clone();
    whole_floats_to_integers(&mut patch);
    write.request.object = patched(write, &patch, of)?.into();
    let patched = write.request.object.json.to_string();
    if let Err((why, problems)) = decode_request(write) {
        let error = Field::Root.child("patch").invalid(patched, &why);
        let refusal = Refusal::invalid(&Default::default(), &[error], write.draft.manifest);
        return Err(Refusal {
            problems,
            ..refusal
        }
        .into());
    }
    require_same_identity(write)
}

fn patched(write: &Write<'_, '_>, patch: &Json, of: PatchType) -> Result<Json, Box<Refusal>> {
    let stored = &*write.request.old_object.json;
    let mut object = match write.request.subresource.as_str() {
        "scale" => scale::update(&Json::Null, stored, &write.parent).1,
        _ => stored.clone(),
    };
    if patch.is_array() != (of == PatchType::Json) || !patch.is_array() && !patch.is_object() {
        let error = at_start(
            write,
            format!("this type of patch is not {}", patch.described()),
        );
        let help = "a JSON patch is a list of operations, and the others are maps";
        return Err(Refusal::of_problem(Reason::BadRequest, error.help(help)).into());
    }
    match of {
        PatchType::Merge => merge_patch::apply(&mut object, patch),
        PatchType::Json => {
            json_patch::apply(&mut object, patch.items_at(&[])).map_err(|failed| {
                let problem = write.draft.manifest.error(
                    Code::InvalidObject,
                    KeyPath::ROOT.index(failed.index),
                    failed.why,
                );
                // The server keeps the cause to itself.
                let message =
                    "the server rejected our request due to an error in our request".to_owned();
                Refusal {
                    status: Status::new(Reason::Invalid, message),
                    problems: problem.into(),
                }
            })?
        }
        PatchType::Strategic if write.served.built_in_kind().is_none() => {
            return Err(unsupported_patch(write).into());
        }
        PatchType::Strategic => {
            let view = write.cluster.kinds.view(&write.served);
            object = strategic::merge_map(object, patch, view)
                .map_err(|(reason, why)| Refusal::of_problem(reason, at_start(write, why)))?;
        }
    }
    Ok(object)
}

fn at_start(write: &Write<'_, '_>, message: String) -> Problem {
    write
        .draft
        .manifest
        .error(Code::InvalidObject, KeyPath::ROOT, message)
}

fn unsupported_patch(write: &Write<'_, '_>) -> Refusal {
    let message = "the body of the request was in an unknown format - accepted media types include: \
        application/json-patch+json, application/merge-patch+json, application/apply-patch+yaml";
    let problem = at_start(
        write,
        "a custom resource takes no strategic patch".to_owned(),
    );
    Refusal {
        status: Status::new(Reason::UnsupportedMediaType, message.to_owned()),
        problems: problem.help("send a merge patch").into(),
    }
}

fn require_same_identity(write: &Write<'_, '_>) -> Passed<'static> {
    let request = &write.request;
    let namespace = if request.is_namespaced() {
        request.namespace.as_str()
    } else {
        ""
    };
    for (keys, wanted) in [
        (&["metadata", "name"][..], request.name.as_str()),
        (&["metadata", "namespace"], namespace),
        (&["apiVersion"], &request.kind.api_version()),
        (&["kind"], &request.kind.kind),
    ] {
        let found = request.object.json.text_at(keys);
        if found != wanted {
            let key = keys.join(".");
            let error = at_start(
                write,
                format!("the patch changes `{key}` from `{wanted}` to `{found}`"),
            );
            return Err(Refusal::of_problem(
                Reason::BadRequest,
                error.help("a patch is of one stored object"),
            )
            .into());
        }
    }
    Ok(())
}
