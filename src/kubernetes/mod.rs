//! What a cluster holds, and how a manifest becomes a request.

mod cluster;
mod crd;
pub(crate) mod fields;
mod kinds;
mod prepare;
mod rbac;
mod request;
mod requests;
mod review;
mod selector;
mod user;
mod variable;
mod version;

pub(crate) use cluster::Cluster;
pub(crate) use crd::Crd;
pub(crate) use kinds::{Conversion, GroupResource, GroupVersionKind, GroupVersionResource, Kinds, Served};
pub(crate) use prepare::{Draft, NamedInRules};
pub(crate) use request::{Body, Operation, Request};
pub(crate) use requests::Requests;
pub(crate) use review::Review;
pub(crate) use selector::Selector;
pub(crate) use user::{MASTERS_GROUP, ServiceAccount, User};
pub(crate) use variable::RequestVariable;
pub(crate) use version::KubeVersion;

pub(crate) const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";
