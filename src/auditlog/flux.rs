//! Joins a write by Flux to its Git commit.
//!
//! kustomize-controller labels what it applies with its Kustomization, and patches that Kustomization's
//! `status.lastAttemptedRevision` before it applies or prunes. `lastAppliedRevision` moves only afterwards.

use std::collections::HashMap;

use serde::Serialize;

use super::write::{Write, is_account};
use crate::document::{Json, JsonExt};
use crate::enforcement::values::Engine;
use crate::enforcement::{FLUX_KUSTOMIZE_GROUP, Plan};
use crate::server::{GroupVersionResource, Operation, Request};

const CONTROLLER: &str = "kustomize-controller";
const ATTEMPTED: &[&str] = &["status", "lastAttemptedRevision"];

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Link {
    Linked {
        commit: String,
        revision: String,
        kustomization: String,
        /// The event in which Flux announced the revision.
        #[serde(rename = "auditID")]
        audit_id: String,
        time: String,
    },
    Unlinked {
        reason: String,
    },
}

fn unlinked(reason: impl Into<String>) -> Link {
    Link::Unlinked {
        reason: reason.into(),
    }
}

/// What each Kustomization, as `namespace/name`, is applying.
#[derive(Default)]
pub(super) struct Revisions(HashMap<String, Link>);

pub(super) fn is_kustomization(resource: &GroupVersionResource) -> bool {
    resource.is(FLUX_KUSTOMIZE_GROUP, "kustomizations")
}

impl Revisions {
    /// Takes note of a write to a Kustomization.
    pub(super) fn record(&mut self, write: &Write) {
        if !write.may_have_changed() {
            return;
        }
        let name = format!("{}/{}", write.namespace, write.name);
        if write.is_for_collection() {
            // The name is empty, which leaves the prefix of its namespace.
            self.0.retain(|own, _| !own.starts_with(&name));
        } else if write.operation == Operation::Create {
            self.0.remove(&name);
        } else if let Some(link) = self.link_after(write, &name) {
            self.0.insert(name, link);
        }
    }

    /// `None` when the write leaves it as it was.
    fn link_after(&self, write: &Write, name: &str) -> Option<Link> {
        let response = write.response().unwrap_or(&Json::Null);
        let is_terminating = !response.at(&["metadata", "deletionTimestamp"]).is_null();
        if write.operation == Operation::Delete || is_terminating {
            return Some(unlinked(format!(
                "the Kustomization {name} was being deleted"
            )));
        }
        if write.subresource != "status" {
            return None;
        }
        if write.doubt.is_some() {
            return Some(unlinked(format!(
                "the log does not show whether the revision of the Kustomization {name} moved"
            )));
        }
        let announced = write.sent().and_then(announced);
        if announced.is_some() && !is_account(&write.real_user) {
            return Some(unlinked(format!(
                "{} set the revision of the Kustomization {name}",
                write.real_user
            )));
        }
        match announced.or(response.at(ATTEMPTED).as_str()) {
            // The join rests on the event that set the revision, not on those that repeat it.
            Some(revision) if self.is_at(name, revision) => None,
            Some(revision) => Some(linked(write, name, revision)),
            None if write.sent().is_some() => None,
            None => Some(unlinked(format!(
                "the log has no bodies for the Kustomization {name}"
            ))),
        }
    }

    fn is_at(&self, name: &str, revision: &str) -> bool {
        matches!(self.0.get(name), Some(Link::Linked { revision: known, .. }) if known == revision)
    }

    /// Of a write that took the reconciler's route.
    pub(super) fn link(&self, write: &Write, request: &Request, plan: &Plan) -> Link {
        if !is_account(&write.real_user) {
            return unlinked("a person acted as the reconciler");
        }
        if !is_by_controller(write, plan) {
            return unlinked("only kustomize-controller announces its commit");
        }
        let name = match write.operation {
            Operation::Delete => owner(&request.old_object.json),
            _ => owner(&request.object.json).or_else(|| owner(write.sent()?)),
        };
        let Some(name) = name else {
            return unlinked("the log does not show which Kustomization applied it");
        };
        match self.0.get(&name) {
            Some(link) => link.clone(),
            None => unlinked(format!(
                "the log shows no revision of the Kustomization {name}"
            )),
        }
    }
}

/// Another admitted account may edit an object that still bears Flux's labels.
fn is_by_controller(write: &Write, plan: &Plan) -> bool {
    if write.field_manager == CONTROLLER
        || write.user_agent.starts_with(CONTROLLER)
        || write.real_user.ends_with(CONTROLLER)
    {
        return true;
    }
    let reconciler = &plan.values.reconciler;
    reconciler.engine == Engine::Flux
        && write.user.username == reconciler.service_account.username()
        && !write.user_agent.starts_with("helm-controller")
}

/// The Kustomization that an object's labels name.
fn owner(object: &Json) -> Option<String> {
    let labels = object.at(&["metadata", "labels"]);
    let namespace = labels.get(format!("{FLUX_KUSTOMIZE_GROUP}/namespace"))?;
    let name = labels.get(format!("{FLUX_KUSTOMIZE_GROUP}/name"))?;
    Some(format!("{}/{}", namespace.as_str()?, name.as_str()?))
}

/// The revision that a merge patch, a whole status or a JSON patch sets.
fn announced(sent: &Json) -> Option<&str> {
    let Some(operations) = sent.as_array() else {
        return sent.at(ATTEMPTED).as_str();
    };
    let last = operations
        .iter()
        .rfind(|operation| operation["path"] == "/status/lastAttemptedRevision")?;
    last["value"].as_str()
}

fn linked(write: &Write, kustomization: &str, revision: &str) -> Link {
    let Some(commit) = commit_of(revision) else {
        return unlinked(format!("the revision {revision} is not a Git commit"));
    };
    Link::Linked {
        commit: commit.to_owned(),
        revision: revision.to_owned(),
        kustomization: kustomization.to_owned(),
        audit_id: write.audit_id.clone(),
        time: write.time.clone(),
    }
}

/// A Git revision is `<ref>@sha1:<sha>`, or `sha1:<sha>` when pinned. An OCI digest names no commit.
fn commit_of(revision: &str) -> Option<&str> {
    let commit = revision.rsplit('@').next()?.strip_prefix("sha1:")?;
    let is_hex = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex.then_some(commit)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::write;

    #[test]
    fn only_a_git_revision_has_a_commit() {
        assert_eq!(commit_of("a@b@sha1:12ab"), Some("12ab"));
        assert_eq!(commit_of("sha1:12ab"), Some("12ab"));
        assert_eq!(commit_of("latest@sha256:12ab"), None);
    }

    fn status_patch(mut changes: Json) -> Write {
        let flux = json!({"username": "system:serviceaccount:flux-system:kustomize-controller"});
        changes.fill(json!({"user": flux, "objectRef": {"subresource": "status"}}));
        write(changes)
    }

    #[test]
    fn a_status_that_may_have_moved_ends_the_link() {
        let announcement = json!({"status": {"lastAttemptedRevision": "sha1:12ab"}});
        let posing = json!({
            "requestObject": announcement,
            "user": {"username": "alice"},
            "impersonatedUser": {"username": "system:serviceaccount:flux-system:a"},
        });
        for (later, is_linked) in [
            (
                json!({"requestObject": {"status": {"conditions": []}}}),
                true,
            ),
            (json!({}), false),
            (json!({"requestObject": "too big"}), false),
            (
                json!({"requestObject": {}, "responseStatus": {"code": 504}}),
                false,
            ),
            (posing, false),
        ] {
            let mut revisions = Revisions::default();
            revisions.record(&status_patch(json!({"requestObject": announcement})));
            revisions.record(&status_patch(later.clone()));
            assert_eq!(
                revisions.is_at("plant/saline", "sha1:12ab"),
                is_linked,
                "{later}"
            );
        }
    }
}
