//! The names that an expression may use.
//!
//! Follows `cel/env.go` of cel-go.

use super::dialect::Dialect;
use super::types::Type;

/// What an expression may refer to.
#[derive(Clone, Debug)]
pub(crate) struct Environment {
    pub(crate) dialect: Dialect,
    pub(crate) globals: Vec<(&'static str, Type)>,
    /// Whether it may build an `Object` or a `JSONPatch`.
    pub(crate) is_for_mutation: bool,
}
