//! A request from the log that admission was asked about.

use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

use super::marks::{Failure, Marks};
use crate::document::Json;
use crate::server::{GroupResource, GroupVersionResource, Operation, ServiceAccount, User};

/// A create, update, patch, delete or connect that succeeded, or may have, or that a policy denied.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) audit_id: String,
    pub(crate) time: String,
    pub(crate) verb: String,
    pub(crate) operation: Operation,
    pub(crate) resource: GroupVersionResource,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    /// Empty for a collection, and for a generated name that the log does not show.
    pub(crate) name: String,
    /// As admission saw them: the impersonated user where there is one.
    pub(crate) user: User,
    /// Who signed in.
    pub(crate) real_user: String,
    pub(crate) user_agent: String,
    pub(crate) is_dry_run: bool,
    pub(super) field_manager: String,
    pub(super) field_validation: String,
    pub(super) doubt: Option<Doubt>,
    /// The bodies were logged, and then cut out for their size.
    pub(super) is_truncated: bool,
    pub(super) marks: Marks,
    /// What the export does not say of `user`.
    pub(super) lack: Option<Lack>,
    /// A policy refused it, so it changed nothing.
    pub(super) denial: Option<Failure>,
    pub(super) request_body: Option<LoggedBody>,
    pub(super) response_body: Option<LoggedBody>,
}

/// Why the log does not show whether a write took effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// There is only the stage `RequestReceived`, which does not even show impersonation.
    Unanswered,
    /// The server timed out or panicked, which does not stop a write that is under way.
    Interrupted,
    /// The query of a delete asks for a dry run. Its body would overrule that, and is not logged.
    MaybeDryRun,
}

impl Doubt {
    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::Unanswered => {
                "the log lacks the answer; servers before 1.37 drop that of an apply sent as YAML"
            }
            Self::Interrupted => "the server timed out or panicked, and may have made the change",
            Self::MaybeDryRun => {
                "only the body of a delete shows a dry run; the audit level RequestResponse would settle it"
            }
        }
    }
}

/// Either could have let in a write that seems to have had no way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lack {
    Groups,
    Impersonation,
}

impl Lack {
    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::Groups => {
                "the log lacks the requester's groups; with a policy installed, its marks would settle it"
            }
            Self::Impersonation => {
                "the export does not say whom the requester acted as; the server's own events would settle it"
            }
        }
    }
}

/// Names one object, whatever its version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ObjectKey {
    pub(super) resource: GroupResource,
    pub(super) namespace: String,
    pub(super) name: String,
}

/// `namespace/name`, or as much of it as there is.
impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(if self.name.is_empty() {
            "*"
        } else {
            &self.name
        })
    }
}

/// JSON as it stood in the log.
#[derive(Clone, Debug)]
pub(super) struct Raw(Arc<str>);

impl Raw {
    pub(super) fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }

    pub(super) fn parse(&self) -> serde_json::Result<Json> {
        serde_json::from_str(&self.0)
    }
}

/// Most writes are settled without their bodies, so one stays text until it is needed.
#[derive(Debug)]
pub(super) struct LoggedBody {
    pub(super) raw: Raw,
    parsed: OnceCell<serde_json::Result<Json>>,
}

impl LoggedBody {
    pub(super) fn new(text: &str) -> Self {
        Self {
            raw: Raw::new(text),
            parsed: OnceCell::new(),
        }
    }

    /// A failure is kept for [`Write::body_failure`].
    fn json(&self) -> Option<&Json> {
        self.parsed.get_or_init(|| self.raw.parse()).as_ref().ok()
    }
}

impl Write {
    /// What the client sent: an object, a patch, or the options of a delete.
    pub(super) fn sent(&self) -> Option<&Json> {
        self.request_body.as_ref()?.json()
    }

    /// An apply has a kind, and may remove fields that it does not name.
    pub(super) fn merge_patch(&self) -> Option<&Json> {
        let sent = self.sent().filter(|_| self.verb == "patch")?;
        (sent.is_object() && sent.get("kind").is_none()).then_some(sent)
    }

    pub(super) fn response(&self) -> Option<&Json> {
        self.response_body.as_ref()?.json()
    }

    /// Why a body that was needed could not be parsed.
    pub(super) fn body_failure(&self) -> Option<&serde_json::Error> {
        [&self.request_body, &self.response_body]
            .into_iter()
            .flatten()
            .find_map(|body| body.parsed.get()?.as_ref().err())
    }

    /// False for a connection, a denied write, and what is known to be a dry run.
    pub(super) fn may_have_changed(&self) -> bool {
        match self.operation {
            _ if self.denial.is_some() => false,
            Operation::Connect => false,
            Operation::Delete => !self.is_dry_run || self.doubt.is_some(),
            Operation::Create | Operation::Update => !self.is_dry_run,
        }
    }

    pub(super) fn is_for_collection(&self) -> bool {
        self.verb == "deletecollection"
    }

    pub(super) fn is_for_secret(&self) -> bool {
        self.resource.is("", "secrets")
    }

    pub(super) fn is_for_namespace(&self) -> bool {
        self.resource.is("", "namespaces")
    }

    /// Of the object `name`, in this write's resource and namespace.
    pub(super) fn key(&self, name: &str) -> ObjectKey {
        ObjectKey {
            resource: self.resource.unversioned(),
            namespace: self.namespace.clone(),
            name: name.to_owned(),
        }
    }

    /// `plural.group`, with any subresource.
    pub(crate) fn resource_name(&self) -> String {
        let GroupVersionResource {
            group, resource, ..
        } = &self.resource;
        let dot = if group.is_empty() { "" } else { "." };
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        [resource, dot, group, slash, &self.subresource].concat()
    }

    /// Who signed in, if they acted as another.
    pub(super) fn impersonator(&self) -> Option<&str> {
        (self.real_user != self.user.username).then_some(&self.real_user)
    }

    /// The program, without its platform.
    pub(super) fn client(&self) -> &str {
        self.user_agent.split(' ').next().unwrap_or_default()
    }
}

/// Any other user is taken for a person.
pub(super) fn is_account(username: &str) -> bool {
    ServiceAccount::from_username(username).is_some()
}

/// The kind of the options that admission is shown, if this subresource opens a connection.
///
/// These are the `Connecter`s of `k8s.io/kubernetes/pkg/registry/core`.
pub(super) fn connect_kind(group: &str, resource: &str, subresource: &str) -> Option<&'static str> {
    Some(match (group, resource, subresource) {
        ("", "pods", "exec") => "PodExecOptions",
        ("", "pods", "attach") => "PodAttachOptions",
        ("", "pods", "portforward") => "PodPortForwardOptions",
        ("", "pods", "proxy") => "PodProxyOptions",
        ("", "nodes", "proxy") => "NodeProxyOptions",
        ("", "services", "proxy") => "ServiceProxyOptions",
        _ => return None,
    })
}
