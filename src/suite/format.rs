//! The suite file, version 1. Users store these: add to it, and change nothing.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{VERSION_KEY, beside, version_of};
use crate::document::{self, Code, Document, Json, JsonMap, KeyPath, Problem, Problems, Result};
use crate::enforcement::Overrides;
use crate::enforcement::values::Layers;
use crate::inputs::{Documents, Sources};
use crate::server::Operation;

pub(super) const VERSION: i64 = 1;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Suite {
    #[serde(rename = "suiteVersion")]
    _version: i64,
    pub(super) name: Option<String>,
    values: Option<OneOrMany<PathOrInline>>,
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
        match version_of(document) {
            Some(VERSION) => {}
            Some(other) => {
                let error = document.error(
                    Code::InvalidSuite,
                    [VERSION_KEY],
                    format!("this dcs-gitops reads suites of version {VERSION}, not {other}"),
                );
                return Err(error.help("upgrade dcs-gitops").into());
            }
            None => {
                let error = document.error(
                    Code::InvalidSuite,
                    [VERSION_KEY],
                    "this is not a suite, or it lacks its version",
                );
                return Err(error
                    .help(format!("start it with `{VERSION_KEY}: {VERSION}`"))
                    .into());
            }
        }
        let suite: Self = document::schema::read(document)?;
        match (&suite.expect_invalid, suite.cases.is_empty()) {
            (None, true) => Err(document
                .error(Code::InvalidSuite, ["cases"], "the suite has no case")
                .help("add `cases`, or `expectInvalid`")
                .into()),
            (Some(text), has_none) if text.trim().is_empty() || !has_none => {
                let error = document.error(
                    Code::InvalidSuite,
                    ["expectInvalid"],
                    "`expectInvalid` takes part of the expected message, and no cases",
                );
                Err(error
                    .help("put the cases in a suite of their own, after `---`")
                    .into())
            }
            _ => Ok(suite),
        }
    }

    pub(super) fn sources(&self, document: &Document) -> Result<Sources> {
        let mut errors = Problems::default();
        let mut gather = |key: &str, given: &Option<OneOrMany<PathOrInline>>| {
            let mut documents = Documents::default();
            for (path, entry) in given.iter().flat_map(|given| given.entries(&[key].into())) {
                match entry {
                    PathOrInline::Path(name) => documents
                        .paths
                        .extend(errors.keep(existing(document, &path, name))),
                    PathOrInline::Inline(_) => documents
                        .inline
                        .get_or_insert_default()
                        .extend(document.part(&path)),
                }
                if key == "values"
                    && documents.inline.is_some()
                    && matches!(entry, PathOrInline::Path(_))
                {
                    errors.push(
                        document
                            .error(
                                Code::InvalidSuite,
                                &path,
                                "a values file follows inline values",
                            )
                            .help("list the files first"),
                    );
                }
            }
            documents
        };
        let (values, crds) = (gather("values", &self.values), gather("crds", &self.crds));
        let (policies, state) = (
            gather("policies", &self.policies),
            gather("state", &self.state),
        );
        if !values.is_given() && !policies.is_given() {
            errors.push(
                document
                    .error(
                        Code::InvalidSuite,
                        [VERSION_KEY],
                        "the suite names no policy",
                    )
                    .help("give it `values` or `policies`"),
            );
        }
        let version = self.kube_version.as_deref().map(str::parse).transpose();
        let version = errors.keep(version.map_err(|why| {
            document
                .error(
                    Code::InvalidSuite,
                    ["kubeVersion"],
                    "`kubeVersion` is invalid",
                )
                .help(why)
        }));
        errors.or(Sources {
            search: Default::default(),
            values: Layers {
                search: Default::default(),
                select: None,
                files: values.paths,
                inline: values.inline.unwrap_or_default(),
                sets: Vec::new(),
            },
            release_name: self.release_name.clone(),
            namespace: self.namespace.clone(),
            version: version.flatten().unwrap_or_default(),
            overrides: Overrides::default(),
            crds,
            policies,
            state,
        })
    }
}

pub(super) fn existing(
    suite: &Document,
    at: &KeyPath,
    name: &str,
) -> Result<std::path::PathBuf, Problem> {
    let path = beside(suite, name);
    if path.exists() {
        return Ok(path);
    }
    Err(suite
        .error(
            Code::UnreadableFile,
            at,
            format!("there is no `{}`", path.display()),
        )
        .help("a path is relative to the suite's own folder"))
}
