//! A write as admission was asked about it, as far as its own event shows.

use std::borrow::Cow;

use serde_json::json;

use super::namespaces;
use super::outline::Outline;
use super::write::{Write, connect_kind};
use crate::document::{Json, JsonExt};
use crate::server::{Cluster, GroupVersionKind, GroupVersionResource, Operation, Request, User};

const NEEDS_BODIES: &str =
    "the log lacks the object; the audit level RequestResponse would settle it";
const NEEDS_EARLIER: &str = "the log lacks the stored object; the audit level RequestResponse, from its last change on, would settle it";
const NEEDS_ROOM: &str = "the event was truncated and lacks the object; a larger limit on an event's size would settle it";
const NEEDS_OPTIONS: &str = "the options of a connection are not read from the log";

/// All that admission is told of a write but its objects and its namespace. Equal ones get the same answer.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question<'w> {
    operation: Operation,
    resource: Cow<'w, GroupVersionResource>,
    subresource: Cow<'w, str>,
    /// For a resource that the cluster does not know.
    kind_in_response: Cow<'w, str>,
    namespace: Cow<'w, str>,
    name: Cow<'w, str>,
    user: Cow<'w, User>,
    is_dry_run: bool,
    field_manager: Cow<'w, str>,
    field_validation: Cow<'w, str>,
    delete_options: Option<Cow<'w, Json>>,
    lack: &'static str,
}

fn owned<T: ToOwned + ?Sized>(borrowed: Cow<'_, T>) -> Cow<'static, T> {
    Cow::Owned(borrowed.into_owned())
}

impl<'w> Question<'w> {
    pub(super) fn of(write: &'w Write, outline: &'w Outline) -> Self {
        let sent_by_delete = (write.operation == Operation::Delete)
            .then(|| write.sent())
            .flatten();
        Self {
            operation: write.operation,
            resource: Cow::Borrowed(&write.resource),
            subresource: Cow::Borrowed(&write.subresource),
            kind_in_response: Cow::Borrowed(&outline.kind),
            namespace: Cow::Borrowed(&write.namespace),
            name: Cow::Borrowed(&write.name),
            user: Cow::Borrowed(&write.user),
            is_dry_run: write.is_dry_run,
            field_manager: Cow::Borrowed(&write.field_manager),
            field_validation: Cow::Borrowed(&write.field_validation),
            delete_options: sent_by_delete
                .filter(|sent| sent.is_object())
                .map(Cow::Borrowed),
            lack: lack(write),
        }
    }

    /// About any object. To a policy, the name in its metadata is then unknown, and that in `request` is absent.
    pub(super) fn without_name(self) -> Self {
        Self {
            name: Cow::Borrowed(""),
            ..self
        }
    }

    pub(super) fn into_owned(self) -> Question<'static> {
        Question {
            operation: self.operation,
            resource: owned(self.resource),
            subresource: owned(self.subresource),
            kind_in_response: owned(self.kind_in_response),
            namespace: owned(self.namespace),
            name: owned(self.name),
            user: owned(self.user),
            is_dry_run: self.is_dry_run,
            field_manager: owned(self.field_manager),
            field_validation: owned(self.field_validation),
            delete_options: self.delete_options.map(owned),
            lack: self.lack,
        }
    }

    /// With nothing of the objects or the namespace.
    pub(super) fn bare_request(&self, cluster: &Cluster) -> Request {
        let request = Request {
            kind: self.kind(cluster),
            resource: GroupVersionResource::clone(&self.resource),
            subresource: self.subresource.to_string(),
            name: self.name.to_string(),
            namespace: self.namespace.to_string(),
            operation: self.operation,
            user: User::clone(&self.user),
            dry_run: self.is_dry_run,
            options: self.options(),
            namespace_object: Some(namespaces::unseen(&self.namespace)),
            ..Request::default()
        };
        let mut request = request.with_unseen_objects(self.lack);
        if self.operation == Operation::Connect {
            // Its object is its options, which have no metadata.
            request.object.json.map_at(&[]).remove("metadata");
        }
        request
    }

    fn kind(&self, cluster: &Cluster) -> GroupVersionKind {
        let resource = &*self.resource;
        if let Some(kind) = connect_kind(&resource.group, &resource.resource, &self.subresource) {
            return resource.with_kind(kind);
        }
        let versions = cluster.kinds.of_resource(&resource.unversioned());
        let served = versions
            .iter()
            .find(|served| served.resource == *resource && served.subresource == self.subresource);
        match served {
            Some(served) => served.kind.clone(),
            None => resource.with_kind(&self.kind_in_response),
        }
    }

    fn options(&self) -> Json {
        let mut options = self.operation.plain_options();
        if self.is_dry_run {
            options["dryRun"] = json!(["All"]);
        }
        if matches!(self.operation, Operation::Create | Operation::Update) {
            for (key, value) in [
                ("fieldManager", &*self.field_manager),
                ("fieldValidation", &*self.field_validation),
            ] {
                if !value.is_empty() {
                    options[key] = value.into();
                }
            }
        }
        if let Some(sent) = &self.delete_options {
            options.fill(Json::clone(sent));
        }
        options
    }
}

/// Why a policy that reads the object cannot be decided, and what would settle it.
fn lack(write: &Write) -> &'static str {
    if write.operation == Operation::Connect {
        NEEDS_OPTIONS
    } else if write.response_body.is_some() {
        NEEDS_EARLIER
    } else if write.is_truncated {
        NEEDS_ROOM
    } else {
        NEEDS_BODIES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auditlog::fixture::write;

    fn options(write: &Write) -> Json {
        Question::of(write, &Outline::default()).options()
    }

    #[test]
    fn the_options_are_those_that_the_client_set() {
        let patch = write(json!({"requestURI": "/a?fieldManager=ci%2Fdeploy&force=true"}));
        assert_eq!(
            options(&patch),
            json!({"apiVersion": "meta.k8s.io/v1", "kind": "UpdateOptions", "fieldManager": "ci/deploy"})
        );
        let delete = write(json!({"verb": "delete", "requestObject": {"gracePeriodSeconds": 0}}));
        assert_eq!(options(&delete)["gracePeriodSeconds"], 0);
    }

    #[test]
    fn a_higher_audit_level_is_no_mend_for_truncation() {
        let truncated = write(json!({"annotations": {"audit.k8s.io/truncated": "true"}}));
        assert_eq!(lack(&truncated), NEEDS_ROOM);
        assert_eq!(lack(&write(json!({}))), NEEDS_BODIES);
    }
}
