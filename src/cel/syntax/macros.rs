//! Tells macros from calls, by name and number of arguments.

use std::ops::Range;

use super::parser::{Parsed, Parser};
use super::{Call, Expr, Kind, Lookup, Loop, Macro};
use crate::cel::CompileError;
use crate::cel::library::too_new;

/// The macro, how many variables it binds, and the Kubernetes minor that first accepts it.
fn find(name: &str, argument_count: usize) -> Option<(Macro, usize, u32)> {
    Some(match (name, argument_count) {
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
    })
}

impl Parser<'_> {
    pub(super) fn function(
        name: &str,
        name_span: Range<usize>,
        mut arguments: Vec<Expr>,
    ) -> Parsed<Kind> {
        let is_has = name == "has" && arguments.len() == 1;
        match arguments.pop_if(|_| is_has) {
            None => Ok(Call::kind(name, name_span, false, arguments)),
            Some(Expr {
                kind: Kind::Select(operand, field, Lookup::Required | Lookup::Presence),
                ..
            }) => Ok(Kind::Select(operand, field, Lookup::Presence)),
            Some(other) => Err(CompileError::new(
                other.span,
                "`has()` takes a field, as in `has(object.spec)`",
            )
            .help("test for a key with `'key' in map`")),
        }
    }

    pub(super) fn method(
        &mut self,
        range: Expr,
        name: &str,
        span: Range<usize>,
        mut arguments: Vec<Expr>,
    ) -> Parsed<Kind> {
        let Some((kind, variable_count, since)) = find(name, arguments.len()) else {
            arguments.insert(0, range);
            return Ok(Call::kind(name, span, true, arguments));
        };
        if since > self.kubernetes_minor {
            return Err(too_new(span, &format!("this form of `{name}`"), since));
        }
        let mut variables = Vec::new();
        for argument in arguments.drain(..variable_count) {
            match argument.kind {
                Kind::Name(name) if !variables.contains(&name) && name != "__result__" => {
                    variables.push(name)
                }
                _ => {
                    return Err(CompileError::new(
                        argument.span,
                        format!("`{name}` needs a new, simple name here"),
                    )
                    .help("write it as in `list.all(item, item > 0)`"));
                }
            }
        }
        if name == "filter" {
            arguments.push(self.node(span.start, Kind::Name(variables.concat()))?);
        }
        let body = arguments
            .pop()
            .ok_or_else(|| CompileError::new(span, format!("`{name}` needs a body")))?;
        Ok(Kind::Loop(Box::new(Loop {
            kind,
            range,
            variables,
            filter: arguments.pop(),
            body,
        })))
    }
}
