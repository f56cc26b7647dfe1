//! Reads the request of an AdmissionReview, which is taken as the server would send it: nothing is
//! prepared.
//!
//! Follows `AdmissionRequest` in `k8s.io/api/admission/v1/types.go`.

use serde::Deserialize;
use serde_json::json;

use super::group_version::{GroupVersionKind, GroupVersionResource};
use super::request::{Operation, Request};
use super::served::{Definition, Served};
use super::user::User;
use crate::document::{
    Code, Deferrable, Deferred, Document, Json, JsonExt, KeyPath, Origin, Problem,
};

/// `O` is what its objects are read as.
#[derive(Deserialize)]
pub(crate) struct Review<O: Default = Json> {
    #[serde(rename = "kind")]
    _kind: ReviewKind,
    request: Option<Stated<O>>,
}

#[derive(Deserialize)]
enum ReviewKind {
    AdmissionReview,
}

/// All may be absent here, so that what is missing gets a message of its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
struct Stated<O: Default> {
    uid: Option<String>,
    kind: Option<GroupVersionKind>,
    resource: Option<GroupVersionResource>,
    sub_resource: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    operation: Option<Operation>,
    user_info: Option<User>,
    dry_run: Option<bool>,
    options: Json,
    object: O,
    old_object: O,
}

impl Review {
    pub(crate) const KIND: &str = "AdmissionReview";

    pub(crate) fn read(document: &Document) -> Result<Self, Problem> {
        Self::deserialize(&document.value).map_err(|error| {
            let mut path = KeyPath::from(["request"]);
            if let Some(key) = unreadable_key(document.value.at(&["request"])) {
                path = path.key(key);
            }
            let message = format!("`{path}` is invalid: {error}");
            document
                .error(Code::InvalidRequest, path, message)
                .help("write it as in an admission.k8s.io/v1 AdmissionRequest")
        })
    }
}

impl<O: Deferrable> Review<O> {
    /// `resource_of` is asked only when the review names no resource.
    pub(super) fn into_request(
        self,
        origin: &Origin,
        resource_of: impl FnOnce(&GroupVersionKind) -> Result<Served, Problem>,
    ) -> Result<Request, Problem> {
        let stated = self.request.unwrap_or_default();
        let Some(operation) = stated.operation else {
            let help = "write CREATE, UPDATE, DELETE or CONNECT";
            return Err(missing(origin, "operation", help));
        };
        let Some(user) = stated.user_info.filter(|user| !user.username.is_empty()) else {
            let help = "give `userInfo.username` and `userInfo.groups`";
            return Err(missing(origin, "userInfo", help));
        };
        // An object that the operation does not have is dropped, since the server would pass null.
        let object = match operation {
            Operation::Delete => Deferred::default(),
            _ => required(stated.object.defer(origin), "object", operation, origin)?,
        };
        let old_object = match operation {
            Operation::Create | Operation::Connect => Deferred::default(),
            _ => required(
                stated.old_object.defer(origin),
                "oldObject",
                operation,
                origin,
            )?,
        };
        let subject = if object.is_object() {
            &object
        } else {
            &old_object
        };
        let kind = stated.kind.unwrap_or_else(|| kind_of(subject));
        let (resource, lacks_plural) = match stated.resource {
            Some(resource) => (resource, false),
            None => {
                let served = resource_of(&kind)
                    .map_err(|problem| problem.at(origin.value(&["request"].into())))?;
                (
                    served.resource,
                    matches!(served.definition, Definition::Unnamed),
                )
            }
        };
        Ok(Request {
            is_from_manifest: false,
            lacks_plural,
            uid: stated.uid.unwrap_or_default(),
            subresource: stated.sub_resource.unwrap_or_default(),
            // The delete of a collection has no name.
            name: stated
                .name
                .unwrap_or_else(|| object.text_at(&["metadata", "name"]).to_owned()),
            namespace: stated
                .namespace
                .unwrap_or_else(|| subject.text_at(&["metadata", "namespace"]).to_owned()),
            dry_run: stated.dry_run.unwrap_or_default(),
            options: stated.options,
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

/// serde's error does not say which key it is about, so each is tried alone.
fn unreadable_key(request: &Json) -> Option<&String> {
    let mut entries = request.as_object()?.iter();
    let (key, _) =
        entries.find(|(key, value)| Stated::<Json>::deserialize(json!({*key: value})).is_err())?;
    Some(key)
}

fn kind_of(object: &Json) -> GroupVersionKind {
    GroupVersionKind::new(object.text_at(&["apiVersion"]), object.text_at(&["kind"]))
}

fn required(
    body: Deferred,
    key: &str,
    operation: Operation,
    origin: &Origin,
) -> Result<Deferred, Problem> {
    if body.is_object() {
        return Ok(body);
    }
    let operation = operation.name();
    let help = format!("on {operation} the server always gives the policy `{key}`");
    Err(missing(origin, key, &help))
}

fn missing(origin: &Origin, key: &str, help: &str) -> Problem {
    let message = format!("the AdmissionReview lacks `request.{key}`, or part of it");
    Problem::error(Code::InvalidRequest, message)
        .at(origin.value(&["request", key].into()))
        .help(help)
}
