//! CEL's `request`, read from the request in place. Empty fields are absent, as Go's encoder leaves
//! them out.
//!
//! Follows `CreateAdmissionRequest` in `k8s.io/apiserver/pkg/admission/plugin/cel/condition.go`.

use super::group_version::{GroupVersionKind, GroupVersionResource};
use super::request::Request;
use super::user::User;
use crate::cel::{Fields, Value};
use crate::document::Json;

/// The request of a policy that matched it as `kind` and `resource`.
#[derive(Debug)]
pub(crate) struct RequestVariable<'r> {
    pub(crate) request: &'r Request,
    pub(crate) kind: &'r GroupVersionKind,
    pub(crate) resource: &'r GroupVersionResource,
}

impl Request {
    /// For a policy that matched it with no conversion.
    pub(crate) fn variable(&self) -> RequestVariable<'_> {
        RequestVariable {
            request: self,
            kind: &self.kind,
            resource: &self.resource,
        }
    }

    /// The `request` of an AdmissionReview.
    pub(crate) fn to_json(&self) -> Json {
        let mut json = Value::of_fields(&self.variable()).to_json();
        json["uid"] = self.uid.as_str().into();
        json["object"] = Json::clone(&self.object.json);
        json["oldObject"] = Json::clone(&self.old_object.json);
        json
    }
}

fn unless_empty(text: &str) -> Option<Value<'_>> {
    (!text.is_empty()).then(|| text.into())
}

impl Fields for RequestVariable<'_> {
    fn names(&self) -> &'static [&'static str] {
        &[
            "dryRun",
            "kind",
            "name",
            "namespace",
            "object",
            "oldObject",
            "operation",
            "options",
            "requestKind",
            "requestResource",
            "requestSubResource",
            "resource",
            "subResource",
            "uid",
            "userInfo",
        ]
    }

    fn get(&self, name: &str) -> Option<Value<'_>> {
        let request = self.request;
        Some(match name {
            "dryRun" => request.dry_run.into(),
            "kind" => Value::of_fields(self.kind),
            "name" => unless_empty(&request.name)?,
            "namespace" => unless_empty(&request.namespace)?,
            // The server leaves these and the uid unset: the objects are variables of their own.
            "object" | "oldObject" => Value::Null,
            "operation" => request.operation.name().into(),
            "options" => (&request.options).into(),
            "requestKind" => Value::of_fields(&request.kind),
            "requestResource" => Value::of_fields(&request.resource),
            "resource" => Value::of_fields(self.resource),
            "subResource" | "requestSubResource" => unless_empty(&request.subresource)?,
            "uid" => "".into(),
            "userInfo" => Value::of_fields(&request.user),
            _ => return None,
        })
    }
}

impl Fields for GroupVersionKind {
    fn names(&self) -> &'static [&'static str] {
        &["group", "kind", "version"]
    }

    fn get(&self, name: &str) -> Option<Value<'_>> {
        match name {
            "group" => Some(self.group.as_str().into()),
            "kind" => Some(self.kind.as_str().into()),
            "version" => Some(self.version.as_str().into()),
            _ => None,
        }
    }
}

impl Fields for GroupVersionResource {
    fn names(&self) -> &'static [&'static str] {
        &["group", "resource", "version"]
    }

    fn get(&self, name: &str) -> Option<Value<'_>> {
        match name {
            "group" => Some(self.group.as_str().into()),
            "resource" => Some(self.resource.as_str().into()),
            "version" => Some(self.version.as_str().into()),
            _ => None,
        }
    }
}

impl Fields for User {
    fn names(&self) -> &'static [&'static str] {
        &["extra", "groups", "uid", "username"]
    }

    fn get(&self, name: &str) -> Option<Value<'_>> {
        match name {
            "extra" if !self.extra.is_empty() => {
                let entries = self
                    .extra
                    .iter()
                    .map(|(key, all)| (&**key, all.as_slice().into()));
                Some(Value::of_entries(entries))
            }
            "groups" if !self.groups.is_empty() => Some(self.groups.as_slice().into()),
            "uid" => unless_empty(&self.uid),
            "username" => unless_empty(&self.username),
            _ => None,
        }
    }
}
