//! Finds the overloads that a call could mean.

use std::ops::Range;

use super::Checker;
use crate::cel::CompileError;
use crate::cel::library::{self, Signature};
use crate::cel::syntax::Call;
use crate::cel::types::Type;
use crate::document::did_you_mean;

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &mut Call) -> Type {
        // `sets.contains(a, b)` parses as a method of `sets`.
        let receiver = call
            .arguments
            .first()
            .filter(|_| call.is_method)
            .and_then(|first| first.dotted_name());
        let qualified = receiver.map(|receiver| format!("{receiver}.{}", call.name));
        if let Some(name) = qualified.filter(|name| library::named(name).next().is_some()) {
            call.name_span.start = call.arguments.remove(0).span.start;
            (call.name, call.is_method) = (name, false);
        }
        let arguments: Vec<_> = call
            .arguments
            .iter_mut()
            .map(|argument| self.infer(argument))
            .collect();
        let minor = self.environment.dialect.libraries;
        let mut results = Vec::new();
        for function in
            library::named(&call.name).filter(|f| f.is_method == call.is_method && f.is_in(minor))
        {
            let fitting = self.results(function.signatures, &arguments);
            call.candidates
                .extend((!fitting.is_empty()).then_some(function));
            results.extend(fitting);
        }
        call.is_resolved = results.len() == 1;
        common(results).unwrap_or_else(|| {
            let error = match library::named(&call.name)
                .map(|function| function.since)
                .min()
            {
                None => CompileError::new(
                    call.name_span.clone(),
                    format!("undeclared function `{}`", call.name),
                )
                .help(did_you_mean(&call.name, &library::names(minor))),
                Some(since) if since > minor => {
                    library::too_new(call.name_span.clone(), &format!("`{}`", call.name), since)
                }
                Some(_) => {
                    self.no_overload(&call.name, call.is_method, &arguments, &call.name_span)
                }
            };
            self.fail(error)
        })
    }

    pub(super) fn operator(
        &mut self,
        name: &str,
        signatures: &[Signature],
        found: &[Type],
        span: &Range<usize>,
    ) -> Type {
        common(self.results(signatures, found))
            .unwrap_or_else(|| self.fail(self.no_overload(name, false, found, span)))
    }

    /// The result of each signature that fits. What an earlier one binds holds for the later ones, as in cel-go.
    fn results(&mut self, signatures: &[Signature], arguments: &[Type]) -> Vec<Type> {
        let mut results = Vec::new();
        for (parameters, result) in signatures
            .iter()
            .filter(|(parameters, _)| parameters.len() == arguments.len())
        {
            let variables = [self.bindings.fresh(), self.bindings.fresh()];
            let parameters: Vec<_> = parameters
                .iter()
                .map(|parameter| parameter.to_type(&variables))
                .collect();
            if self.bindings.assign(arguments.iter().zip(&parameters)) {
                results.push(self.bindings.substitute(&result.to_type(&variables)));
            }
        }
        results
    }

    fn no_overload(
        &self,
        name: &str,
        is_method: bool,
        found: &[Type],
        span: &Range<usize>,
    ) -> CompileError {
        let found: Vec<_> = found
            .iter()
            .map(|of| self.bindings.finish(of).to_string())
            .collect();
        let applied = match found.split_first() {
            Some((receiver, rest)) if is_method => format!("{receiver}.({})", rest.join(", ")),
            _ => format!("({})", found.join(", ")),
        };
        CompileError::new(span.clone(), format!("no overload of `{name}` takes `{applied}`"))
            .help("CEL converts nothing by itself: check the arguments, or use `int()`, `double()` or `string()`")
    }
}

fn common(results: Vec<Type>) -> Option<Type> {
    results
        .into_iter()
        .reduce(|common, next| if common == next { common } else { Type::Dyn })
}
