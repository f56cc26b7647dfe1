//! kube-apiserver's write path, as a pure function. It knows nothing of Cloud-Native DCS.
//!
//! Start at [`stages`], which follows `k8s.io/apiserver/pkg/endpoints/handlers/create.go` and `update.go`.

mod caveats;
mod cluster;
mod crd;
mod decision;
mod field;
mod group_version;
mod kinds;
mod managed;
mod namespace;
mod plugin;
mod precedents;
mod profile;
mod rbac;
mod request;
mod requests;
mod review;
mod schema;
mod selector;
mod served;
mod stages;
mod stand_ins;
mod state;
mod status;
mod user;
mod variable;
mod webhook;
mod workload;

pub(crate) use cluster::Cluster;
pub(crate) use crd::Crd;
pub(crate) use decision::{Answer, Decision, Doubt, Remark};
pub(crate) use group_version::{GroupResource, GroupVersionKind, GroupVersionResource};
pub(crate) use kinds::Kinds;

pub(crate) use namespace::NAME_LABEL;
pub(crate) use precedents::Precedents;
pub(crate) use profile::{KubeVersion, Profile};
pub(crate) use rbac::{Grant, Member, Names, Rbac, Right};
pub(crate) use request::{Body, Operation, Request};
pub(crate) use requests::Requests;
pub(crate) use review::Review;

pub(crate) use plugin::Plugin;
pub(crate) use schema::Misfit;
pub(crate) use selector::Selector;
pub(crate) use stages::{
    Asking, Client, Depth, Draft, FieldValidation, PatchType, Sending, Server, admit,
};
pub(crate) use status::{Reason, Refusal};
pub(crate) use user::{AUTHENTICATED, MASTERS_GROUP, ServiceAccount, User};
pub(crate) use workload::pod_of;
