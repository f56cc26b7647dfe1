//! Whether the reconciler has since overwritten an emergency write.
//!
//! Server-side apply leaves alone a field that Git does not name, so a later write by the reconciler is not
//! enough. Where the log has bodies, each changed field must have been set again.

use serde::Serialize;

use super::event::{Raw, Write};
use crate::document::{Json, KeyPath, differences};
use crate::server::{Operation, Request};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Emergency {
    Outstanding {
        /// Empty when the log does not show them.
        fields: Vec<String>,
    },
    Overwritten {
        /// The reconciler's write.
        #[serde(rename = "auditID")]
        audit_id: String,
        time: String,
        /// False when the log shows only that the reconciler wrote the object.
        #[serde(rename = "fieldsCompared")]
        fields_compared: bool,
    },
}

/// The fields that an emergency write set and that still stand, with their values.
pub(super) struct Pending(Vec<(KeyPath, Json)>);

impl Pending {
    pub(super) fn new(write: &Write, request: &Request) -> Self {
        let sent = write
            .request_body
            .as_ref()
            .map(Raw::parse)
            .filter(Json::is_object);
        let (before, after) = match (&request.old_object, &request.object, &sent) {
            // What was sent, since Git need not name what the server defaults.
            (_, _, Some(manifest)) if write.operation == Operation::Create => {
                (&Json::Null, manifest)
            }
            _ if write.operation != Operation::Update => return Self(Vec::new()),
            (old, new, _) if old.unseen.is_none() && new.unseen.is_none() => (&old.json, &new.json),
            (_, _, Some(patch)) if write.verb == "patch" => (&Json::Null, patch),
            _ => return Self(Vec::new()),
        };
        let is_content = |path: &KeyPath| {
            let text = path.to_string();
            !text.starts_with("metadata.") && text != "kind" && text != "apiVersion"
                || text.starts_with("metadata.labels")
                || text.starts_with("metadata.annotations")
        };
        let changed = differences(before, after)
            .into_iter()
            .filter(is_content)
            .filter(|path| !path.to_string().contains("last-applied-configuration"));
        Self(
            changed
                .map(|path| (path.clone(), path.find(after).cloned().unwrap_or_default()))
                .collect(),
        )
    }

    pub(super) fn outstanding(&self) -> Emergency {
        Emergency::Outstanding {
            fields: self.0.iter().map(|(path, _)| path.to_string()).collect(),
        }
    }

    /// After a write by the reconciler. A field that it applied with the same value is now in Git.
    pub(super) fn after(&mut self, write: &Write, request: &Request) -> Emergency {
        let fields_compared = !self.0.is_empty()
            && write.operation == Operation::Update
            && request.object.unseen.is_none();
        let applied = write
            .request_body
            .as_ref()
            .map(Raw::parse)
            .unwrap_or_default();
        self.0.retain(|(path, value)| {
            // Someone else may have changed it meanwhile, which does not put it in Git.
            let before = if request.old_object.unseen.is_none() {
                path.find(&request.old_object.json)
            } else {
                Some(value)
            };
            let stands = path
                .find(&request.object.json)
                .is_some_and(|now| Some(now) == before);
            // A field that was removed, and that Git does not name either, agrees with Git.
            fields_compared && stands && path.find(&applied).is_none() && !value.is_null()
        });
        if !self.0.is_empty() {
            return self.outstanding();
        }
        Emergency::Overwritten {
            audit_id: write.audit_id.clone(),
            time: write.time.clone(),
            fields_compared,
        }
    }
}
