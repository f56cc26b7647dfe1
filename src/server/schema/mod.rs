//! One structural schema type, for custom resources and built-in kinds alike.
//!
//! Follows `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/structural.go`.

mod go_type;
mod open_api;
mod structural;

pub(super) use go_type::GoType;
pub(crate) use structural::Misfit;
pub(super) use structural::{Schema, Type};
