//! Joins a write by Flux to its Git commit.
//!
//! kustomize-controller labels what it applies with its Kustomization, and patches that Kustomization's
//! `status.lastAttemptedRevision` before it applies or prunes. `lastAppliedRevision` moves only afterwards.

use std::collections::HashMap;

use serde::Serialize;

use super::event::{Raw, Write};
use crate::document::{Json, JsonExt};
use crate::enforcement::values::Engine;
use crate::enforcement::{FLUX_KUSTOMIZE_GROUP, Plan};
use crate::server::{GroupVersionResource, Operation, Request, ServiceAccount};

const CONTROLLER: &str = "kustomize-controller";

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
    pub(super) fn record(&mut self, write: &Write) {
        if write.is_dry_run {
            return;
        }
        let name = format!("{}/{}", write.namespace, write.name);
        let body = |raw: &Option<Raw>| raw.as_ref().map(Raw::parse).unwrap_or_default();
        let (request, response) = (body(&write.request_body), body(&write.response_body));
        let link = match (
            announced(&request),
            response.at(&["status", "lastAttemptedRevision"]).as_str(),
        ) {
            _ if write.verb == "deletecollection" => {
                return self.0.retain(|own, _| !own.starts_with(&name));
            }
            _ if write.operation == Operation::Delete
                || !response.at(&["metadata", "deletionTimestamp"]).is_null() =>
            {
                unlinked(format!("the Kustomization {name} was being deleted"))
            }
            _ if write.operation == Operation::Create => return drop(self.0.remove(&name)),
            _ if write.subresource != "status" => return,
            (Some(_), _) if ServiceAccount::from_username(&write.user.username).is_none() => {
                unlinked(format!(
                    "{} set the revision of the Kustomization {name}",
                    write.user.username
                ))
            }
            (Some(revision), _) | (None, Some(revision)) => {
                // The join rests on the event that set the revision, not on those that repeat it.
                if matches!(self.0.get(&name), Some(Link::Linked { revision: known, .. }) if known == revision)
                {
                    return;
                }
                linked(write, &name, revision)
            }
            _ if request.is_null() => unlinked(format!(
                "the log has no bodies for the Kustomization {name}"
            )),
            _ => return,
        };
        self.0.insert(name, link);
    }

    pub(super) fn link(&self, write: &Write, request: &Request, plan: &Plan) -> Link {
        let is_main_account = plan.values.reconciler.engine == Engine::Flux
            && write.user.username == plan.values.reconciler.service_account.username();
        // Another admitted account may edit an object that still bears Flux's labels.
        let is_controller = write.field_manager == CONTROLLER
            || write.user_agent.starts_with(CONTROLLER)
            || write.real_user.ends_with(CONTROLLER);
        if ServiceAccount::from_username(&write.real_user).is_none() {
            return unlinked("a person acted as the reconciler");
        }
        if !is_controller && (!is_main_account || write.user_agent.starts_with("helm-controller")) {
            return unlinked("only kustomize-controller announces its commit");
        }
        let sent = write
            .request_body
            .as_ref()
            .map(Raw::parse)
            .unwrap_or_default();
        let known = if write.operation == Operation::Delete {
            [&request.old_object.json, &Json::Null]
        } else {
            [&request.object.json, &sent]
        };
        let label = |object: &'_ Json, key: &str| {
            Some(
                object
                    .at(&[
                        "metadata",
                        "labels",
                        &format!("{FLUX_KUSTOMIZE_GROUP}/{key}"),
                    ])
                    .as_str()?
                    .to_owned(),
            )
        };
        match known.iter().find_map(|object| {
            Some(format!(
                "{}/{}",
                label(object, "namespace")?,
                label(object, "name")?
            ))
        }) {
            None => unlinked("the log does not show which Kustomization applied it"),
            Some(name) => self.0.get(&name).cloned().unwrap_or_else(|| {
                unlinked(format!(
                    "the log shows no revision of the Kustomization {name}"
                ))
            }),
        }
    }
}

/// The revision that a merge patch, a whole status or a JSON patch sets.
fn announced(request: &Json) -> Option<&str> {
    let operation = request
        .items_at(&[])
        .iter()
        .rfind(|operation| operation.text_at(&["path"]) == "/status/lastAttemptedRevision");
    operation
        .map_or(
            request.at(&["status", "lastAttemptedRevision"]),
            |operation| operation.at(&["value"]),
        )
        .as_str()
}

/// A Git revision is `<ref>@sha1:<sha>`, or `sha1:<sha>` when pinned. An OCI digest names no commit.
fn linked(write: &Write, kustomization: &str, revision: &str) -> Link {
    let commit = revision
        .rsplit('@')
        .next()
        .and_then(|digest| digest.strip_prefix("sha1:"));
    match commit
        .filter(|commit| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
    {
        None => unlinked(format!("the revision {revision} is not a Git commit")),
        Some(commit) => Link::Linked {
            commit: commit.to_owned(),
            revision: revision.to_owned(),
            kustomization: kustomization.to_owned(),
            audit_id: write.audit_id.clone(),
            time: write.time.clone(),
        },
    }
}
