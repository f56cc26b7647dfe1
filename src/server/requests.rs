//! Makes a request of each document that `eval` is given, be it an AdmissionReview or a plain manifest.

use std::collections::HashMap;

use super::decision::Answer;
use super::request::{Operation, Request};
use super::review::Review;
use super::stages::{Asking, Draft, Server, route};
use super::user::{ServiceAccount, User};
use crate::document::{Code, Document, JsonExt, KeyPath, Origin, Problem, Problems, Result};

/// What a plain manifest does not say of its request.
pub(crate) struct Requests {
    user: Option<User>,
    operation: Option<Operation>,
    subresource: String,
    /// By name; `None` when none were given.
    stored: Option<HashMap<String, Vec<Document>>>,
}

impl Requests {
    pub(crate) fn new(
        user: Option<User>,
        operation: Option<Operation>,
        subresource: String,
        stored: Option<Vec<Document>>,
    ) -> Self {
        let by_name = |documents: Vec<Document>| {
            let mut index = HashMap::<_, Vec<_>>::new();
            documents.into_iter().for_each(|document| {
                index
                    .entry(document.name().to_owned())
                    .or_default()
                    .push(document)
            });
            index
        };
        Self {
            user,
            operation,
            subresource,
            stored: stored.map(by_name),
        }
    }

    pub(crate) fn answer<'s>(
        &self,
        document: &Document,
        server: &'s Server,
        asking: Asking,
        warnings: &mut Problems,
    ) -> Result<Answer<'s>, Problem> {
        if document.kind() == Review::KIND {
            return self.answer_review(
                Review::read(document)?,
                &document.origin,
                server,
                asking,
                warnings,
            );
        }
        route::kind_of(document)?;
        let Some(user) = &self.user else {
            let error = document.error(
                Code::InvalidRequest,
                KeyPath::ROOT,
                "this is not an AdmissionReview, so it names no requester",
            );
            return Err(error.help("say who sends it, with `--as USER`"));
        };
        let old = self
            .stored
            .as_ref()
            .map(|stored| self.stored_twin(stored, document))
            .transpose()?;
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
            },
            asking,
            warnings,
        )
    }

    pub(crate) fn answer_review<'s>(
        &self,
        review: Review,
        origin: &Origin,
        server: &'s Server,
        asking: Asking,
        warnings: &mut Problems,
    ) -> Result<Answer<'s>, Problem> {
        let request = review.into_request(origin, |kind| {
            route::resolve(kind, &server.cluster.kinds, &server.policies)
        })?;
        warnings.extend(self.review_warning(&request));
        Ok(server.review(request, asking))
    }

    fn review_warning(&self, request: &Request) -> Option<Problem> {
        if self.user.is_some()
            || self.operation.is_some()
            || self.stored.is_some()
            || !self.subresource.is_empty()
        {
            let message = "an AdmissionReview is taken as it is: `--as`, `--operation`, `--old` and `--subresource` do not apply to it";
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

    /// Of the same name. Where several are, of the same namespace and kind.
    fn stored_twin<'s>(
        &self,
        stored: &'s HashMap<String, Vec<Document>>,
        manifest: &Document,
    ) -> Result<&'s Document, Problem> {
        let namespace = |document: &Document| {
            document
                .value
                .at(&["metadata", "namespace"])
                .as_str()
                .unwrap_or("default")
                .to_owned()
        };
        let is_twin = |old: &&Document| {
            namespace(old) == namespace(manifest)
                && (old.kind() == manifest.kind() || !self.subresource.is_empty())
        };
        let found = match stored.get(manifest.name()).map_or(&[][..], Vec::as_slice) {
            [only] => Some(only),
            several => several.iter().find(is_twin),
        };
        found.ok_or_else(|| {
            let error = manifest
                .error(Code::InvalidRequest, ["metadata", "name"], format!("`--old` holds no stored object for `{}`", manifest.name()));
            error.help("an update keeps its name, namespace and kind; evaluate a new object without `--old`")
        })
    }
}
