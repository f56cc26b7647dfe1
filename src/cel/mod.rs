//! CEL as Kubernetes has it: check, evaluate, count cost.
//!
//! Follows cel-go, with the options of `k8s.io/apiserver/pkg/cel/environment/base.go`.
//!
//! [`Program::compile`] takes text through `syntax` and `check`, and [`Program::evaluate`] runs it
//! in `eval`. A new function is one entry in a file of `library`. A module uses only those in the
//! groups above its own, and its neighbours.

// Words and types.
mod compile_error;
mod dialect;
mod environment;
mod error;
mod type_names;
mod types;

// What a value can hold. None of these knows of a value.
mod authorizer;
mod go;
pub(crate) mod names;
mod quantity;

// Values.
mod compare;
mod declared;
mod display;
mod effort;
mod patch;
mod value;

// Functions.
pub(crate) mod formats;
mod function;
mod library;

// Expressions.
mod program;
mod syntax;

// What is done with one.
mod check;
mod eval;
mod explain;
mod survey;

#[cfg(test)]
mod testing;

pub(crate) use authorizer::{Access, Authorizer, Check, Decision, ResourceAccess, Subject};
pub(crate) use compile_error::CompileError;
pub(crate) use declared::field_names;
pub(crate) use dialect::Dialect;
pub(crate) use display::quote;
pub(crate) use effort::Effort;
pub(crate) use environment::Environment;
pub(crate) use error::{Error, Failure, Unknown};
pub(crate) use eval::{Activation, Trace};
pub(crate) use explain::Branch;
pub(crate) use go::fmt::{go_float, go_quote};
pub(crate) use library::regex::is_match;
pub(crate) use program::Program;
pub(crate) use quantity::Quantity;
pub(crate) use survey::{Model, Outline, Plain, Possible, Survey};
pub(crate) use syntax::is_identifier;
pub(crate) use type_names::{JSON_PATCH, OBJECT};
pub(crate) use types::{Record, Type};
pub(crate) use value::{Fields, Outcome, Unseen, Value};
