//! The stage that gives a CONNECT, such as `kubectl exec`, its object: the options of the stream.
//!
//! Follows `ConnectResource` in `k8s.io/apiserver/pkg/endpoints/handlers/rest.go`.

use serde_json::json;

use super::write::{Passed, Write};
use crate::document::{Code, Json, JsonExt, Problem, did_you_mean};
use crate::server::request::Operation;
use crate::server::status::{Reason, Refusal};

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    if write.request.operation != Operation::Connect {
        return Ok(());
    }
    let (manifest, kind) = (write.draft.manifest, write.served.kind.kind.as_str());
    let mut options = json!({"apiVersion": "v1", "kind": kind});
    if kind == "PodExecOptions" {
        options["command"] = Json::Null;
    }
    // Given only what is connected to, no option is set.
    let given = manifest
        .value
        .entries_at(&[])
        .filter(|_| manifest.kind() == kind);
    for (name, value) in
        given.filter(|(name, _)| !["apiVersion", "kind", "metadata"].contains(&name.as_str()))
    {
        if !option_names(kind).contains(&name.as_str()) {
            let error = Problem::error(
                Code::UnknownField,
                format!("`{kind}` has no option `{name}`"),
            );
            let error = error.at(manifest.origin.key(&[name.as_str()].into()));
            return Err(Refusal::of_problem(
                Reason::BadRequest,
                error.help(did_you_mean(name, option_names(kind))),
            )
            .into());
        }
        // Go leaves a zero out.
        if ![Json::Null, json!(false), json!(""), json!([])].contains(value) {
            options[name] = value.clone();
        }
    }
    write.request.object = options.into();
    Ok(())
}

/// OpenAPI has no schema for these, since they come in the URL.
fn option_names(kind: &str) -> &'static [&'static str] {
    match kind {
        "PodExecOptions" => &["command", "container", "stderr", "stdin", "stdout", "tty"],
        "PodAttachOptions" => &["container", "stderr", "stdin", "stdout", "tty"],
        "PodPortForwardOptions" => &["ports"],
        _ => &["path"],
    }
}
