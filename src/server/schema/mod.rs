//! One structural schema type, for custom resources and built-in kinds alike.
//!
//! Follows `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/structural.go`.

mod constraints;
mod go_type;
mod open_api;
mod structural;
mod view;

pub(super) use constraints::{Bound, Constraints, Count, Programs, Rule};
pub(super) use go_type::GoType;
pub(crate) use structural::Misfit;
pub(super) use structural::{Patching, Schema, Topology, Type};
pub(crate) use view::View;
