//! Follows namespaces through the log, because policies read their labels and whether they are terminating.

use std::collections::HashMap;

use super::outline::Outline;
use super::write::Write;
use crate::document::{Json, JsonExt};
use crate::server::{Body, Operation};

const NEEDS_NAMESPACE: &str = "the log lacks the namespace; the audit level RequestResponse on namespaces, or `--state`, would settle it";
const DELETION: &[&str] = &["metadata", "deletionTimestamp"];

#[derive(Default)]
pub(super) struct Namespaces(HashMap<String, Body>);

pub(super) fn unseen(name: &str) -> Body {
    Body::unseen_namespace(name, NEEDS_NAMESPACE)
}

impl Namespaces {
    /// The log knows better than `--state`, which fills in what it lacks.
    pub(super) fn get(&self, name: &str, declared: Option<&Body>) -> Body {
        match (self.0.get(name), declared) {
            (Some(seen), Some(declared)) if seen.unseen.is_some() => overlaid(declared, seen),
            (Some(known), _) | (None, Some(known)) => known.clone(),
            (None, None) => unseen(name),
        }
    }

    pub(super) fn record(&mut self, write: &Write, outline: &Outline) {
        // A finalized namespace is gone, and only late deletes can still name it.
        let is_kept_whole = outline.is_whole_object() && write.subresource != "finalize";
        let namespace = if is_kept_whole && let Some(object) = write.response() {
            let mut object = object.clone();
            object.map_at(&["metadata"]).remove("managedFields");
            object.into()
        } else if let Some(since) = self.deletion_after(write) {
            let mut namespace = unseen(&write.name);
            namespace.json["metadata"]["deletionTimestamp"] = since;
            namespace
        } else {
            return;
        };
        self.0.insert(write.name.clone(), namespace);
    }

    /// Its `deletionTimestamp`, or null for none. Without a body, the verb may still tell.
    fn deletion_after(&self, write: &Write) -> Option<Json> {
        if write.operation == Operation::Create {
            return Some(Json::Null);
        }
        if write.operation == Operation::Delete || write.subresource == "finalize" {
            return Some(write.time.as_str().into());
        }
        Some(self.0.get(&write.name)?.json.at(DELETION).clone())
    }
}

/// The declared namespace, terminating or not as the log says.
fn overlaid(declared: &Body, seen: &Body) -> Body {
    let mut namespace = declared.clone();
    let metadata = namespace.json.map_at(&["metadata"]);
    match seen.json.at(DELETION) {
        Json::Null => metadata.remove("deletionTimestamp"),
        since => metadata.insert("deletionTimestamp".to_owned(), since.clone()),
    };
    namespace
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::write;

    #[test]
    fn a_delete_without_a_body_leaves_the_declared_namespace_terminating() {
        let target = json!({"apiGroup": null, "resource": "namespaces", "name": "plant"});
        let delete = write(json!({"verb": "delete", "objectRef": target}));
        let mut namespaces = Namespaces::default();
        namespaces.record(&delete, &Outline::of(&delete));
        let declared = Body::from(json!({"metadata": {"labels": {"stage": "live"}}}));
        assert_eq!(
            namespaces.get("plant", Some(&declared)).json["metadata"],
            json!({"labels": {"stage": "live"}, "deletionTimestamp": delete.time})
        );
    }
}
