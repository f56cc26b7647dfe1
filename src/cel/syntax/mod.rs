//! CEL's grammar, and the tree that it gives.
//!
//! Follows `parser/gen/CEL.g4` of cel-go.

mod lexer;
mod macros;
mod parser;
mod tree;

pub(crate) use lexer::is_identifier;
pub(super) use parser::parse;
pub(super) use tree::{Call, Conditional, Expr, Index, Item, Kind, Lookup, Loop, Macro};
