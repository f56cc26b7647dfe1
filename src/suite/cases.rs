//! From a case to its requests.

use std::collections::{BTreeSet, HashMap};

use super::format::{Case, NameOrRequester, Patch, PathOrInline, Requester, Suite, existing};
use crate::document::{
    self, Code, Document, Json, KeyPath, Origin, Problem, Problems, Result, did_you_mean,
};
use crate::inputs::Inputs;
use crate::server::admit::{Policy, Role};
use crate::server::{Draft, Operation, ServiceAccount, User};

/// One write, which each of a case's requesters sends.
pub(super) struct Writes {
    manifest: Document,
    old: Option<Document>,
    operation: Operation,
    subresource: String,
    senders: Vec<(String, User)>,
}

impl Writes {
    /// Each with the name under which it is reported.
    pub(super) fn drafts(&self) -> impl Iterator<Item = (&str, Draft<'_>)> {
        let (manifest, old, operation, subresource) = (
            &self.manifest,
            self.old.as_ref(),
            self.operation,
            &self.subresource,
        );
        self.senders.iter().map(move |(name, user)| {
            (
                name.as_str(),
                Draft {
                    manifest,
                    old,
                    operation,
                    subresource,
                    user,
                },
            )
        })
    }
}

pub(super) struct Reader<'s> {
    suite: &'s Suite,
    document: &'s Document,
    files: HashMap<String, Document>,
}

impl<'s> Reader<'s> {
    pub(super) fn new(suite: &'s Suite, document: &'s Document) -> Self {
        Self {
            suite,
            document,
            files: HashMap::new(),
        }
    }

    pub(super) fn origin(&self) -> &'s Origin {
        &self.document.origin
    }

    pub(super) fn writes(
        &mut self,
        case: &Case,
        path: &KeyPath,
        inputs: &Inputs,
        warnings: &mut Problems,
    ) -> Result<Writes> {
        let (manifest, old) = self.objects(case, path, warnings)?;
        let operation = case.operation.map_or(
            if old.is_some() {
                Operation::Update
            } else {
                Operation::Create
            },
            Into::into,
        );
        let names: Vec<_> = inputs
            .server
            .policies
            .iter()
            .map(|policy| policy.name.as_str())
            .collect();
        if let Some(unknown) = case
            .policy
            .as_deref()
            .filter(|policy| !names.contains(policy))
        {
            let error = self.document.error(
                Code::InvalidSuite,
                path.key("policy"),
                format!("there is no policy `{unknown}`"),
            );
            return Err(error.help(did_you_mean(unknown, &names)).into());
        }
        self.check_annotations(case, path, inputs)?;
        let requesters = case.requesters.entries(&path.key("as"));
        if requesters.is_empty() {
            return Err(self
                .document
                .error(
                    Code::InvalidSuite,
                    path.key("as"),
                    "the case has no requester",
                )
                .help("name at least one")
                .into());
        }
        let is_one = requesters.len() == 1;
        let mut senders = Vec::new();
        for (path, requester) in requesters {
            let user = self.user(requester, &path)?;
            let label = if let NameOrRequester::Name(name) = requester {
                name
            } else {
                &user.username
            };
            let name = if is_one {
                case.name.clone()
            } else {
                format!("{} (as {label})", case.name)
            };
            senders.push((name, user));
        }
        Ok(Writes {
            manifest,
            old,
            operation,
            subresource: case.subresource.clone(),
            senders,
        })
    }

    /// A misspelt key is always absent, so expecting that would prove nothing.
    fn check_annotations(
        &self,
        case: &Case,
        path: &KeyPath,
        inputs: &Inputs,
    ) -> Result<(), Problem> {
        let declared = || {
            inputs
                .server
                .policies
                .iter()
                .flat_map(Policy::expressions)
                .filter(|one| one.role == Role::Annotation)
        };
        let is_declared =
            |key: &str| declared().any(|one| key.rsplit('/').next() == Some(&one.name));
        let Some(key) = case.audit_annotations.keys().find(|key| !is_declared(key)) else {
            return Ok(());
        };
        let known: BTreeSet<_> = declared().map(|one| one.name.as_str()).collect();
        let error = self.document.error(
            Code::InvalidSuite,
            path.key("auditAnnotations").key(key),
            format!("no policy has the annotation `{key}`"),
        );
        Err(error.help(did_you_mean(key, &Vec::from_iter(known))))
    }

    /// The manifest, and the stored object if there is one.
    fn objects(
        &mut self,
        case: &Case,
        path: &KeyPath,
        warnings: &mut Problems,
    ) -> Result<(Document, Option<Document>)> {
        let mut read = |key, given: &Option<_>| {
            given
                .as_ref()
                .map(|given| self.object(given, &path.key(key), warnings))
                .transpose()
        };
        match (
            read("object", &case.object)?,
            read("oldObject", &case.old_object)?,
            &case.patch,
        ) {
            (Some(object), old, None) => Ok((object, old)),
            (None, Some(old), None) => Ok((old.clone(), Some(old))),
            (None, Some(old), Some(patch)) | (Some(old), None, Some(patch)) => {
                Ok((self.patched(&old, patch, &path.key("patch"))?, Some(old)))
            }
            (None, None, _) => Err(self
                .document
                .error(Code::InvalidSuite, path, "the case has no object")
                .help("give it `object` or `oldObject`")
                .into()),
            (Some(_), Some(_), Some(_)) => Err(self
                .document
                .error(
                    Code::InvalidSuite,
                    path.key("patch"),
                    "the new object is given twice",
                )
                .help("keep `object` or `patch`")
                .into()),
        }
    }

    fn object(
        &mut self,
        given: &PathOrInline,
        path: &KeyPath,
        warnings: &mut Problems,
    ) -> Result<Document> {
        let name = match given {
            PathOrInline::Inline(map) => {
                return Ok(Document {
                    value: map.clone().into(),
                    origin: self.origin().under(path),
                });
            }
            PathOrInline::Path(name) => name,
        };
        if let Some(known) = self.files.get(name) {
            return Ok(known.clone());
        }
        let found = document::Search::default()
            .read_all(&[existing(self.document, path, name)?], warnings)?;
        let [only] = <[Document; 1]>::try_from(found).map_err(|found| {
            self.document
                .error(
                    Code::InvalidSuite,
                    path,
                    format!("`{name}` holds {} objects", found.len()),
                )
                .help("a case takes a file with exactly one")
        })?;
        Ok(self.files.entry(name.clone()).or_insert(only).clone())
    }

    fn patched(&self, old: &Document, patch: &Patch, path: &KeyPath) -> Result<Document, Problem> {
        let mut value = old.value.clone();
        let failure = |why: String| {
            self.document
                .error(
                    Code::InvalidSuite,
                    path,
                    format!("the patch does not apply: {why}"),
                )
                .help("a list is a JSON patch; a map is a merge patch")
        };
        match patch {
            Patch::Merge(map) => json_patch::merge(&mut value, &map.clone().into()),
            Patch::Operations(operations) => {
                let operations: json_patch::Patch =
                    serde_json::from_value(Json::from(operations.clone()))
                        .map_err(|why| failure(why.to_string()))?;
                json_patch::patch(&mut value, &operations)
                    .map_err(|why| failure(why.to_string()))?;
            }
        }
        Ok(Document {
            value,
            origin: self.origin().under(path),
        })
    }

    fn user(&self, requester: &NameOrRequester, path: &KeyPath) -> Result<User, Problem> {
        let declared = &self.suite.requesters;
        match requester {
            NameOrRequester::Inline(requester) => self.described_user(requester, path),
            NameOrRequester::Name(name) => match declared.get(name) {
                Some(requester) => self.described_user(requester, &["requesters", name].into()),
                None if !name.is_empty() && (declared.is_empty() || name.contains([':', '@'])) => {
                    Ok(User::in_no_group(name))
                }
                // A misspelt name would be a stranger, and pass any case that expects a denial.
                None => Err(self
                    .document
                    .error(
                        Code::InvalidSuite,
                        path,
                        format!("`{name}` is not among the suite's `requesters`"),
                    )
                    .help(did_you_mean(
                        name,
                        &declared.keys().map(String::as_str).collect::<Vec<_>>(),
                    ))),
            },
        }
    }

    fn described_user(&self, requester: &Requester, path: &KeyPath) -> Result<User, Problem> {
        let name = match (
            &requester.user,
            requester
                .service_account
                .as_ref()
                .map(|account| account.split_once('/')),
        ) {
            (Some(name), None) if !name.is_empty() => name.clone(),
            (None, Some(Some((namespace, name)))) => {
                ServiceAccount::new(namespace, name).username()
            }
            _ => {
                let error =
                    self.document
                        .error(Code::InvalidSuite, path, "the requester has no one name");
                return Err(
                    error.help("give either `user: NAME` or `serviceAccount: NAMESPACE/NAME`")
                );
            }
        };
        let mut user = User::impersonated(&name, &requester.groups);
        requester
            .extra
            .iter()
            .for_each(|(key, values)| values.iter().for_each(|value| user.add_extra(key, value)));
        Ok(user)
    }
}
