//! Computes constants ahead, exactly where the server does: what it folds costs nothing at run
//! time, and a failure here refuses the policy.
//!
//! Follows `decOptimize` and `decRegexOptimizer` in `interpreter/decorators.go` of cel-go.

use crate::cel::compile_error::CompileError;
use crate::cel::error::Error;
use crate::cel::eval::{build_list, build_map};
use crate::cel::function::choose;
use crate::cel::go::regexp;
use crate::cel::syntax::{Call, Expr, Kind};
use crate::cel::value::{Outcome, Value};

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
    let folded = match &mut expr.kind {
        // What is not all constant, or cannot be built, is left for run time.
        Kind::List(items) => build_list(items, constant).ok().map(Kind::Constant),
        Kind::Map(entries) => build_map(entries, constant).ok().map(Kind::Constant),
        Kind::Index(index) => return check_key(&index.key),
        Kind::Call(call) if call.name == "in" => fold_membership(call),
        Kind::Call(call) if CONVERSIONS.contains(&call.name.as_str()) => fold_conversion(call)?,
        Kind::Call(call) => return check_pattern(call),
        _ => None,
    };
    if let Some(folded) = folded {
        expr.kind = folded;
    }
    Ok(())
}

fn constant(expr: &Expr) -> Outcome<'static> {
    expr.constant().cloned().ok_or_else(Error::no_such_overload)
}

fn check_key(key: &Expr) -> Result<(), CompileError> {
    if let Some(value) = key.constant()
        && !value.is_plain()
    {
        let message = format!("`{}` cannot be an index", value.type_name());
        return Err(CompileError::new(key.span.clone(), message));
    }
    Ok(())
}

fn check_pattern(call: &Call) -> Result<(), CompileError> {
    if let Some(pattern) = call.pattern()
        && let Some(text) = pattern.constant().and_then(Value::as_str)
        && let Err(error) = regexp::translate(text)
    {
        return Err(invalid(call, pattern, &error).help("the syntax is Go's RE2"));
    }
    Ok(())
}

fn fold_conversion(call: &Call) -> Result<Option<Kind>, CompileError> {
    let [only] = call.arguments.as_slice() else {
        return Ok(None);
    };
    let Some(arguments) = only.constant().map(std::slice::from_ref) else {
        return Ok(None);
    };
    let function = choose(&call.candidates, arguments).ok_or_else(Error::no_such_overload);
    match function.and_then(|function| (function.run)(arguments)) {
        Ok(value) => Ok(Some(Kind::Constant(value))),
        Err(error) => Err(invalid(call, only, &error)),
    }
}

fn fold_membership(call: &mut Call) -> Option<Kind> {
    if !call.is_resolved {
        return None;
    }
    let Value::List(list) = call.arguments.last()?.constant()?.clone() else {
        return None;
    };
    // The left side is then never evaluated, so an error in it is lost.
    if list.len() == 0 {
        return Some(Kind::Constant(false.into()));
    }
    if !list.iter().all(|item| item.is_plain()) {
        return None;
    }
    let wanted = call.arguments.swap_remove(0);
    Some(Kind::InConstants(Box::new(wanted), list))
}

fn invalid(call: &Call, argument: &Expr, error: &Error) -> CompileError {
    let message = format!("invalid argument of `{}`: {error}", call.name);
    CompileError::new(argument.span.clone(), message)
}
