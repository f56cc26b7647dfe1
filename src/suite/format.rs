//! The suite file, version 1. Users store these: add to it, and change nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{
    self, Code, Document, Json, JsonExt, JsonMap, KeyPath, Problem, Problems, Result, Search,
};
use crate::enforcement::values::Layers;
use crate::inputs::{Documents, Sources};
use crate::server::{KubeVersion, Operation};

pub(super) const VERSION_KEY: &str = "suiteVersion";
pub(super) const VERSION: i64 = 1;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Suite {
    #[serde(rename = "suiteVersion")]
    _version: i64,
    pub(super) name: Option<String>,
    values: Option<OneOrMany<PathOrInline>>,
    select: Option<String>,
    crds: Option<OneOrMany<PathOrInline>>,
    policies: Option<OneOrMany<PathOrInline>>,
    state: Option<OneOrMany<PathOrInline>>,
    namespace: Option<String>,
    release_name: Option<String>,
    kube_version: Option<String>,
    #[serde(default)]
    pub(super) rbac: bool,
    #[serde(default)]
    pub(super) requesters: BTreeMap<String, Requester>,
    #[serde(default)]
    pub(super) cases: Vec<Case>,
    pub(super) expect_invalid: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: String,
    #[serde(rename = "as")]
    pub(super) requesters: OneOrMany<NameOrRequester>,
    pub(super) operation: Option<Verb>,
    #[serde(default)]
    pub(super) subresource: String,
    pub(super) object: Option<PathOrInline>,
    pub(super) old_object: Option<PathOrInline>,
    pub(super) patch: Option<Patch>,
    pub(super) rbac: Option<bool>,
    pub(super) expect: Expect,
    pub(super) policy: Option<String>,
    pub(super) message: Option<String>,
    #[serde(default)]
    pub(super) cel_error: bool,
    #[serde(default)]
    pub(super) audit_annotations: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Requester {
    pub(super) user: Option<String>,
    /// `namespace/name`.
    pub(super) service_account: Option<String>,
    #[serde(default)]
    pub(super) groups: Vec<String>,
    #[serde(default)]
    pub(super) extra: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Expect {
    Admitted,
    Denied,
    Warned,
    Audited,
    RefusedByRbac,
    Unmatched,
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verb {
    Create,
    Update,
    Delete,
}

impl From<Verb> for Operation {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Create => Self::Create,
            Verb::Update => Self::Update,
            Verb::Delete => Self::Delete,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    /// Each entry, with its own path.
    pub(super) fn entries(&self, path: &KeyPath) -> Vec<(KeyPath, &T)> {
        match self {
            Self::One(only) => vec![(path.clone(), only)],
            Self::Many(all) => all
                .iter()
                .enumerate()
                .map(|(index, one)| (path.index(index), one))
                .collect(),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum PathOrInline {
    Path(String),
    Inline(JsonMap),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum NameOrRequester {
    Name(String),
    Inline(Requester),
}

/// A JSON merge patch, or the operations of a JSON patch.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Patch {
    Merge(JsonMap),
    Operations(Vec<Json>),
}

impl Suite {
    pub(super) fn read(document: &Document) -> Result<Self> {
        check_version(document)?;
        let suite: Self = document::schema::read(document)?;
        match &suite.expect_invalid {
            None if suite.cases.is_empty() => {
                let error = invalid(document, ["cases"], "the suite has no case");
                Err(error.help("add `cases`, or `expectInvalid`").into())
            }
            Some(text) if text.trim().is_empty() || !suite.cases.is_empty() => {
                let message = "`expectInvalid` takes part of the expected message, and no cases";
                let error = invalid(document, ["expectInvalid"], message);
                Err(error
                    .help("put the cases in a suite of their own, after `---`")
                    .into())
            }
            _ => Ok(suite),
        }
    }

    pub(super) fn sources(&self, document: &Document, search: &Search) -> Result<Sources> {
        let mut errors = Problems::default();
        let [values, crds, policies, state] = [
            ("values", &self.values),
            ("crds", &self.crds),
            ("policies", &self.policies),
            ("state", &self.state),
        ]
        .map(|(key, given)| gather(document, key, given.as_ref(), &mut errors));
        if errors.is_empty() && !values.is_given() && !policies.is_given() {
            let error = invalid(document, [VERSION_KEY], "the suite names no policy");
            errors.push(error.help("give it `values` or `policies`"));
        }
        let version = errors.keep(self.version(document)).unwrap_or_default();
        errors.or(Sources {
            values: Layers {
                files: values.paths,
                inline: values.inline.unwrap_or_default(),
                select: self.select.clone(),
                search: search.clone(),
                ..Layers::default()
            },
            release_name: self.release_name.clone(),
            namespace: self.namespace.clone(),
            crds,
            policies,
            state,
            version,
            search: search.clone(),
            ..Sources::default()
        })
    }

    fn version(&self, document: &Document) -> Result<KubeVersion, Problem> {
        let Some(text) = &self.kube_version else {
            return Ok(KubeVersion::default());
        };
        text.parse().map_err(|why: String| {
            invalid(document, ["kubeVersion"], "`kubeVersion` is invalid").help(why)
        })
    }
}

pub(super) fn invalid(
    suite: &Document,
    at: impl Into<KeyPath>,
    message: impl Into<String>,
) -> Problem {
    suite.error(Code::InvalidSuite, at.into(), message.into())
}

fn check_version(document: &Document) -> Result<(), Problem> {
    match document.value.at(&[VERSION_KEY]).as_i64() {
        Some(VERSION) => Ok(()),
        Some(other) => {
            let message = format!("this dcs-gitops reads suites of version {VERSION}, not {other}");
            Err(invalid(document, [VERSION_KEY], message).help("upgrade dcs-gitops"))
        }
        None => {
            let error = invalid(
                document,
                [VERSION_KEY],
                "this is not a suite, or it lacks its version",
            );
            Err(error.help(format!("start it with `{VERSION_KEY}: {VERSION}`")))
        }
    }
}

/// The files and the documents written in place, under one key of the suite.
fn gather(
    suite: &Document,
    key: &str,
    given: Option<&OneOrMany<PathOrInline>>,
    errors: &mut Problems,
) -> Documents {
    let mut documents = Documents::default();
    let entries = given.map(|given| given.entries(&[key].into()));
    for (path, entry) in entries.unwrap_or_default() {
        let PathOrInline::Path(name) = entry else {
            documents
                .inline
                .get_or_insert_default()
                .extend(suite.part(&path));
            continue;
        };
        documents
            .paths
            .extend(errors.keep(existing(suite, &path, name)));
        // Inline values are laid last, whatever their place in the list.
        if key == "values" && documents.inline.is_some() {
            let error = invalid(suite, &path, "a values file follows inline values");
            errors.push(error.help("list the files first"));
        }
    }
    documents
}

/// A path in a suite is relative to the suite's file.
pub(super) fn existing(suite: &Document, at: &KeyPath, name: &str) -> Result<PathBuf, Problem> {
    let folder = Path::new(suite.origin.file()).parent();
    let path = folder.unwrap_or(Path::new("")).join(name);
    if path.exists() {
        return Ok(path);
    }
    let error = suite.error(
        Code::UnreadableFile,
        at,
        format!("there is no `{}`", path.display()),
    );
    Err(error.help("a path is relative to the suite's own folder"))
}
