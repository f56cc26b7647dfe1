//! Joins a write by a reconciler to its Git commit.
//!
//! Each engine marks what it applies with the object that it applies it for, and says in that object's status which
//! revision it is at. Where the log has no bodies, the policy that `auditMarks` renders has written both into it.

mod argo;
mod helm;
mod kustomize;

use std::collections::HashMap;

use serde::Serialize;

use super::write::{Write, is_account};
use crate::document::{Json, JsonExt};
use crate::enforcement::values::Engine;
use crate::enforcement::{ANNOUNCERS, Plan};
use crate::server::{GroupVersionResource, Operation, Request, ServiceAccount};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Link {
    Linked {
        commit: String,
        revision: String,
        #[serde(flatten)]
        owner: Owner,
        /// The event in which the reconciler announced the revision.
        #[serde(rename = "auditID")]
        audit_id: String,
        time: String,
        /// For a Helm release whose chart has a commit: that of its values.
        #[serde(rename = "valuesCommit", skip_serializing_if = "Option::is_none")]
        values_commit: Option<String>,
    },
    Unlinked {
        reason: String,
        /// The log shows that what was applied did not come from Git.
        #[serde(skip)]
        is_round_git: bool,
    },
}

/// As `namespace/name`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Owner {
    Kustomization(String),
    HelmRelease(String),
    Application(String),
}

impl Owner {
    pub(crate) fn name(&self) -> &str {
        let (Self::Kustomization(name) | Self::HelmRelease(name) | Self::Application(name)) = self;
        name
    }
}

impl Link {
    fn new(commit: &str, revision: &str, owner: Owner, announcement: &Write) -> Self {
        Self::Linked {
            commit: commit.to_owned(),
            revision: revision.to_owned(),
            owner,
            audit_id: announcement.audit_id.clone(),
            time: announcement.time.clone(),
            values_commit: None,
        }
    }

    fn none(reason: impl Into<String>) -> Self {
        Self::Unlinked {
            reason: reason.into(),
            is_round_git: false,
        }
    }

    pub(crate) fn commit(&self) -> Option<&str> {
        match self {
            Self::Linked { commit, .. } => Some(commit),
            Self::Unlinked { .. } => None,
        }
    }

    pub(crate) fn is_round_git(&self) -> bool {
        matches!(
            self,
            Self::Unlinked {
                is_round_git: true,
                ..
            }
        )
    }
}

/// Many writes share a link, and some engines name the commit only after those writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LinkId(usize);

#[derive(Default)]
struct Links {
    all: Vec<Link>,
    /// Those that will not change, by their reason.
    lasting: HashMap<String, LinkId>,
}

impl Links {
    fn add(&mut self, link: Link) -> LinkId {
        self.all.push(link);
        LinkId(self.all.len() - 1)
    }

    fn none(&mut self, reason: impl Into<String>) -> LinkId {
        let reason = reason.into();
        if let Some(known) = self.lasting.get(&reason) {
            return *known;
        }
        let id = self.add(Link::none(&reason));
        self.lasting.insert(reason, id);
        id
    }

    fn get(&self, id: LinkId) -> &Link {
        &self.all[id.0]
    }

    fn set(&mut self, id: LinkId, link: Link) {
        self.all[id.0] = link;
    }
}

#[derive(Default)]
pub(super) struct Commits {
    links: Links,
    kustomizations: kustomize::Kustomizations,
    releases: helm::Releases,
    applications: argo::Applications,
}

pub(super) fn is_announcer(resource: &GroupVersionResource) -> bool {
    ANNOUNCERS
        .iter()
        .any(|(group, plural)| resource.is(group, plural))
}

impl Commits {
    /// Takes note of a write to an announcer.
    pub(super) fn record(&mut self, write: &Write) {
        if !write.may_have_changed() {
            return;
        }
        match write.resource.resource.as_str() {
            "kustomizations" => self.kustomizations.record(write, &mut self.links),
            "helmcharts" => self.releases.record_chart(write),
            "applications" => self.applications.record(write, &mut self.links),
            _ if write.subresource == "status" => self.releases.record(write, &mut self.links),
            _ => {
                let is_by_flux = is_account(&write.real_user)
                    && controller(write) == Some(Controller::Kustomize);
                let values = is_by_flux.then(|| {
                    self.kustomizations
                        .link(write, write.response(), &mut self.links)
                });
                self.releases.record_values(write, values);
            }
        }
    }

    /// Of a write that took the reconciler's route.
    pub(super) fn link(&mut self, write: &Write, request: &Request, plan: &Plan) -> LinkId {
        if !is_account(&write.real_user) {
            return self.links.none("a person acted as the reconciler");
        }
        let object = if write.operation == Operation::Delete {
            &request.old_object
        } else {
            &request.object
        };
        let object = Some(&*object.json).filter(|_| object.unseen.is_none());
        match controller(write).or_else(|| named_in_values(write, plan)) {
            Some(Controller::Kustomize) => self.kustomizations.link(write, object, &mut self.links),
            Some(Controller::Helm) => self.releases.link(write, object, &mut self.links),
            Some(Controller::Argo) => self.applications.link(write, object, &mut self.links),
            None => self.links.none("only kustomize-controller, helm-controller and Argo CD's controller announce a commit"),
        }
    }

    /// As it stands at the end of the log.
    pub(super) fn get(&self, id: LinkId) -> &Link {
        self.links.get(id)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Controller {
    Kustomize,
    Helm,
    Argo,
}

const CONTROLLERS: [(&str, Controller); 5] = [
    ("kustomize-controller", Controller::Kustomize),
    ("helm-controller", Controller::Helm),
    ("argocd-application-controller", Controller::Argo),
    ("argocd-controller", Controller::Argo),
    ("argocd-manager", Controller::Argo),
];

/// Another admitted account may edit an object that still bears an engine's labels.
fn controller(write: &Write) -> Option<Controller> {
    let is_meant = |name: &str| {
        write.field_manager == name
            || write.user_agent.starts_with(name)
            || write.real_user.ends_with(name)
    };
    // Argo CD's own server, with which people edit live objects, may use the controller's account.
    let found = CONTROLLERS
        .iter()
        .find(|(name, _)| is_meant(name))
        .filter(|_| !is_by_argo_server(write))?;
    Some(found.1)
}

fn is_by_argo_server(write: &Write) -> bool {
    write.user_agent.starts_with("argocd-server")
}

/// Whether an engine's own account signed in. Anyone can give an account such a name in a namespace of their own.
pub(super) fn is_by_an_engine(write: &Write, plan: &Plan) -> bool {
    const HOMES: [&str; 3] = ["flux-system", "argocd", "openshift-gitops"];
    let Some(account) = ServiceAccount::from_username(&write.real_user) else {
        return false;
    };
    let is_at_home = HOMES.contains(&&*account.namespace)
        || account.namespace == plan.values.reconciler.service_account.namespace;
    is_at_home
        && CONTROLLERS
            .iter()
            .any(|(name, _)| account.name.ends_with(name))
        && !is_by_argo_server(write)
}

fn named_in_values(write: &Write, plan: &Plan) -> Option<Controller> {
    let reconciler = &plan.values.reconciler;
    match reconciler.engine {
        _ if write.user.username != reconciler.service_account.username()
            || is_by_argo_server(write) =>
        {
            None
        }
        Engine::Flux => Some(Controller::Kustomize),
        Engine::Argocd => Some(Controller::Argo),
        Engine::Servicenow | Engine::Other => None,
    }
}

fn name_of(announcer: &Write) -> String {
    format!("{}/{}", announcer.namespace, announcer.name)
}

/// The Kustomization or HelmRelease that an object's labels name, or else the mark with this key.
fn flux_owner(write: &Write, object: Option<&Json>, group: &str, mark: &str) -> Option<String> {
    let labelled = |object: &Json| {
        let [namespace, name] = ["namespace", "name"].map(|key| {
            object
                .at(&["metadata", "labels", &format!("{group}/{key}")])
                .as_str()
        });
        Some(format!("{}/{}", namespace?, name?))
    };
    let marked = || {
        write
            .marks
            .own(mark)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
    };
    object
        .and_then(labelled)
        .or_else(|| labelled(write.sent()?))
        .or_else(marked)
}

/// What a merge patch, a whole status or a JSON patch sets under `status`.
fn sent_status<'w>(write: &'w Write, key: &str) -> Option<&'w Json> {
    let sent = write.sent()?;
    let Some(operations) = sent.as_array() else {
        return sent["status"].get(key);
    };
    operations
        .iter()
        .rfind(|operation| operation["path"] == format!("/status/{key}"))?
        .get("value")
}

/// The same, or else what the response holds there.
fn status<'w>(write: &'w Write, key: &str) -> Option<&'w Json> {
    sent_status(write, key).or_else(|| write.response()?["status"].get(key))
}

/// A Git revision is `<ref>@sha1:<sha>`, or `sha1:<sha>` when pinned; before Flux 2.0, `<ref>/<sha>`.
fn commit_of(revision: &str) -> Option<&str> {
    let last = revision.rsplit(['@', '/']).next()?;
    let commit = last
        .strip_prefix("sha1:")
        .or(Some(last).filter(|bare| bare.len() == 40))?;
    let is_hex = !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex.then_some(commit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_git_revision_has_a_commit() {
        assert_eq!(commit_of("a@b@sha1:12ab"), Some("12ab"));
        assert_eq!(commit_of("release/one@sha1:12ab"), Some("12ab"));
        assert_eq!(commit_of(&"c".repeat(40)), Some(&*"c".repeat(40)));
        assert_eq!(commit_of("latest@sha256:12ab"), None);
        assert_eq!(commit_of("1.4.0"), None);
    }
}
