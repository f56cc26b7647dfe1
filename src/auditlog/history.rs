//! Follows objects and namespaces through the log, because an event never holds the old object.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::event::{Raw, Write};
use crate::document::{Json, JsonExt};
use crate::server::{Body, Cluster, GroupResource, Operation, Request};

const NEEDS_BODIES: &str =
    "the log lacks the object; the audit level RequestResponse would settle it";
const NEEDS_EARLIER: &str = "the log lacks the stored object; the audit level RequestResponse, from its last change on, would settle it";
const NEEDS_NAMESPACE: &str = "the log lacks the namespace; the audit level RequestResponse on namespaces, or `--state`, would settle it";

/// Resource, namespace and name.
pub(super) type ObjectKey = (GroupResource, String, String);

/// It holds only what exists: a deleted object is forgotten.
#[derive(Default)]
pub(super) struct History {
    objects: HashMap<ObjectKey, Raw>,
    namespaces: HashMap<String, Body>,
}

/// What can be told of a response without building all of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Outline {
    kind: String,
    metadata: OutlineMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OutlineMetadata {
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Vec<IgnoredAny>,
}

impl Outline {
    pub(super) fn of(write: &Write) -> Self {
        write
            .response_body
            .as_ref()
            .and_then(Raw::read)
            .unwrap_or_default()
    }

    fn is_gone(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() && self.metadata.finalizers.is_empty()
    }
}

fn is_whole_object(kind: &str) -> bool {
    !matches!(
        kind,
        "" | "Status" | "Table" | "Scale" | "PartialObjectMetadata"
    )
}

fn key(write: &Write, name: &str) -> ObjectKey {
    (
        write.resource.unversioned(),
        write.namespace.clone(),
        name.to_owned(),
    )
}

/// The request with all that the event itself shows, and nothing of the objects or the namespace.
pub(super) fn bare_request(write: &Write, cluster: &Cluster) -> Request {
    let served = cluster.kinds.of_resource(&write.resource.unversioned());
    let served = served.iter().find(|served| {
        served.resource == write.resource && served.subresource == write.subresource
    });
    let request = Request {
        uid: write.audit_id.clone(),
        kind: served.map_or_else(
            || write.resource.with_kind(&Outline::of(write).kind),
            |served| served.kind.clone(),
        ),
        resource: write.resource.clone(),
        subresource: write.subresource.clone(),
        name: write.name.clone(),
        namespace: write.namespace.clone(),
        operation: write.operation,
        user: write.user.clone(),
        dry_run: write.is_dry_run,
        options: write.operation.plain_options(),
        namespace_object: Some(Body::unseen_namespace(&write.namespace, NEEDS_NAMESPACE)),
        ..Request::default()
    };
    request.with_unseen_objects(if write.response_body.is_some() {
        NEEDS_EARLIER
    } else {
        NEEDS_BODIES
    })
}

impl History {
    fn stored(&self, write: &Write, name: &str) -> Option<Json> {
        let mut stored = self.objects.get(&key(write, name))?.parse();
        stored.map_at(&[]).insert(
            "apiVersion".to_owned(),
            write.resource.with_kind("").api_version().into(),
        );
        Some(stored)
    }

    /// What admission was asked: one request, or one for each object of a deleted collection.
    pub(super) fn requests(
        &self,
        write: &Write,
        outline: &Outline,
        cluster: &Cluster,
    ) -> Vec<Request> {
        let mut request = bare_request(write, cluster);
        let namespace = self.namespaces.get(&write.namespace);
        let declared = cluster.namespace(&write.namespace);
        request.namespace_object = match (namespace, declared) {
            (Some(seen), Some(declared)) if seen.unseen.is_some() => Some(overlaid(declared, seen)),
            _ => namespace.or(declared).cloned().or(request.namespace_object),
        };
        let response = write
            .response_body
            .as_ref()
            .map(Raw::parse)
            .unwrap_or_default();
        if write.verb == "deletecollection" && response.text_at(&["kind"]).ends_with("List") {
            let of_item = |item: &Json| {
                let stored = self.stored(write, item.text_at(&["metadata", "name"]));
                Request {
                    old_object: stored.unwrap_or_else(|| item.clone()).into(),
                    ..request.clone()
                }
            };
            return response.items_at(&["items"]).iter().map(of_item).collect();
        }
        let stored = self.stored(write, &write.name);
        let if_whole =
            |response: Json| is_whole_object(response.text_at(&["kind"])).then_some(response);
        let (object, old_object) = match write.operation {
            Operation::Delete => (None, stored.or(if_whole(response))),
            Operation::Update => before_and_after(write, outline, stored, response),
            _ => (if_whole(response), None),
        };
        request.object = object.map_or(request.object, Body::from);
        request.old_object = old_object.map_or(request.old_object, Body::from);
        vec![request]
    }

    pub(super) fn record(&mut self, write: &Write, outline: &Outline) {
        // Of the subresources that are created, only a Pod's binding changes its parent.
        if write.is_dry_run
            || write.operation == Operation::Create
                && !matches!(&*write.subresource, "" | "binding")
        {
            return;
        }
        let response = || {
            write
                .response_body
                .as_ref()
                .map(Raw::parse)
                .unwrap_or_default()
        };
        if write.resource.is("", "namespaces") {
            return self.record_namespace(write, is_whole_object(&outline.kind).then(response));
        }
        if write.verb == "deletecollection" {
            return self.record_collection(write, &response());
        }
        let now = match outline.kind.as_str() {
            _ if outline.is_gone()
                || write.operation == Operation::Delete
                    && outline.metadata.deletion_timestamp.is_none() =>
            {
                None
            }
            "Scale" | "PartialObjectMetadata" => self
                .stored(write, &write.name)
                .and_then(|stored| completed(stored, &response()))
                .as_ref()
                .map(Raw::from),
            _ => write
                .response_body
                .clone()
                .filter(|_| is_whole_object(&outline.kind)),
        };
        match now {
            Some(object) => self.objects.insert(key(write, &write.name), object),
            None => self.objects.remove(&key(write, &write.name)),
        };
    }

    fn record_collection(&mut self, write: &Write, response: &Json) {
        if response.text_at(&["kind"]).ends_with("List") {
            response.items_at(&["items"]).iter().for_each(|item| {
                drop(
                    self.objects
                        .remove(&key(write, item.text_at(&["metadata", "name"]))),
                )
            });
        } else {
            let resource = write.resource.unversioned();
            self.objects
                .retain(|(own, namespace, _), _| *own != resource || *namespace != write.namespace);
        }
    }

    /// Without a body, the verb still tells whether it is terminating.
    fn record_namespace(&mut self, write: &Write, object: Option<Json>) {
        let was_terminating = self
            .namespaces
            .get(&write.name)
            .map(|known| known.json.at(&["metadata", "deletionTimestamp"]).clone());
        let terminating = match write.operation {
            Operation::Create => Some(Json::Null),
            Operation::Delete => Some(write.time.as_str().into()),
            _ if write.subresource == "finalize" => Some(write.time.as_str().into()),
            _ => was_terminating,
        };
        let namespace = match (object, terminating) {
            // A finalized namespace is gone, and only late deletes can still name it.
            (Some(mut object), _) if write.subresource != "finalize" => {
                object.map_at(&["metadata"]).remove("managedFields");
                object.into()
            }
            (_, Some(since)) => {
                let mut namespace = Body::unseen_namespace(&write.name, NEEDS_NAMESPACE);
                namespace
                    .json
                    .map_at(&["metadata"])
                    .insert("deletionTimestamp".to_owned(), since);
                namespace
            }
            (_, None) => return,
        };
        self.namespaces.insert(write.name.clone(), namespace);
    }
}

/// The declared namespace, terminating or not as the log says.
fn overlaid(declared: &Body, seen: &Body) -> Body {
    let mut namespace = declared.clone();
    let metadata = namespace.json.map_at(&["metadata"]);
    match seen.json.at(&["metadata", "deletionTimestamp"]) {
        Json::Null => metadata.remove("deletionTimestamp"),
        since => metadata.insert("deletionTimestamp".to_owned(), since.clone()),
    };
    namespace
}

/// The new object and the old, where they are known.
fn before_and_after(
    write: &Write,
    outline: &Outline,
    stored: Option<Json>,
    response: Json,
) -> (Option<Json>, Option<Json>) {
    let version = |object: &Json| object.at(&["metadata", "resourceVersion"]).clone();
    let is_versioned = !write.is_dry_run && !version(&response).is_null();
    // The write that takes off the last finalizer deletes the object, and so gets no new version.
    let is_unchanged = is_versioned
        && !outline.is_gone()
        && stored
            .as_ref()
            .is_some_and(|stored| version(stored) == version(&response));
    let mut object = match response.text_at(&["kind"]) {
        "Scale" => return (Some(response.clone()), is_unchanged.then_some(response)),
        "PartialObjectMetadata" => stored
            .clone()
            .and_then(|stored| completed(stored, &response)),
        "" | "Status" | "Table" => None,
        _ => Some(response),
    };
    // Admission sees the new object before it has its new version.
    if let (Some(object), Some(stored)) = (&mut object, &stored) {
        object
            .map_at(&["metadata"])
            .insert("resourceVersion".to_owned(), version(stored));
        // A new version with nothing else to show for it: the log omits `managedFields`, and they changed.
        if is_versioned && !is_unchanged && object == stored {
            let entries = json!([{"manager": write.field_manager}]);
            object
                .map_at(&["metadata"])
                .insert("managedFields".to_owned(), entries);
        }
    }
    if is_unchanged {
        (object.clone(), object)
    } else {
        (object, stored)
    }
}

/// The whole object after a write that was answered with a part of it.
fn completed(mut stored: Json, part: &Json) -> Option<Json> {
    let generation = stored.at(&["metadata", "generation"]).as_i64();
    if part.text_at(&["kind"]) == "Scale" {
        let replicas = part.at(&["spec", "replicas"]).as_i64().unwrap_or(0);
        let has_changed = stored.at(&["spec", "replicas"]).as_i64()? != replicas;
        let metadata = json!({"resourceVersion": part.at(&["metadata", "resourceVersion"]), "generation": generation?.saturating_add(has_changed.into())});
        json_patch::merge(
            &mut stored,
            &json!({"metadata": metadata, "spec": {"replicas": replicas}}),
        );
        return Some(stored);
    }
    // Marking an object for deletion counts as a generation too.
    let starts_deleting = stored.at(&["metadata", "deletionTimestamp"])
        != part.at(&["metadata", "deletionTimestamp"]);
    let is_same_spec = generation?.saturating_add(starts_deleting.into())
        == part.at(&["metadata", "generation"]).as_i64()?;
    stored
        .map_at(&[])
        .insert("metadata".to_owned(), part.at(&["metadata"]).clone());
    is_same_spec.then_some(stored)
}
