//! Finds the overloads that a call could mean.
//!
//! Follows `checkCall` and `resolveOverload` in `checker/checker.go` of cel-go.

use std::ops::Range;

use super::unify::Bindings;
use crate::cel::compile_error::CompileError;
use crate::cel::function::Signature;
use crate::cel::library;
use crate::cel::syntax::{Call, Expr};
use crate::cel::types::Type;
use crate::document::did_you_mean;

/// `sets.contains(a, b)` parses as a method of `sets`, and here becomes the function that it is.
pub(super) fn join_namespace(call: &mut Call) {
    if !call.is_method {
        return;
    }
    let Some(namespace) = call.arguments.first().and_then(Expr::dotted_name) else {
        return;
    };
    let name = format!("{namespace}.{}", call.name);
    if library::named(&name).next().is_some() {
        call.name_span.start = call.arguments.remove(0).span.start;
        call.name = name;
        call.is_method = false;
    }
}

/// The type of its result. The functions that fit are noted in `call`.
pub(super) fn of_call(
    call: &mut Call,
    arguments: &[Type],
    kubernetes_minor: u32,
    bindings: &mut Bindings,
) -> Result<Type, CompileError> {
    let mut results = Vec::new();
    for function in library::named(&call.name) {
        if function.is_method != call.is_method || !function.is_in(kubernetes_minor) {
            continue;
        }
        let fitting = fitting_results(function.signatures, arguments, bindings);
        if !fitting.is_empty() {
            call.candidates.push(function);
        }
        results.extend(fitting);
    }
    call.is_resolved = results.len() == 1;
    common(results).ok_or_else(|| why_none_fits(call, arguments, kubernetes_minor, bindings))
}

pub(super) fn of_operator(
    symbol: &str,
    signatures: &[Signature],
    operands: &[Type],
    span: &Range<usize>,
    bindings: &mut Bindings,
) -> Result<Type, CompileError> {
    let results = fitting_results(signatures, operands, bindings);
    common(results).ok_or_else(|| no_overload(symbol, &listed(operands, bindings), span.clone()))
}

/// The result of each signature that fits. What an earlier one binds holds for the later ones, as
/// in cel-go.
fn fitting_results(
    signatures: &[Signature],
    arguments: &[Type],
    bindings: &mut Bindings,
) -> Vec<Type> {
    let mut results = Vec::new();
    for (parameters, result) in signatures {
        if parameters.len() != arguments.len() {
            continue;
        }
        let (a, b) = (bindings.fresh(), bindings.fresh());
        let parameters: Vec<_> = parameters.iter().map(|one| one.to_type(&a, &b)).collect();
        if bindings.assign(arguments.iter().zip(&parameters)) {
            results.push(bindings.substitute(&result.to_type(&a, &b)));
        }
    }
    results
}

/// `dyn` where they differ.
fn common(results: Vec<Type>) -> Option<Type> {
    results
        .into_iter()
        .reduce(|common, next| if common == next { common } else { Type::Dyn })
}

fn why_none_fits(
    call: &Call,
    arguments: &[Type],
    kubernetes_minor: u32,
    bindings: &Bindings,
) -> CompileError {
    let (name, span) = (&call.name, call.name_span.clone());
    let Some(since) = library::named(name).map(|function| function.since).min() else {
        return CompileError::new(span, format!("undeclared function `{name}`"))
            .help(did_you_mean(name, &library::names(kubernetes_minor)));
    };
    if since > kubernetes_minor {
        return CompileError::too_new(span, &format!("`{name}`"), since);
    }
    let given = match arguments {
        [receiver, rest @ ..] if call.is_method => {
            format!("{}.{}", bindings.finish(receiver), listed(rest, bindings))
        }
        _ => listed(arguments, bindings),
    };
    no_overload(name, &given, span)
}

/// Such as `(int, string)`.
fn listed(types: &[Type], bindings: &Bindings) -> String {
    let names: Vec<_> = types
        .iter()
        .map(|of| bindings.finish(of).to_string())
        .collect();
    format!("({})", names.join(", "))
}

fn no_overload(name: &str, given: &str, span: Range<usize>) -> CompileError {
    CompileError::new(span, format!("no overload of `{name}` takes `{given}`")).help(
        "CEL converts nothing by itself: check the arguments, \
         or use `int()`, `double()` or `string()`",
    )
}
