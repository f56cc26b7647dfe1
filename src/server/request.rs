//! A request as admission sees it.
//!
//! Follows `k8s.io/apiserver/pkg/admission/attributes.go`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::group_version::{GroupVersionKind, GroupVersionResource};
use super::namespace::NAME_LABEL;
use super::user::User;
use crate::cel::{ResourceAccess, Unseen, Value};
use crate::document::{Deferred, Json};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub(crate) const WRITES: [Self; 3] = [Self::Create, Self::Update, Self::Delete];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }

    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Connect => "connect",
        }
    }

    /// The options of a request that sets none.
    pub(crate) fn plain_options(self) -> Json {
        let kind = match self {
            Self::Create => "CreateOptions",
            Self::Update => "UpdateOptions",
            Self::Delete => "DeleteOptions",
            Self::Connect => return Json::Null,
        };
        json!({"apiVersion": "meta.k8s.io/v1", "kind": kind})
    }
}

/// An object, or null where there is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub(crate) json: Deferred,
    /// Set when `json` holds only what is known of it. A null there stands for a field known to be
    /// absent.
    pub(crate) unseen: Option<Unseen>,
}

impl Body {
    pub(crate) fn value(&self) -> Value<'_> {
        match &self.unseen {
            Some(unseen) => Value::Unseen(&self.json, unseen),
            None => Value::from(&*self.json),
        }
    }

    /// A namespace of which only the name is known.
    pub(crate) fn unseen_namespace(name: &str, cause: &str) -> Self {
        let json = json!({"metadata": {"name": name, "labels": {NAME_LABEL: name}}});
        Self {
            json: json.into(),
            unseen: Some(Unseen {
                cause: cause.into(),
                differs: false,
            }),
        }
    }
}

impl<J: Into<Deferred>> From<J> for Body {
    fn from(json: J) -> Self {
        Self {
            json: json.into(),
            unseen: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub(crate) uid: String,
    pub(crate) kind: GroupVersionKind,
    pub(crate) resource: GroupVersionResource,
    /// Then `resource` holds the kind, which is fit only to be shown.
    pub(crate) lacks_plural: bool,
    pub(crate) subresource: String,
    pub(crate) name: String,
    /// Empty for a cluster-scoped object; for a Namespace, its name.
    pub(crate) namespace: String,
    pub(crate) operation: Operation,
    pub(crate) user: User,
    pub(crate) object: Body,
    pub(crate) old_object: Body,
    pub(crate) dry_run: bool,
    pub(crate) options: Json,
    /// So no client has named itself in `managedFields` or in the options.
    pub(crate) is_from_manifest: bool,
    /// Stands in for the cluster's own Namespace.
    pub(crate) namespace_object: Option<Body>,
}

impl Request {
    pub(crate) fn is_for_namespace(&self) -> bool {
        self.resource.is("", "namespaces")
    }

    /// The URL of a Namespace makes it its own namespace.
    pub(super) fn set_name(&mut self, name: String) {
        if self.is_for_namespace() {
            self.namespace.clone_from(&name);
        }
        self.name = name;
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_for_namespace()
    }

    /// Gives the operation's objects with only their identity known. An update is taken to change
    /// something.
    pub(crate) fn with_unseen_objects(self, cause: &str) -> Self {
        let body = Body {
            json: self.identity().into(),
            unseen: Some(Unseen {
                cause: cause.into(),
                differs: true,
            }),
        };
        let (object, old_object) = match self.operation {
            Operation::Create | Operation::Connect => (body, Body::default()),
            Operation::Update => (body.clone(), body),
            Operation::Delete => (Body::default(), body),
        };
        Self {
            object,
            old_object,
            ..self
        }
    }

    /// As much of its object as the URL gives away.
    fn identity(&self) -> Json {
        let mut json = json!({"apiVersion": self.kind.api_version(), "metadata": {}});
        if !self.kind.kind.is_empty() {
            json["kind"] = self.kind.kind.as_str().into();
        }
        if !self.name.is_empty() {
            json["metadata"]["name"] = self.name.as_str().into();
        }
        if self.is_namespaced() {
            json["metadata"]["namespace"] = self.namespace.as_str().into();
        }
        json
    }

    pub(crate) fn access(&self) -> ResourceAccess {
        ResourceAccess {
            group: self.resource.group.clone(),
            resource: self.resource.resource.clone(),
            subresource: self.subresource.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// `namespace/name`, or as much of it as there is.
    pub(crate) fn object_name(&self) -> String {
        let name = if self.name.is_empty() {
            "*"
        } else {
            &self.name
        };
        if self.is_namespaced() {
            format!("{}/{name}", self.namespace)
        } else {
            name.to_owned()
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        let (verb, resource) = (self.operation.verb(), self.resource.unversioned());
        write!(
            f,
            "{verb} {resource}{slash}{} {} as {}",
            self.subresource,
            self.object_name(),
            self.user.username
        )
    }
}
