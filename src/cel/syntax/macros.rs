//! Tells macros from calls, by name and number of arguments.
//!
//! Follows `parser/macro.go` of cel-go, and the macros of `ext/comprehensions.go`, `ext/lists.go`
//! and `cel/library.go`.

use super::tree::{Expr, Kind, Lookup, Macro};
use crate::cel::compile_error::CompileError;

/// The name under which cel-go's expansion keeps its result.
const ACCUMULATOR: &str = "__result__";

/// One way to write a macro.
pub(super) struct Form {
    pub(super) kind: Macro,
    /// How many of its first arguments name variables.
    pub(super) variable_count: usize,
    /// The Kubernetes minor that first accepts it.
    pub(super) since: u32,
}

pub(super) fn find(name: &str, argument_count: usize) -> Option<Form> {
    let (kind, variable_count, since) = match (name, argument_count) {
        ("all", 2) => (Macro::All, 1, 0),
        ("exists", 2) => (Macro::Exists, 1, 0),
        ("exists_one", 2) => (Macro::ExistsOne, 1, 0),
        ("map", 2 | 3) | ("filter", 2) => (Macro::ToList, 1, 0),
        ("optMap", 2) => (Macro::OptMap, 1, 0),
        ("optFlatMap", 2) => (Macro::OptFlatMap, 1, 0),
        ("all", 3) => (Macro::All, 2, 33),
        ("exists", 3) => (Macro::Exists, 2, 33),
        ("exists_one" | "existsOne", 3) => (Macro::ExistsOne, 2, 33),
        ("transformList", 3 | 4) => (Macro::ToList, 2, 33),
        ("transformMap", 3 | 4) => (Macro::TransformMap, 2, 33),
        ("transformMapEntry", 3 | 4) => (Macro::TransformMapEntry, 2, 33),
        ("sortBy", 2) => (Macro::SortBy, 1, 35),
        _ => return None,
    };
    Some(Form {
        kind,
        variable_count,
        since,
    })
}

pub(super) fn has(argument: Expr) -> Result<Kind, CompileError> {
    match argument.kind {
        Kind::Select(operand, field, Lookup::Required | Lookup::Presence) => {
            Ok(Kind::Select(operand, field, Lookup::Presence))
        }
        _ => {
            let message = "`has()` takes a field, as in `has(object.spec)`";
            Err(CompileError::new(argument.span, message)
                .help("test for a key with `'key' in map`"))
        }
    }
}

/// The variables that the macro `name` binds.
pub(super) fn variables(
    name: &str,
    arguments: impl Iterator<Item = Expr>,
) -> Result<Vec<String>, CompileError> {
    let mut variables = Vec::new();
    for argument in arguments {
        if let Kind::Name(variable) = argument.kind
            && variable != ACCUMULATOR
            && !variables.contains(&variable)
        {
            variables.push(variable);
            continue;
        }
        let message = format!("`{name}` needs a new, simple name here");
        return Err(CompileError::new(argument.span, message)
            .help("write it as in `list.all(item, item > 0)`"));
    }
    Ok(variables)
}
