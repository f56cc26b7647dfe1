//! Computes constants ahead, exactly where the server does: what it folds costs nothing at run time, and a
//! failure here refuses the policy.

use crate::cel::CompileError;
use crate::cel::error::Error;
use crate::cel::eval::{build_list, build_map};
use crate::cel::library::{self, regex};
use crate::cel::syntax::{Call, Expr, Kind};
use crate::cel::value::Value;

const CONVERSIONS: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "duration",
    "dyn",
    "int",
    "string",
    "timestamp",
    "type",
    "uint",
];

pub(super) fn fold(expr: &mut Expr) -> Result<(), CompileError> {
    expr.kind.children_mut().into_iter().try_for_each(fold)?;
    let all_constant = expr
        .kind
        .children()
        .iter()
        .all(|child| child.constant().is_some());
    let constant = |expr: &Expr| expr.constant().cloned().ok_or_else(Error::no_such_overload);
    let folded = match &mut expr.kind {
        Kind::List(items) if all_constant => build_list(items, constant).ok().map(Kind::Constant),
        Kind::Map(entries) if all_constant => build_map(entries, constant).ok().map(Kind::Constant),
        Kind::Index(parts, _) => return check_index(&parts[1]),
        Kind::Call(call) => fold_call(call)?,
        _ => None,
    };
    if let Some(folded) = folded {
        expr.kind = folded;
    }
    Ok(())
}

fn is_plain(value: &Value<'_>) -> bool {
    matches!(
        value,
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Double(_) | Value::String(_)
    )
}

fn check_index(index: &Expr) -> Result<(), CompileError> {
    match index.constant().filter(|value| !is_plain(value)) {
        Some(value) => Err(CompileError::new(
            index.span.clone(),
            format!("`{}` cannot be an index", value.type_name()),
        )),
        None => Ok(()),
    }
}

fn fold_call(call: &mut Call) -> Result<Option<Kind>, CompileError> {
    let invalid = |argument: &Expr, error: Error| {
        CompileError::new(
            argument.span.clone(),
            format!("invalid argument of `{}`: {error}", call.name),
        )
    };
    match (call.name.as_str(), call.arguments.as_slice()) {
        (
            name,
            [
                only @ Expr {
                    kind: Kind::Constant(value),
                    ..
                },
            ],
        ) if CONVERSIONS.contains(&name) => {
            let arguments = std::slice::from_ref(value);
            let outcome = library::choose(&call.candidates, arguments)
                .and_then(|function| (function.run)(arguments));
            outcome
                .map(|value| Some(Kind::Constant(value)))
                .map_err(|error| invalid(only, error))
        }
        (
            "matches" | "find" | "findAll",
            [
                _,
                pattern @ Expr {
                    kind: Kind::Constant(Value::String(text)),
                    ..
                },
                ..,
            ],
        ) => regex::check(text)
            .map(|()| None)
            .map_err(|error| invalid(pattern, error).help("the syntax is Go's RE2")),
        (
            "in",
            [
                _,
                Expr {
                    kind: Kind::Constant(set @ Value::List(list)),
                    ..
                },
            ],
        ) if call.is_resolved => {
            if list.len() == 0 {
                return Ok(Some(Kind::Constant(false.into())));
            }
            let set = list.iter().all(|item| is_plain(&item)).then(|| set.clone());
            Ok(set.map(|set| Kind::InConstants(Box::new(call.arguments.swap_remove(0)), set)))
        }
        _ => Ok(None),
    }
}
