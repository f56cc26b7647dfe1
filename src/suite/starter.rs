//! A first suite for the user's own values, with each verdict as it is today.

use std::path::{Component, Path, PathBuf};

use serde_json::json;

use super::format::{Expect, VERSION};
use super::judge::first_error;
use crate::document::{
    Code, Document, Json, JsonExt, JsonMap, Problem, Problems, Result, to_yaml, yaml_scalar,
};
use crate::enforcement::Plan;
use crate::enforcement::access::Guarded;
use crate::enforcement::values::{Layers, ROOT_KEY};
use crate::inputs::{Inputs, Sources};
use crate::server::{Asking, Draft, GroupResource, Operation, ServiceAccount, User};

/// The text of a suite that will be stored in `folder`.
pub(crate) fn starter(sources: &Sources, folder: &Path, warnings: &mut Problems) -> Result<String> {
    let inputs = sources.load(warnings)?;
    inputs.require_policy()?;
    let plan = inputs.plan().ok_or_else(|| {
        Problem::error(Code::MissingInput, "`--init` writes a suite for values")
            .help("give them with `-f`")
    })?;
    let requesters = requesters(plan);
    let mut text = format!(
        "# Run with `dcs-gitops test`. Paths are relative to this file.\nsuiteVersion: {VERSION}\n"
    );
    text += &header(sources, &inputs, plan, folder)?;
    text += &to_yaml(
        &json!({"requesters": requesters.iter().map(|(name, written, _)| (*name, written.clone())).collect::<Json>()}),
    );
    text += "cases:\n";
    let gated = plan.gates.iter().filter_map(|gate| gate.resources.first());
    let guarded = plan
        .guardrails
        .iter()
        .filter_map(|guardrail| guardrail.resources.first());
    for resource in gated
        .chain(guarded)
        .collect::<std::collections::BTreeSet<_>>()
    {
        let manifest = Document::of_value("the starter suite", sample(&inputs, resource)?);
        for operation in [Operation::Create, Operation::Delete] {
            text += &cases(&inputs, &manifest, operation, &requesters)?;
        }
    }
    Ok(text)
}

/// The name in the suite, how the suite describes it, and the user that this makes.
type Requester = (&'static str, Json, User);

/// An engineer, and someone for each way that `preflight` proves too.
fn requesters(plan: &Plan) -> Vec<Requester> {
    let mut requesters = vec![requester(
        "engineer",
        User::impersonated("engineer@example.com", ["engineers"]),
    )];
    for opening in plan
        .access
        .through(Guarded::Class)
        .filter(|opening| opening.way.proved_by.is_some())
    {
        requesters.extend(
            opening
                .who
                .users()
                .into_iter()
                .next()
                .map(|user| requester(opening.way.label, user)),
        );
    }
    requesters
}

fn requester(name: &'static str, user: User) -> Requester {
    let written = match ServiceAccount::from_username(&user.username) {
        Some(account) => json!({"serviceAccount": account.to_string()}),
        None => json!({"user": user.username, "groups": [user.groups.first()]}),
    };
    (name, written, user)
}

fn header(sources: &Sources, inputs: &Inputs, plan: &Plan, folder: &Path) -> Result<String> {
    let paths = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(|path| relative(path, folder))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut values = paths(&sources.values.files)?;
    // What the flags changed is written out, so the suite needs no flags.
    let of_files = Layers {
        sets: Vec::new(),
        ..sources.values.clone()
    }
    .merge(&mut Problems::default())?
    .merged;
    let set = inputs.enforcement.as_ref().and_then(|rendered| {
        difference(
            of_files.at(&[ROOT_KEY]),
            rendered.layered.merged.at(&[ROOT_KEY]),
        )
    });
    values.extend(set.map(|set| json!({ROOT_KEY: set})));
    let lists = [
        ("values", values),
        ("crds", paths(&sources.crds.paths)?),
        ("policies", paths(&sources.policies.paths)?),
        ("state", paths(&sources.state.paths)?),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| to_yaml(&json!({key: list})));
    let release = json!({"namespace": plan.release.namespace, "releaseName": plan.release.name, "kubeVersion": sources.version.to_string()});
    Ok(lists.chain([to_yaml(&release)]).collect())
}

/// The layer that turns `from` into `to`.
fn difference(from: &Json, to: &Json) -> Option<Json> {
    let (Json::Object(before), Json::Object(after)) = (from, to) else {
        return (from != to).then(|| to.clone());
    };
    let changed: JsonMap = before
        .keys()
        .chain(after.keys())
        .filter_map(|key| Some((key.clone(), difference(from.at(&[key]), to.at(&[key]))?)))
        .collect();
    (!changed.is_empty()).then(|| changed.into())
}

fn relative(path: &Path, folder: &Path) -> Result<Json, Problem> {
    let real = |path: &Path| {
        path.canonicalize().map_err(|error| {
            Problem::error(
                Code::UnreadableFile,
                format!("a suite cannot refer to `{}`: {error}", path.display()),
            )
            .help("give a file")
        })
    };
    let (path, folder) = (real(path)?, real(folder)?);
    let shared = path
        .components()
        .zip(folder.components())
        .take_while(|(a, b)| a == b)
        .count();
    let upwards = folder
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir);
    Ok(upwards
        .chain(path.components().skip(shared))
        .collect::<PathBuf>()
        .to_string_lossy()
        .into())
}

fn sample(inputs: &Inputs, resource: &GroupResource) -> Result<Json, Problem> {
    let served = inputs.server.cluster.kinds.of_resource(resource).first();
    let (api_version, kind) = match served {
        Some(served) => (served.kind.api_version(), served.kind.kind.clone()),
        None if resource.resource == "masterrecipes" => {
            (format!("{}/v1", resource.group), "MasterRecipe".to_owned())
        }
        None => {
            return Err(Problem::error(
                Code::UnknownKind,
                format!("the kind of `{resource}` is not known"),
            )
            .help("give its CRD with `--crds`"));
        }
    };
    Ok(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "example"}}))
}

/// One case for each distinct verdict.
fn cases(
    inputs: &Inputs,
    manifest: &Document,
    operation: Operation,
    requesters: &[Requester],
) -> Result<String> {
    let mut verdicts: Vec<((Expect, bool), Vec<&str>)> = Vec::new();
    for (name, _, user) in requesters {
        let draft = Draft {
            manifest,
            old: None,
            operation,
            subresource: "",
            user,
        };
        let answer = inputs
            .server
            .write(draft, Asking::default(), &mut Problems::default())?;
        let answer = answer.settled(|| manifest.origin.start())?;
        let expect = Expect::of(&answer);
        let verdict = (expect, first_error(expect, &answer.outcome).is_some());
        match verdicts.iter_mut().find(|(known, _)| *known == verdict) {
            Some((_, names)) => names.push(name),
            None => verdicts.push((verdict, vec![name])),
        }
    }
    let (verb, kind, api_version) = (
        operation.verb(),
        yaml_scalar(manifest.kind()),
        yaml_scalar(manifest.value.text_at(&["apiVersion"])),
    );
    let case = |((expect, has_error), names): ((Expect, bool), Vec<&str>)| {
        let lines = [
            format!(
                "  - name: {}",
                yaml_scalar(&format!("{verb} an empty {}: {expect}", manifest.kind()))
            ),
            format!("    as: [{}]", names.join(", ")),
            format!("    operation: {verb}"),
            format!(
                "    object: {{apiVersion: {api_version}, kind: {kind}, metadata: {{name: example}}}}"
            ),
            format!("    expect: {expect}\n"),
        ];
        lines.join("\n")
            + if has_error {
                "    celError: true\n"
            } else {
                ""
            }
    };
    Ok(verdicts.into_iter().map(case).collect())
}
