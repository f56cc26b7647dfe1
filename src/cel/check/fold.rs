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

#[cfg(test)]
mod tests {
    use crate::cel::testing::{assert_answers, cost};

    #[test]
    fn a_bad_constant_refuses_the_policy_and_the_same_value_from_the_object_fails_it() {
        assert_answers(&[
            ("int('pump')", "refused: invalid argument of `int`…"),
            (
                "int(object.name)",
                "error: type conversion error from 'string' to 'int'",
            ),
            (
                "object.name.matches('(')",
                "refused: invalid argument of `matches`…",
            ),
            ("object[null]", "refused: `null_type` cannot be an index"),
        ]);
    }

    #[test]
    fn nothing_is_in_an_empty_list_not_even_an_error() {
        assert_answers(&[
            ("object.absent in []", "false"),
            ("object.absent in [1]", "error: no such key: absent"),
        ]);
    }

    #[test]
    fn what_is_folded_costs_nothing() {
        assert_eq!(cost("[[duration('1s')]]"), 0);
        assert_eq!(cost("object.size in [1, 2, 3]"), cost("object.size"));
        assert_eq!(cost("[object.size]"), cost("object.size") + 10);
    }
}
