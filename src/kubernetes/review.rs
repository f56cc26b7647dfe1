//! Reads the request of an AdmissionReview, which is taken as the server would send it: nothing is prepared.

use serde::de::DeserializeOwned;

use super::{GroupVersionKind, GroupVersionResource, Operation, Request, User};
use crate::document::{Document, Json, JsonExt, Problem, Result};

impl Request {
    /// Takes the request out of `review`. `resource_of` is asked only when the review names no resource.
    pub(crate) fn from_review(
        review: &mut Document,
        resource_of: impl FnOnce(&GroupVersionKind) -> Result<GroupVersionResource, Problem>,
    ) -> Result<Self, Problem> {
        let mut fields = Fields(review);
        let operation: Operation = fields.required("operation", "write CREATE, UPDATE, DELETE or CONNECT")?;
        let user: User = fields.required("userInfo", "give `userInfo.username` and `userInfo.groups`")?;
        if user.username.is_empty() {
            return Err(fields.missing("userInfo", "give `userInfo.username`: a policy often depends on it"));
        }
        let object = fields.body("object", operation != Operation::Delete, operation)?;
        let old_object =
            fields.body("oldObject", matches!(operation, Operation::Update | Operation::Delete), operation)?;
        let subject = if object.is_null() { &old_object } else { &object };
        let kind = fields.optional("kind")?;
        let kind =
            kind.unwrap_or_else(|| GroupVersionKind::new(subject.text_at(&["apiVersion"]), subject.text_at(&["kind"])));
        let resource = match fields.optional("resource")? {
            Some(resource) => resource,
            None => resource_of(&kind).map_err(|problem| problem.at(fields.0.origin.value(&["request"].into())))?,
        };
        let from_metadata = |key| subject.text_at(&["metadata", key]).to_owned();
        Ok(Self {
            uid: fields.optional("uid")?.unwrap_or_default(),
            subresource: fields.optional("subResource")?.unwrap_or_default(),
            // The delete of a collection has no name.
            name: fields.optional("name")?.unwrap_or_else(|| object.text_at(&["metadata", "name"]).to_owned()),
            namespace: fields.optional("namespace")?.unwrap_or_else(|| from_metadata("namespace")),
            dry_run: fields.optional("dryRun")?.unwrap_or_default(),
            options: fields.take("options"),
            object: object.into(),
            old_object: old_object.into(),
            namespace_object: None,
            kind,
            resource,
            operation,
            user,
        })
    }
}

struct Fields<'d>(&'d mut Document);

impl Fields<'_> {
    fn take(&mut self, key: &str) -> Json {
        self.0.value.get_mut("request").and_then(|request| request.get_mut(key)).map(Json::take).unwrap_or_default()
    }

    fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Problem> {
        serde_json::from_value(self.take(key)).map_err(|error| {
            let problem = self.0.error(["request", key], format!("`request.{key}` is invalid: {error}"));
            problem.help("write it as in an admission.k8s.io/v1 AdmissionRequest")
        })
    }

    fn required<T: DeserializeOwned>(&mut self, key: &str, help: &str) -> Result<T, Problem> {
        self.optional(key)?.ok_or_else(|| self.missing(key, help))
    }

    fn missing(&self, key: &str, help: &str) -> Problem {
        self.0.error(["request", key], format!("the AdmissionReview lacks `request.{key}`, or part of it")).help(help)
    }

    /// An object that the operation does not have is dropped, since the server would pass null.
    fn body(&mut self, key: &str, needed: bool, operation: Operation) -> Result<Json, Problem> {
        match self.take(key) {
            _ if !needed => Ok(Json::Null),
            object @ Json::Object(_) => Ok(object),
            _ => Err(self.missing(key, &format!("on {} the server always gives the policy `{key}`", operation.name()))),
        }
    }
}
