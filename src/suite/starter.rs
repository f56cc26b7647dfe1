//! A first suite for the user's own values, with each verdict as it is today.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde_json::json;

use super::format::{Expect, VERSION};
use super::judge::first_error;
use crate::document::{
    Code, Document, Json, JsonExt, JsonMap, Problem, Problems, Result, to_yaml, yaml_scalar,
};
use crate::enforcement::access::Guarded;
use crate::enforcement::values::{Layers, ROOT_KEY};
use crate::enforcement::{Enforcement, Plan, render};
use crate::inputs::{Inputs, Sources};
use crate::server::{Asking, Draft, GroupResource, Operation, ServiceAccount, User};

/// Someone whom the suite declares.
struct Requester {
    name: &'static str,
    user: User,
}

/// What a case expects.
#[derive(PartialEq, Eq)]
struct Verdict {
    expect: Expect,
    has_error: bool,
}

/// The text of a suite that will be stored in `folder`, which need not exist yet.
pub(crate) fn starter(sources: &Sources, folder: &Path, warnings: &mut Problems) -> Result<String> {
    let inputs = sources.load(warnings)?;
    inputs.require_policy()?;
    let requesters = requesters(inputs.plan());
    let declared: Json = requesters
        .iter()
        .map(|one| (one.name, described(&one.user)))
        .collect();
    let mut text = format!(
        "# Run with `dcs-gitops test`. Paths are relative to this file.\nsuiteVersion: {VERSION}\n\
# The objects below are sketches. With whole ones, remove this, and their schemas are checked too.\npolicyOnly: true\n"
    );
    text += &header(sources, inputs.enforcement.as_ref(), folder)?;
    text += &to_yaml(&json!({"requesters": declared}));
    text += "cases:\n";
    for resource in &resources(&inputs)? {
        let manifest = Document::of_value("the starter suite", sample(&inputs, resource)?);
        for operation in [Operation::Create, Operation::Delete] {
            text += &cases(&inputs, &manifest, operation, &requesters)?;
        }
    }
    Ok(text)
}

/// One for each gate and guardrail, and for each rule of any other policy.
fn resources(inputs: &Inputs) -> Result<BTreeSet<GroupResource>, Problem> {
    let mut resources = BTreeSet::new();
    if let Some(plan) = inputs.plan() {
        resources.extend(
            plan.gates
                .iter()
                .filter_map(|gate| gate.resources.first())
                .cloned(),
        );
        resources.extend(
            plan.guardrails
                .iter()
                .filter_map(|guardrail| guardrail.resources.first())
                .cloned(),
        );
    }
    for policy in inputs
        .server
        .policies
        .all()
        .filter(|policy| !render::is_rendered(policy))
    {
        resources.extend(policy.sample_resources(&inputs.server.cluster.kinds));
    }
    if resources.is_empty() {
        let error = Problem::error(
            Code::UnknownKind,
            "no rule names a resource whose kind is known",
        );
        return Err(error.help("give its CRD with `--state`, or write the suite by hand"));
    }
    Ok(resources)
}

/// An engineer, and someone for each way that `preflight` proves too.
fn requesters(plan: Option<&Plan>) -> Vec<Requester> {
    let user = User::impersonated("engineer@example.com", ["engineers"]);
    let mut requesters = vec![Requester {
        name: "engineer",
        user,
    }];
    for opening in plan
        .iter()
        .flat_map(|plan| plan.access.through(Guarded::Class))
    {
        if opening.way.proved_by.is_some()
            && let Some(user) = opening.who.users().into_iter().next()
        {
            requesters.push(Requester {
                name: opening.way.label,
                user,
            });
        }
    }
    requesters
}

fn described(user: &User) -> Json {
    match ServiceAccount::from_username(&user.username) {
        Some(account) => json!({"serviceAccount": account.to_string()}),
        None => json!({"user": user.username, "groups": [user.groups.first()]}),
    }
}

fn header(sources: &Sources, rendered: Option<&Enforcement>, folder: &Path) -> Result<String> {
    let mut values = all_relative(&sources.values.files, folder)?;
    let mut settings = json!({"kubeVersion": sources.version.to_string()});
    if let Some(rendered) = rendered {
        values.extend(set_by_flags(&sources.values, rendered)?);
        let release = &rendered.plan.release;
        settings.fill(json!({"namespace": release.namespace, "releaseName": release.name, "select": sources.values.select}));
    }
    if !sources.disabled_plugins.is_empty() {
        settings["disableAdmissionPlugins"] = json!(sources.disabled_plugins);
    }
    let mut text = String::new();
    for (key, list) in [
        ("values", values),
        ("crds", all_relative(&sources.crds.paths, folder)?),
        ("policies", all_relative(&sources.policies.paths, folder)?),
        ("state", all_relative(&sources.state.paths, folder)?),
    ] {
        if !list.is_empty() {
            text += &to_yaml(&json!({key: list}));
        }
    }
    Ok(text + &to_yaml(&settings))
}

/// As one more layer, so that the suite needs no flags.
fn set_by_flags(values: &Layers, rendered: &Enforcement) -> Result<Option<Json>> {
    let without_flags = Layers {
        sets: Vec::new(),
        ..values.clone()
    };
    let of_files = without_flags.merge(&mut Problems::default())?.merged;
    let set = difference(
        of_files.at(&[ROOT_KEY]),
        rendered.layered.merged.at(&[ROOT_KEY]),
    );
    Ok(set.map(|set| json!({ROOT_KEY: set})))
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

fn all_relative(paths: &[PathBuf], folder: &Path) -> Result<Vec<Json>, Problem> {
    paths.iter().map(|path| relative(path, folder)).collect()
}

/// With links followed, as far as the path exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(resolved(parent)?.join(name)),
        (found, ..) => found,
    }
}

fn relative(path: &Path, folder: &Path) -> Result<Json, Problem> {
    let both = path
        .canonicalize()
        .and_then(|path| Ok((path, resolved(folder)?)));
    let (path, folder) = both.map_err(|error| {
        let message = format!("a suite cannot refer to `{}`: {error}", path.display());
        Problem::error(Code::UnreadableFile, message).help("give a file")
    })?;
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
    let mut verdicts: Vec<(Verdict, Vec<&str>)> = Vec::new();
    for Requester { name, user } in requesters {
        let draft = Draft {
            operation,
            ..Draft::create(manifest, user)
        };
        let verdict = verdict(inputs, draft)?;
        match verdicts.iter_mut().find(|(known, _)| *known == verdict) {
            Some((_, names)) => names.push(name),
            None => verdicts.push((verdict, vec![name])),
        }
    }
    Ok(verdicts
        .iter()
        .map(|(verdict, names)| case(manifest, operation, verdict, names))
        .collect())
}

fn verdict(inputs: &Inputs, draft: Draft<'_>) -> Result<Verdict> {
    let answer = inputs
        .server
        .write(draft, Asking::default(), &mut Problems::default())?;
    let answer = answer.decided_by_policies(|| draft.manifest.origin.start())?;
    let expect = Expect::of(&answer);
    Ok(Verdict {
        expect,
        has_error: first_error(expect, &answer.outcome).is_some(),
    })
}

/// Written by hand, so that its keys come in the order in which a person reads them.
fn case(manifest: &Document, operation: Operation, verdict: &Verdict, names: &[&str]) -> String {
    let (verb, expect) = (operation.verb(), verdict.expect);
    let name = yaml_scalar(&format!("{verb} an empty {}: {expect}", manifest.kind()));
    let kind = yaml_scalar(manifest.kind());
    let api_version = yaml_scalar(manifest.value.text_at(&["apiVersion"]));
    let mut lines = vec![
        format!("name: {name}"),
        format!("as: [{}]", names.join(", ")),
        format!("operation: {verb}"),
        format!("object: {{apiVersion: {api_version}, kind: {kind}, metadata: {{name: example}}}}"),
        format!("expect: {expect}"),
    ];
    if verdict.has_error {
        lines.push("celError: true".to_owned());
    }
    format!("  - {}\n", lines.join("\n    "))
}
