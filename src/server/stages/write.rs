//! A write on its way through the stages.
//!
//! Stands for the request's context and `RequestScope` in `k8s.io/apiserver/pkg/endpoints/handlers/rest.go`.

use super::admit::Policies;
use crate::document::{Document, Problems};
use crate::server::cluster::Cluster;
use crate::server::decision::Decision;
use crate::server::request::{Operation, Request};
use crate::server::served::Served;
use crate::server::user::User;

/// A write as a person describes it.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    /// For a delete, the stored object.
    pub(crate) manifest: &'a Document,
    /// The stored object; for a subresource, its parent.
    pub(crate) old: Option<&'a Document>,
    pub(crate) operation: Operation,
    pub(crate) subresource: &'a str,
    pub(crate) user: &'a User,
}

impl<'a> Draft<'a> {
    pub(crate) fn create(manifest: &'a Document, user: &'a User) -> Self {
        Self {
            manifest,
            old: None,
            operation: Operation::Create,
            subresource: "",
            user,
        }
    }

    /// The object that the URL names.
    pub(super) fn target(self) -> &'a Document {
        self.old.unwrap_or(self.manifest)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Asking {
    /// Otherwise everyone is taken to be authorized.
    pub(crate) with_rbac: bool,
    /// Keep each step of admission, to explain it.
    pub(crate) with_trace: bool,
}

/// What the stages share. Each may change `request`, which admission gets in the end.
pub(super) struct Write<'w> {
    pub(super) draft: Draft<'w>,
    pub(super) asking: Asking,
    pub(super) cluster: &'w Cluster,
    pub(super) policies: &'w Policies,
    /// The resource that is written to.
    pub(super) parent: Served,
    /// The same, or its subresource.
    pub(super) served: Served,
    pub(super) request: Request,
    pub(super) warnings: &'w mut Problems,
}

/// A stage hands the write on, or ends it with a decision.
pub(super) type Passed = Result<(), Decision<'static>>;
