//! Follows objects through the log, because an event never holds the old object.

use foldhash::HashMap;
use serde_json::json;

use super::namespaces::Namespaces;
use super::outline::Outline;
use super::question::Question;
use super::write::{Raw, Write};
use crate::document::{Code, Json, JsonExt, Problem, Problems};
use crate::server::{Body, Cluster, GroupResource, Operation, Request};

/// It holds only what exists: a deleted object is forgotten.
#[derive(Default)]
pub(super) struct History {
    /// By resource and namespace, then by name.
    objects: HashMap<(GroupResource, String), HashMap<String, Stored>>,
    namespaces: Namespaces,
    /// A warning for each object that changed behind the log's back.
    pub(super) gaps: Problems,
}

/// An object as its last write left it.
struct Stored {
    raw: Raw,
    uid: String,
    generation: Option<i64>,
    version: Option<u64>,
}

impl Stored {
    fn new(raw: Raw, outline: &Outline) -> Self {
        Self {
            raw,
            uid: outline.metadata.uid.clone(),
            generation: outline.metadata.generation,
            version: outline.metadata.resource_version.parse().ok(),
        }
    }

    fn of_json(object: &Json) -> Self {
        Self {
            raw: Raw::new(&object.to_string()),
            uid: object.text_at(&["metadata", "uid"]).to_owned(),
            generation: generation(object),
            version: version(object).as_str().and_then(|text| text.parse().ok()),
        }
    }

    /// Two writes that run together may be logged in the wrong order.
    fn is_newer_than(&self, response: &Outline) -> bool {
        let version = response.metadata.resource_version.parse::<u64>();
        !self.uid.is_empty()
            && self.uid == response.metadata.uid
            && version.is_ok_and(|version| Some(version) < self.version)
    }

    /// Whether something happened between it and a later response. One write adds one generation at most.
    fn is_outdated_by(&self, later: &Outline) -> bool {
        if self.uid.is_empty() || later.metadata.uid.is_empty() {
            return false;
        }
        let generations = self.generation.zip(later.metadata.generation);
        self.uid != later.metadata.uid
            || generations.is_some_and(|(then, now)| now.saturating_sub(then) > 1)
    }
}

fn collection(write: &Write) -> (GroupResource, String) {
    (write.resource.unversioned(), write.namespace.clone())
}

/// What a `deletecollection` deleted, if the log shows it.
fn deleted_items(write: &Write) -> Option<&[Json]> {
    let response = write.response()?;
    let is_list = response.text_at(&["kind"]).ends_with("List");
    is_list.then(|| response.items_at(&["items"]))
}

fn name_of(object: &Json) -> &str {
    object.text_at(&["metadata", "name"])
}

impl History {
    fn entry(&self, write: &Write, name: &str) -> Option<&Stored> {
        self.entry_in(&collection(write), name)
    }

    fn entry_in(&self, collection: &(GroupResource, String), name: &str) -> Option<&Stored> {
        self.objects.get(collection)?.get(name)
    }

    /// The object `name` before this write, in the write's version. One that cannot be parsed is not known.
    fn stored(&self, write: &Write, name: &str, outline: &Outline) -> Option<Json> {
        let entry = self.entry(write, name)?;
        if entry.is_outdated_by(outline) || entry.is_newer_than(outline) {
            return None;
        }
        let mut stored: Json = entry.raw.parse().ok()?;
        let api_version = write.resource.with_kind("").api_version();
        stored
            .map_at(&[])
            .insert("apiVersion".to_owned(), api_version.into());
        Some(stored)
    }

    /// Whether the versions alone show that an update changed its object. [`around_update`] says why they can.
    pub(super) fn shows_a_change(&self, write: &Write, outline: &Outline) -> bool {
        let Ok(version) = outline.metadata.resource_version.parse() else {
            return false;
        };
        write.operation == Operation::Update
            && !write.is_dry_run
            && outline.is_whole_object()
            && !outline.is_gone()
            && self
                .entry(write, &write.name)
                .is_none_or(|stored| stored.version != Some(version))
    }

    /// What admission was asked: one request, or one for each object of a deleted collection.
    pub(super) fn requests(
        &self,
        write: &Write,
        outline: &Outline,
        cluster: &Cluster,
    ) -> Vec<Request> {
        let mut request = Question::of(write, outline).bare_request(cluster);
        let declared = cluster.namespace(&write.namespace);
        request.namespace_object = Some(self.namespaces.get(&write.namespace, declared));
        if write.doubt.is_some() {
            return vec![request];
        }
        if write.is_for_collection()
            && let Some(items) = deleted_items(write)
        {
            let requests = items.iter().map(|item| Request {
                old_object: self.before_deletion(write, item).into(),
                ..request.clone()
            });
            return requests.collect();
        }
        let (old_object, object) = self.before_and_after(write, outline);
        request.object = object.map_or(request.object, Body::from);
        request.old_object = old_object.map_or(request.old_object, Body::from);
        vec![request]
    }

    fn before_deletion(&self, write: &Write, item: &Json) -> Json {
        self.stored(write, name_of(item), &Outline::default())
            .unwrap_or_else(|| item.clone())
    }

    /// The old object and the new, where there is one and it is known.
    fn before_and_after(&self, write: &Write, outline: &Outline) -> (Option<Json>, Option<Json>) {
        match write.operation {
            Operation::Connect => (None, None),
            Operation::Create => (None, whole_response(write, outline)),
            Operation::Update => {
                around_update(write, outline, self.stored(write, &write.name, outline))
            }
            Operation::Delete => {
                let stored = self.stored(write, &write.name, outline);
                (stored.or_else(|| whole_response(write, outline)), None)
            }
        }
    }

    pub(super) fn record(&mut self, write: &Write, outline: &Outline) {
        if !write.may_have_changed() || leaves_parent_alone(write) {
            return;
        }
        if write.is_for_namespace() {
            if write.doubt.is_none() {
                self.namespaces.record(write, outline);
            }
            return;
        }
        if write.is_for_collection() {
            return self.record_collection(write);
        }
        let collection = collection(write);
        if let Some(entry) = self.entry_in(&collection, &write.name) {
            if entry.is_newer_than(outline) {
                return;
            }
            if entry.is_outdated_by(outline) {
                self.gaps.push_once(gap(write, outline));
            }
        }
        match self.left_by(write, outline) {
            Some(stored) => {
                let objects = self.objects.entry(collection).or_default();
                objects.insert(write.name.clone(), stored);
            }
            None => self.forget(write, &write.name),
        }
    }

    /// `None` when the object is gone, or the log does not show it.
    fn left_by(&self, write: &Write, outline: &Outline) -> Option<Stored> {
        let is_deleted = write.operation == Operation::Delete && !outline.is_terminating();
        if is_deleted || outline.is_gone() || write.doubt.is_some() {
            return None;
        }
        if outline.is_whole_object() {
            let raw = write.response_body.as_ref()?.raw.clone();
            return Some(Stored::new(raw, outline));
        }
        let part = write.response()?;
        let whole = completed(self.stored(write, &write.name, outline)?, part)?;
        Some(Stored::of_json(&whole))
    }

    fn record_collection(&mut self, write: &Write) {
        let Some(items) = deleted_items(write) else {
            self.objects.remove(&collection(write));
            return;
        };
        for item in items {
            self.forget(write, name_of(item));
        }
    }

    fn forget(&mut self, write: &Write, name: &str) {
        let collection = collection(write);
        let Some(objects) = self.objects.get_mut(&collection) else {
            return;
        };
        objects.remove(name);
        if objects.is_empty() {
            self.objects.remove(&collection);
        }
    }
}

fn gap(write: &Write, outline: &Outline) -> Problem {
    let message = format!(
        "the log lacks a change to the {} `{}` before the event `{}`",
        outline.kind,
        write.key(&write.name),
        write.audit_id
    );
    Problem::warning(Code::Undecided, message)
        .help("give every API server's log, whole; servers before 1.37 drop an apply sent as YAML")
}

/// Of the subresources that are created, only a Pod's binding and eviction change their parent.
fn leaves_parent_alone(write: &Write) -> bool {
    write.operation == Operation::Create
        && !matches!(&*write.subresource, "" | "binding" | "eviction")
}

fn whole_response(write: &Write, outline: &Outline) -> Option<Json> {
    if !outline.is_whole_object() {
        return None;
    }
    write.response().cloned()
}

fn version(object: &Json) -> &Json {
    object.at(&["metadata", "resourceVersion"])
}

/// The old object and the new, where they are known.
fn around_update(
    write: &Write,
    outline: &Outline,
    stored: Option<Json>,
) -> (Option<Json>, Option<Json>) {
    let Some(response) = write.response() else {
        return (stored, None);
    };
    // A dry run gets no new version, and nor does the write that takes off the last finalizer.
    let is_versioned = !write.is_dry_run && !version(response).is_null();
    let is_unchanged = is_versioned
        && !outline.is_gone()
        && stored.as_ref().map(version) == Some(version(response));
    if outline.kind == "Scale" {
        let old = is_unchanged.then(|| response.clone());
        return (old, Some(response.clone()));
    }
    let Some(stored) = stored else {
        return (None, whole_response(write, outline));
    };
    let object = whole_response(write, outline).or_else(|| completed(stored.clone(), response));
    let Some(mut object) = object else {
        return ((!is_unchanged).then_some(stored), None);
    };
    // Admission sees the new object before it has its new version.
    let metadata = object.map_at(&["metadata"]);
    metadata.insert("resourceVersion".to_owned(), version(&stored).clone());
    if is_unchanged {
        return (Some(object.clone()), Some(object));
    }
    // A new version with nothing else to show for it: the log omits `managedFields`, and they changed.
    if is_versioned && object == stored {
        object["metadata"]["managedFields"] = json!([{"manager": write.field_manager}]);
    }
    (Some(stored), Some(object))
}

/// The whole object after a write that was answered with a part of it.
fn completed(stored: Json, part: &Json) -> Option<Json> {
    match part.text_at(&["kind"]) {
        "Scale" => scaled(stored, part),
        "PartialObjectMetadata" => with_metadata(stored, part),
        _ => None,
    }
}

fn generation(object: &Json) -> Option<i64> {
    object.at(&["metadata", "generation"]).as_i64()
}

fn scaled(mut stored: Json, scale: &Json) -> Option<Json> {
    // A Scale omits a zero.
    let replicas = scale.at(&["spec", "replicas"]).as_i64().unwrap_or(0);
    let has_changed = stored.at(&["spec", "replicas"]).as_i64()? != replicas;
    let generation = generation(&stored)?.saturating_add(has_changed.into());
    let patch = json!({
        "metadata": {"resourceVersion": version(scale), "generation": generation},
        "spec": {"replicas": replicas},
    });
    json_patch::merge(&mut stored, &patch);
    Some(stored)
}

/// `None` when the generation shows that more than metadata changed.
fn with_metadata(mut stored: Json, part: &Json) -> Option<Json> {
    // Marking an object for deletion counts as a generation too.
    let deletion = ["metadata", "deletionTimestamp"];
    let starts_deleting = stored.at(&deletion) != part.at(&deletion);
    if generation(&stored)?.saturating_add(starts_deleting.into()) != generation(part)? {
        return None;
    }
    stored["metadata"] = part.at(&["metadata"]).clone();
    Some(stored)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auditlog::fixture::{recipe, write};

    fn leaving(uid: &str, generation: u8) -> Write {
        let mut object = recipe(json!({"replicas": generation}));
        object["metadata"] = json!({
            "uid": uid,
            "generation": generation,
            "resourceVersion": generation.to_string(),
        });
        write(json!({"responseObject": object}))
    }

    fn after(writes: &[Write]) -> History {
        let mut history = History::default();
        for write in writes {
            history.record(write, &Outline::of(write));
        }
        history
    }

    fn old_spec(history: &History, write: &Write) -> Option<Json> {
        let (old, _) = history.before_and_after(write, &Outline::of(write));
        Some(old?["spec"].clone())
    }

    #[test]
    fn the_old_object_is_the_last_response() {
        let history = after(&[leaving("a", 1), leaving("a", 2)]);
        let old = old_spec(&history, &leaving("a", 3));
        assert_eq!(old, Some(json!({"replicas": 2})));
        assert!(history.gaps.is_empty());
    }

    #[test]
    fn a_change_that_the_log_lacks_is_noticed_and_not_blamed_on_the_next() {
        for later in [leaving("a", 3), leaving("b", 2)] {
            assert_eq!(old_spec(&after(&[leaving("a", 1)]), &later), None);
            assert!(!after(&[leaving("a", 1), later]).gaps.is_empty());
        }
    }

    #[test]
    fn a_write_that_is_logged_late_is_not_compared_with_what_followed_it() {
        assert_eq!(old_spec(&after(&[leaving("a", 3)]), &leaving("a", 2)), None);
        let history = after(&[leaving("a", 3), leaving("a", 2)]);
        assert_eq!(
            old_spec(&history, &leaving("a", 4)),
            Some(json!({"replicas": 3}))
        );
    }

    #[test]
    fn a_write_without_a_body_leaves_the_object_unknown() {
        let history = after(&[leaving("a", 1), write(json!({}))]);
        assert_eq!(old_spec(&history, &leaving("a", 2)), None);
    }

    #[test]
    fn a_scale_is_carried_into_its_parent() {
        let scale = json!({"kind": "Scale", "spec": {}});
        let history = after(&[leaving("a", 1), write(json!({"responseObject": scale}))]);
        let old = old_spec(&history, &leaving("a", 3));
        assert_eq!(old, Some(json!({"replicas": 0})));
    }
}
