//! A write as admission was asked about it, as far as its own event shows.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::namespaces;
use super::write::{Write, connect_kind};
use crate::document::{Json, JsonExt};
use crate::server::{Cluster, GroupVersionKind, Operation, Request};

const NEEDS_BODIES: &str =
    "the log lacks the object; the audit level RequestResponse would settle it";
const NEEDS_EARLIER: &str = "the log lacks the stored object; the audit level RequestResponse, from its last change on, would settle it";
const NEEDS_ROOM: &str = "the event was truncated and lacks the object; a larger limit on an event's size would settle it";
const NEEDS_OPTIONS: &str = "the options of a connection are not read from the log";

/// What can be told of a response without building all of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Outline {
    pub(super) kind: String,
    pub(super) metadata: OutlineMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OutlineMetadata {
    pub(super) uid: String,
    pub(super) generation: Option<i64>,
    pub(super) resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<Vec<IgnoredAny>>,
}

impl Outline {
    /// A response that is absent, or is no Kubernetes object, has no kind.
    pub(super) fn of(write: &Write) -> Self {
        match &write.response_body {
            Some(body) => body.raw.parse().unwrap_or_default(),
            None => Self::default(),
        }
    }

    /// A client can ask for less, and a delete or a scale is often answered with less.
    pub(super) fn is_whole_object(&self) -> bool {
        !matches!(
            &*self.kind,
            "" | "Status" | "Table" | "Scale" | "PartialObjectMetadata"
        )
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_terminating() && self.metadata.finalizers.as_ref().is_none_or(Vec::is_empty)
    }
}

/// With nothing of the objects or the namespace.
pub(super) fn bare_request(write: &Write, outline: &Outline, cluster: &Cluster) -> Request {
    let request = Request {
        uid: write.audit_id.clone(),
        kind: kind(write, outline, cluster),
        resource: write.resource.clone(),
        subresource: write.subresource.clone(),
        name: write.name.clone(),
        namespace: write.namespace.clone(),
        operation: write.operation,
        user: write.user.clone(),
        dry_run: write.is_dry_run,
        options: options(write),
        namespace_object: Some(namespaces::unseen(&write.namespace)),
        ..Request::default()
    };
    let mut request = request.with_unseen_objects(lack(write));
    if write.operation == Operation::Connect {
        // Its object is its options, which have no metadata.
        request.object.json.map_at(&[]).remove("metadata");
    }
    request
}

fn kind(write: &Write, outline: &Outline, cluster: &Cluster) -> GroupVersionKind {
    let resource = &write.resource;
    if let Some(kind) = connect_kind(&resource.group, &resource.resource, &write.subresource) {
        return resource.with_kind(kind);
    }
    let versions = cluster.kinds.of_resource(&resource.unversioned());
    let served = versions
        .iter()
        .find(|served| served.resource == *resource && served.subresource == write.subresource);
    match served {
        Some(served) => served.kind.clone(),
        None => resource.with_kind(&outline.kind),
    }
}

fn options(write: &Write) -> Json {
    let mut options = write.operation.plain_options();
    if write.is_dry_run {
        options["dryRun"] = json!(["All"]);
    }
    match write.operation {
        Operation::Create | Operation::Update => {
            for (key, value) in [
                ("fieldManager", &write.field_manager),
                ("fieldValidation", &write.field_validation),
            ] {
                if !value.is_empty() {
                    options[key] = value.as_str().into();
                }
            }
        }
        Operation::Delete => {
            if let Some(sent) = write.sent().filter(|sent| sent.is_object()) {
                options.fill(sent.clone());
            }
        }
        Operation::Connect => {}
    }
    options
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
