//! From a case to its requests.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;

use super::format::{
    Case, NameOrRequester, Patch, PathOrInline, Requester, Suite, Verb, existing, invalid,
};
use crate::document::{
    Document, Json, KeyPath, Origin, Problem, Problems, Result, Search, did_you_mean,
};
use crate::server::admit::{Policies, Policy, Role};
use crate::server::{Client, Draft, Operation, PatchType, Sending, ServiceAccount, User};

/// One write, which each of a case's requesters sends.
pub(super) struct Writes {
    manifest: Document,
    old: Option<Document>,
    operation: Operation,
    subresource: String,
    sending: Sending,
    /// Each with the name under which it is reported.
    pub(super) senders: Vec<(String, User)>,
}

impl Writes {
    pub(super) fn draft<'w>(&'w self, case: &'w Case, user: &'w User) -> Draft<'w> {
        Draft {
            manifest: &self.manifest,
            old: self.old.as_ref(),
            operation: self.operation,
            subresource: &self.subresource,
            user,
            client: Client {
                sending: self.sending,
                field_manager: case.field_manager.as_deref(),
                validation: case.validate,
            },
        }
    }
}

pub(super) struct Reader<'s> {
    suite: &'s Suite,
    document: &'s Document,
    policies: &'s Policies,
    files: HashMap<String, Document>,
}

impl<'s> Reader<'s> {
    pub(super) fn new(suite: &'s Suite, document: &'s Document, policies: &'s Policies) -> Self {
        Self {
            suite,
            document,
            policies,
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
        warnings: &mut Problems,
    ) -> Result<Writes> {
        let (manifest, old) = self.objects(case, path, warnings)?;
        self.check_policy(case, path)?;
        self.check_annotations(case, path)?;
        let operation = match case.operation {
            Some(Verb::Delete) => Operation::Delete,
            Some(Verb::Connect) => Operation::Connect,
            Some(Verb::Update) => Operation::Update,
            None | Some(Verb::Apply) if old.is_some() => Operation::Update,
            None | Some(Verb::Apply | Verb::Create) => Operation::Create,
        };
        Ok(Writes {
            manifest,
            old,
            operation,
            subresource: case.subresource.clone(),
            sending: self.sending(case, path)?,
            senders: self.senders(case, &path.key("as"))?,
        })
    }

    /// In version 1 a patch only spares writing the new object out, and that object is sent.
    fn sending(&self, case: &Case, path: &KeyPath) -> Result<Sending, Problem> {
        let is_apply = case.operation == Some(Verb::Apply);
        let is_update = matches!(case.operation, None | Some(Verb::Update));
        for (key, is_stray, help) in [
            (
                "forceConflicts",
                case.force_conflicts && !is_apply,
                "add `operation: apply`",
            ),
            (
                "patchType",
                case.patch_type.is_some() && case.patch.is_none(),
                "add `patch`",
            ),
            (
                "patch",
                case.patch.is_some() && !is_update && !self.suite.is_version_1(),
                "remove `operation`",
            ),
        ] {
            if is_stray {
                return Err(invalid(
                    self.document,
                    path.key(key),
                    format!("`{key}` does nothing here"),
                )
                .help(help));
            }
        }
        Ok(match &case.patch {
            _ if is_apply => Sending::Apply {
                is_forced: case.force_conflicts,
            },
            _ if self.suite.is_version_1() => Sending::Object,
            None => Sending::Object,
            Some(Patch::Merge(_)) => Sending::Patch(case.patch_type.unwrap_or(PatchType::Merge)),
            Some(Patch::Operations(_)) => {
                Sending::Patch(case.patch_type.unwrap_or(PatchType::Json))
            }
        })
    }

    fn check_policy(&self, case: &Case, path: &KeyPath) -> Result<(), Problem> {
        let Some(unknown) = case
            .policy
            .as_ref()
            .filter(|name| self.policies.named(name).is_none())
        else {
            return Ok(());
        };
        let names: Vec<_> = self
            .policies
            .all()
            .map(|policy| policy.name.as_str())
            .collect();
        let error = invalid(
            self.document,
            path.key("policy"),
            format!("there is no policy `{unknown}`"),
        );
        Err(error.help(did_you_mean(unknown, &names)))
    }

    /// A misspelt key is always absent, so expecting that would prove nothing.
    fn check_annotations(&self, case: &Case, path: &KeyPath) -> Result<(), Problem> {
        for key in case.audit_annotations.keys() {
            let known: BTreeSet<_> = self.policies.iter().flat_map(annotation_keys).collect();
            if !known.contains(key) {
                let at = path.key("auditAnnotations").key(key);
                let error = invalid(
                    self.document,
                    at,
                    format!("no policy has the annotation `{key}`"),
                );
                let known: Vec<_> = known.iter().map(String::as_str).collect();
                return Err(error.help(did_you_mean(key, &known)));
            }
        }
        Ok(())
    }

    /// The manifest, and the stored object if there is one.
    fn objects(
        &mut self,
        case: &Case,
        path: &KeyPath,
        warnings: &mut Problems,
    ) -> Result<(Document, Option<Document>)> {
        let object = self.object(case.object.as_ref(), &path.key("object"), warnings)?;
        let old = self.object(case.old_object.as_ref(), &path.key("oldObject"), warnings)?;
        match (object, old, &case.patch) {
            (Some(object), old, None) => Ok((object, old)),
            (None, Some(old), None) => Ok((old.clone(), Some(old))),
            (None, Some(old), Some(patch)) | (Some(old), None, Some(patch)) => {
                Ok((self.patched(&old, patch, &path.key("patch"))?, Some(old)))
            }
            (None, None, _) => {
                let error = invalid(self.document, path, "the case has no object");
                Err(error.help("give it `object` or `oldObject`").into())
            }
            (Some(_), Some(_), Some(_)) => {
                let error = invalid(
                    self.document,
                    path.key("patch"),
                    "the new object is given twice",
                );
                Err(error.help("keep `object` or `patch`").into())
            }
        }
    }

    fn object(
        &mut self,
        given: Option<&PathOrInline>,
        path: &KeyPath,
        warnings: &mut Problems,
    ) -> Result<Option<Document>> {
        Ok(match given {
            None => None,
            Some(PathOrInline::Path(name)) => Some(self.file(name, path, warnings)?),
            Some(PathOrInline::Inline(map)) => Some(Document {
                value: map.clone().into(),
                origin: self.origin().under(path),
            }),
        })
    }

    fn file(&mut self, name: &str, path: &KeyPath, warnings: &mut Problems) -> Result<Document> {
        if let Some(known) = self.files.get(name) {
            return Ok(known.clone());
        }
        // The case names this one file, so `--exclude` has no say.
        let found =
            Search::default().read_all(&[existing(self.document, path, name)?], warnings)?;
        let [only] = found.as_slice() else {
            let error = invalid(
                self.document,
                path,
                format!("`{name}` holds {} objects", found.len()),
            );
            return Err(error.help("a case takes a file with exactly one").into());
        };
        self.files.insert(name.to_owned(), only.clone());
        Ok(only.clone())
    }

    fn patched(&self, old: &Document, patch: &Patch, path: &KeyPath) -> Result<Document, Problem> {
        if let Some(written) = self
            .document
            .part(path)
            .filter(|_| !self.suite.is_version_1())
        {
            return Ok(written);
        }
        let mut value = old.value.clone();
        if let Err(why) = apply(patch, &mut value) {
            let error = invalid(
                self.document,
                path,
                format!("the patch does not apply: {why}"),
            );
            return Err(error.help("a list is a JSON patch; a map is a merge patch"));
        }
        Ok(Document {
            value,
            origin: self.origin().under(path),
        })
    }

    fn senders(&self, case: &Case, path: &KeyPath) -> Result<Vec<(String, User)>, Problem> {
        let requesters = case.requesters.entries(path);
        if requesters.is_empty() {
            return Err(
                invalid(self.document, path, "the case has no requester").help("name at least one")
            );
        }
        let mut senders = Vec::new();
        for (path, requester) in &requesters {
            let user = self.user(requester, path)?;
            let name = match requester {
                _ if requesters.len() == 1 => case.name.clone(),
                NameOrRequester::Name(label) => format!("{} (as {label})", case.name),
                NameOrRequester::Inline(_) => format!("{} (as {})", case.name, user.username),
            };
            senders.push((name, user));
        }
        Ok(senders)
    }

    fn user(&self, requester: &NameOrRequester, path: &KeyPath) -> Result<User, Problem> {
        let name = match requester {
            NameOrRequester::Inline(requester) => return self.described_user(requester, path),
            NameOrRequester::Name(name) => name,
        };
        let declared = &self.suite.requesters;
        if let Some(requester) = declared.get(name) {
            return self.described_user(requester, &["requesters", name].into());
        }
        if !name.is_empty() && (declared.is_empty() || name.contains([':', '@'])) {
            return Ok(User::in_no_group(name));
        }
        // A misspelt name would be a stranger, and pass any case that expects a denial.
        let known: Vec<_> = declared.keys().map(String::as_str).collect();
        let error = invalid(
            self.document,
            path,
            format!("`{name}` is not among the suite's `requesters`"),
        );
        Err(error.help(did_you_mean(name, &known)))
    }

    fn described_user(&self, requester: &Requester, path: &KeyPath) -> Result<User, Problem> {
        let Some(name) = username(requester) else {
            let error = invalid(self.document, path, "the requester has no one name");
            return Err(error.help("give either `user: NAME` or `serviceAccount: NAMESPACE/NAME`"));
        };
        let mut user = User::impersonated(&name, &requester.groups);
        for (key, values) in &requester.extra {
            for value in values {
                user.add_extra(key, value);
            }
        }
        Ok(user)
    }
}

/// Each alone, and after the policy's name as the audit log has it.
fn annotation_keys(policy: &Policy) -> Vec<String> {
    let annotations = policy
        .expressions()
        .filter(|one| one.role == Role::Annotation);
    annotations
        .flat_map(|one| [one.name.clone(), format!("{}/{}", policy.name, one.name)])
        .collect()
}

fn apply(patch: &Patch, value: &mut Json) -> Result<(), Box<dyn Error>> {
    match patch {
        Patch::Merge(map) => json_patch::merge(value, &map.clone().into()),
        Patch::Operations(operations) => {
            let operations: json_patch::Patch = serde_json::from_value(operations.clone().into())?;
            json_patch::patch(value, &operations)?;
        }
    }
    Ok(())
}

fn username(requester: &Requester) -> Option<String> {
    match (&requester.user, &requester.service_account) {
        (Some(name), None) if !name.is_empty() => Some(name.clone()),
        (None, Some(account)) => {
            let (namespace, name) = account.split_once('/')?;
            let username = ServiceAccount::new(namespace, name).username();
            ServiceAccount::from_username(&username).map(|_| username)
        }
        _ => None,
    }
}
