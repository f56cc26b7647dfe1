//! Reads the request of an AdmissionReview, which is taken as the server would send it: nothing is
//! prepared.

use serde::Deserialize;
use serde_json::json;

use super::group_version::{GroupVersionKind, GroupVersionResource};
use super::request::{Operation, Request};
use super::served::{Definition, Served};
use super::user::User;
use crate::document::{Code, Document, Json, JsonExt, Origin, Problem};

#[derive(Deserialize)]
pub(crate) struct Review {
    #[serde(rename = "kind")]
    _kind: ReviewKind,
    request: Option<Stated>,
}

#[derive(Deserialize)]
enum ReviewKind {
    AdmissionReview,
}

/// All may be absent here, so that what is missing gets a message of its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
struct Stated {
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
    object: Json,
    old_object: Json,
}

impl Review {
    pub(crate) const KIND: &str = "AdmissionReview";

    pub(crate) fn read(document: &Document) -> Result<Self, Problem> {
        Self::deserialize(&document.value).map_err(|error| {
            let mut entries = document
                .value
                .at(&["request"])
                .as_object()
                .into_iter()
                .flatten();
            let problem = match entries
                .find(|(key, value)| Stated::deserialize(json!({*key: value})).is_err())
            {
                Some((key, _)) => document.error(
                    Code::InvalidRequest,
                    ["request", key],
                    format!("`request.{key}` is invalid: {error}"),
                ),
                None => document.error(
                    Code::InvalidRequest,
                    ["request"],
                    format!("`request` is invalid: {error}"),
                ),
            };
            problem.help("write it as in an admission.k8s.io/v1 AdmissionRequest")
        })
    }

    /// `resource_of` is asked only when the review names no resource.
    pub(super) fn into_request(
        self,
        origin: &Origin,
        resource_of: impl FnOnce(&GroupVersionKind) -> Result<Served, Problem>,
    ) -> Result<Request, Problem> {
        let stated = self.request.unwrap_or_default();
        let missing = |key: &str, help: &str| {
            let error = Problem::error(
                Code::InvalidRequest,
                format!("the AdmissionReview lacks `request.{key}`, or part of it"),
            );
            error.at(origin.value(&["request", key].into())).help(help)
        };
        let operation = stated
            .operation
            .ok_or_else(|| missing("operation", "write CREATE, UPDATE, DELETE or CONNECT"))?;
        let user = stated.user_info.filter(|user| !user.username.is_empty());
        let user = user
            .ok_or_else(|| missing("userInfo", "give `userInfo.username` and `userInfo.groups`"))?;
        // An object that the operation does not have is dropped, since the server would pass null.
        let body = |key, given: Json, is_needed: bool| match given {
            _ if !is_needed => Ok(Json::Null),
            Json::Object(_) => Ok(given),
            _ => Err(missing(
                key,
                &format!(
                    "on {} the server always gives the policy `{key}`",
                    operation.name()
                ),
            )),
        };
        let object = body("object", stated.object, operation != Operation::Delete)?;
        let old_object = body(
            "oldObject",
            stated.old_object,
            matches!(operation, Operation::Update | Operation::Delete),
        )?;
        let subject = if object.is_null() {
            &old_object
        } else {
            &object
        };
        let own_kind =
            || GroupVersionKind::new(subject.text_at(&["apiVersion"]), subject.text_at(&["kind"]));
        let kind = stated.kind.unwrap_or_else(own_kind);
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
