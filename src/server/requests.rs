//! Makes a request of each document that `eval` is given, be it an AdmissionReview or a plain manifest.

use std::collections::HashMap;

use super::decision::Answer;
use super::request::{Operation, Request};
use super::review::Review;
use super::stages::{Asking, Client, Draft, FieldValidation, Sending, Server, route};
use super::user::{ServiceAccount, User};
use crate::document::{
    Code, Deferrable, Document, JsonExt, KeyPath, Origin, Problem, Problems, Result,
    is_within_slips,
};

/// What a plain manifest does not say of its request.
#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) user: Option<User>,
    pub(crate) operation: Option<Operation>,
    pub(crate) subresource: String,
    pub(crate) stored: Option<Stored>,
    pub(crate) sending: Sending,
    pub(crate) field_manager: Option<String>,
    pub(crate) validation: Option<FieldValidation>,
}

/// The objects of `--old`, by name.
pub(crate) struct Stored(HashMap<String, Vec<Document>>);

impl Requests {
    pub(crate) fn answer<'s>(
        &self,
        document: &Document,
        server: &'s Server,
        asking: Asking,
        warnings: &mut Problems,
    ) -> Result<Answer<'s>, Problem> {
        if document.kind() == Review::KIND {
            let request =
                self.of_review(Review::read(document)?, &document.origin, server, warnings)?;
            return Ok(server.review(request, asking));
        }
        if is_within_slips(document.kind(), Review::KIND, 2) {
            let message = format!("there is no kind `{}`", document.kind());
            let error = document.error(Code::UnknownKind, ["kind"], message);
            return Err(error.help(format!("did you mean `{}`?", Review::KIND)));
        }
        if !matches!(self.sending, Sending::Patch(_)) {
            route::kind_of(document)?;
        }
        let Some(user) = &self.user else {
            let error = document.error(
                Code::InvalidRequest,
                KeyPath::ROOT,
                "this is not an AdmissionReview, so it names no requester",
            );
            return Err(error.help("say who sends it, with `--as USER`"));
        };
        let old = self.old(document)?;
        if old.is_none() && self.stored.is_some() {
            let note = Problem::note(
                Code::SkippedInput,
                "what `--old` does not hold is applied as a new object",
            );
            warnings.push_once(note.help("if it exists, check its name and namespace in both"));
        }
        let operation = self.operation.unwrap_or(if old.is_some() {
            Operation::Update
        } else {
            Operation::Create
        });
        server.write(
            Draft {
                manifest: document,
                old,
                operation,
                subresource: &self.subresource,
                user,
                client: Client {
                    sending: self.sending,
                    field_manager: self.field_manager.as_deref(),
                    validation: self.validation,
                },
            },
            asking,
            warnings,
        )
    }

    pub(crate) fn of_review(
        &self,
        review: Review<impl Deferrable>,
        origin: &Origin,
        server: &Server,
        warnings: &mut Problems,
    ) -> Result<Request, Problem> {
        let request = review.into_request(origin, |kind| {
            route::resolve(kind, &server.cluster.kinds, &server.policies)
        })?;
        warnings.extend(self.review_warning(&request));
        Ok(request)
    }

    fn review_warning(&self, request: &Request) -> Option<Problem> {
        if self.user.is_some()
            || self.operation.is_some()
            || self.stored.is_some()
            || !self.subresource.is_empty()
            || self.sending != Sending::Object
            || self.field_manager.is_some()
        {
            let message = "an AdmissionReview is taken as it is: `--as`, `--old` and the other flags of a request do not apply to it";
            return Some(Problem::warning(Code::UnusedInput, message));
        }
        (request.user.groups.is_empty()
            && ServiceAccount::from_username(&request.user.username).is_some())
        .then(|| {
            Problem::warning(
                Code::UnusualRequester,
                "an AdmissionReview gives a service account no groups, which the server never does",
            )
            .help("add `system:serviceaccounts:NAMESPACE` to `userInfo.groups`")
        })
    }

    /// An apply creates what is not stored.
    fn old(&self, manifest: &Document) -> Result<Option<&Document>, Problem> {
        let Some(stored) = &self.stored else {
            return Ok(None);
        };
        let is_apply = matches!(self.sending, Sending::Apply { .. });
        let is_about_another =
            matches!(self.sending, Sending::Patch(_)) || self.operation == Some(Operation::Connect);
        let found = match stored.named(manifest.name()) {
            _ if is_about_another && manifest.name().is_empty() => stored.only(),
            [only] if !is_apply => Some(only),
            several => several.iter().find(|old| self.is_twin(old, manifest)),
        };
        if found.is_some() || is_apply {
            return Ok(found);
        }
        let (message, help) = match manifest.name() {
            "" if is_about_another => (
                "`--old` does not hold exactly one object".to_owned(),
                "give one, or name it in `metadata.name`",
            ),
            name => (
                format!("`--old` holds no stored object for `{name}`"),
                "an update keeps its name, namespace and kind; evaluate a new object without `--old`",
            ),
        };
        Err(manifest
            .error(Code::InvalidRequest, ["metadata", "name"], message)
            .help(help))
    }

    fn is_twin(&self, old: &Document, manifest: &Document) -> bool {
        let [stored, sent] =
            [old, manifest].map(|one| one.value.at(&["metadata", "namespace"]).as_str());
        // A stored object with none is cluster-scoped, and then the manifest's is ignored.
        let is_beside = stored.is_none() && self.sending != Sending::Object
            || stored.unwrap_or("default") == sent.unwrap_or("default");
        is_beside
            && (old.kind() == manifest.kind()
                || manifest.kind().is_empty()
                || !self.subresource.is_empty())
    }
}

impl FromIterator<Document> for Stored {
    fn from_iter<I: IntoIterator<Item = Document>>(documents: I) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for document in documents {
            by_name
                .entry(document.name().to_owned())
                .or_default()
                .push(document);
        }
        Self(by_name)
    }
}

impl Stored {
    fn named(&self, name: &str) -> &[Document] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn only(&self) -> Option<&Document> {
        let mut all = self.0.values().flatten();
        all.next().filter(|_| all.next().is_none())
    }
}
