//! A write on its way through the stages.
//!
//! Stands for the request's context and `RequestScope` in `k8s.io/apiserver/pkg/endpoints/handlers/rest.go`.

use super::admit::{Outcome, Policies};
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
    pub(crate) client: Client<'a>,
}

/// How a client sends a write. The default sends the whole object, and says nothing of itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Client<'a> {
    pub(crate) sending: Sending,
    /// Without it, `managedFields` are left as they are.
    pub(crate) field_manager: Option<&'a str>,
    /// Without it, the server warns.
    pub(crate) validation: Option<FieldValidation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sending {
    #[default]
    Object,
    /// Server-side.
    Apply { is_forced: bool },
    /// The manifest is a patch of the stored object.
    Patch(PatchType),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PatchType {
    Merge,
    Json,
    Strategic,
}

/// What is done about an unknown or repeated field.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FieldValidation {
    #[value(alias = "false")]
    Ignore,
    Warn,
    #[value(alias = "true")]
    Strict,
}

impl Client<'_> {
    /// kubectl always names one for an apply, and the server demands it.
    pub(super) fn manager(&self) -> Option<&str> {
        let is_apply = matches!(self.sending, Sending::Apply { .. });
        self.field_manager.or(is_apply.then_some("kubectl"))
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn create(manifest: &'a Document, user: &'a User) -> Self {
        Self {
            manifest,
            old: None,
            operation: Operation::Create,
            subresource: "",
            user,
            client: Client::default(),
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
    pub(crate) depth: Depth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Depth {
    /// The object is not validated, so that a sketch of one reaches the policies.
    #[default]
    PolicyOnly,
    Whole,
}

/// What the stages share. Each may change `request`, which admission gets in the end.
pub(super) struct Write<'s, 'd> {
    pub(super) draft: Draft<'d>,
    pub(super) asking: Asking,
    pub(super) cluster: &'s Cluster,
    pub(super) policies: &'s Policies,
    /// The resource that is written to.
    pub(super) parent: Served,
    /// The same, or its subresource.
    pub(super) served: Served,
    pub(super) request: Request,
    /// What the stages have found out so far.
    pub(super) outcome: Outcome<'s>,
    pub(super) warnings: &'d mut Problems,
}

/// A stage hands the write on, or ends it with a decision.
pub(super) type Passed<'s> = Result<(), Decision<'s>>;
