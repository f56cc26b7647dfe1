//! Calls of functions and operators: the arguments, the choice of an overload, and the charge.
//!
//! Follows `evalBinary` and `evalVarArgs` in `interpreter/interpretable.go` of cel-go.

use smallvec::SmallVec;

use super::Evaluator;
use crate::cel::dialect::CEL_GO_0_29;
use crate::cel::error::Error;
use crate::cel::function::{Cost, Function, choose};
use crate::cel::library::time;
use crate::cel::syntax::{Call, Expr};
use crate::cel::value::{Outcome, Unseen, Value};
use crate::document::Json;

impl<'a> Evaluator<'a, '_> {
    pub(super) fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        if let ("or" | "orValue", [first, fallback]) =
            (call.name.as_str(), call.arguments.as_slice())
        {
            return self.fall_back(call, first, fallback);
        }
        let mut arguments = SmallVec::<[Value<'a>; 2]>::new();
        let mut failure = None;
        for (index, argument) in call.arguments.iter().enumerate() {
            let value = self.evaluate(argument).unwrap_or_else(|error| {
                failure.get_or_insert(error);
                // The call is still charged, and the server gives an error the size of a null.
                Value::Null
            });
            arguments.push(value);
            // A call that left an argument unevaluated costs nothing.
            let is_last = index + 1 == call.arguments.len();
            if let Some(error) = failure.take_if(|_| !is_last && stops_at_an_error(call)) {
                return Err(error);
            }
        }
        let (outcome, cost) = self.apply(call, &arguments, failure);
        self.charge(cost).and(outcome)
    }

    /// `or` and `orValue`, which evaluate their argument only if it is needed, and cost nothing.
    fn fall_back(&mut self, call: &Call, first: &'a Expr, fallback: &'a Expr) -> Outcome<'a> {
        match self.evaluate(first)? {
            Value::Optional(None) => self.evaluate(fallback),
            Value::Optional(Some(value)) if call.name == "orValue" => Ok(Value::clone(&value)),
            present @ Value::Optional(_) => Ok(present),
            _ if self.dialect.libraries >= CEL_GO_0_29 => Err(Error::no_such_overload()),
            other => Ok(other),
        }
    }

    /// The outcome and its cost. `failure` is that of the first argument that failed.
    fn apply(
        &self,
        call: &Call,
        arguments: &[Value<'a>],
        failure: Option<Error>,
    ) -> (Outcome<'a>, u64) {
        let chosen = choose(&call.candidates, arguments);
        let outcome = match (failure, chosen) {
            (Some(error), _) => Err(error),
            (None, Some(function))
                if self.dialect.libraries >= CEL_GO_0_29
                    && let Some(error) = time::refusal_of_zone(function, arguments) =>
            {
                Err(error)
            }
            (None, Some(function)) => self.run(function, arguments),
            (None, None) => Err(Error::no_such_overload()),
        };
        // A call that no overload takes is charged too.
        let charged = chosen.or(call.candidates.first().copied());
        let cost = match charged.map(|function| function.cost) {
            Some(Cost::WhenResolved(cost)) if call.is_resolved => cost(arguments, &outcome),
            Some(Cost::Library(cost)) if self.dialect.charges_libraries => {
                cost(arguments, &outcome)
            }
            _ => 1,
        };
        (outcome, cost)
    }

    fn run(&self, function: &Function, arguments: &[Value<'a>]) -> Outcome<'a> {
        if let Some(outcome) = with_unseen(function.name, arguments) {
            return outcome;
        }
        let effort = self.activation.effort();
        effort.spend((function.effort)(arguments))?;
        if (function.reads_items)(arguments) {
            for argument in arguments {
                effort.require_known(argument)?;
            }
        }
        (function.run)(arguments)
    }
}

/// cel-go evaluates both arguments of a binary call, unless it has compiled the second as a regex.
fn stops_at_an_error(call: &Call) -> bool {
    call.arguments.len() > 2 || call.pattern().and_then(Expr::constant).is_some()
}

/// The outcome of a call that is given an unseen object; `None` where the function can run as
/// usual.
fn with_unseen<'a>(function: &str, arguments: &[Value<'a>]) -> Option<Outcome<'a>> {
    let (known, unseen) = arguments.iter().find_map(|argument| match argument {
        Value::Unseen(known, unseen) => Some((known, unseen)),
        _ => None,
    })?;
    match function {
        // These never look inside.
        "dyn" | "type" | "optional.of" => None,
        "==" if sides_differ(known, unseen, arguments) => Some(Ok(false.into())),
        "!=" if sides_differ(known, unseen, arguments) => Some(Ok(true.into())),
        _ => Some(Err(unseen.error())),
    }
}

/// An unseen value is a map, so it differs from what is not. A whole object may be taken to differ
/// from any other, but not one of its parts.
fn sides_differ(known: &Json, unseen: &Unseen, sides: &[Value<'_>]) -> bool {
    let is_whole_object = known.get("metadata").is_some();
    let is_beside_no_map = sides
        .iter()
        .any(|side| !matches!(side, Value::Map(_) | Value::Unseen(..)));
    unseen.differs && is_whole_object || is_beside_no_map
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn a_fallback_is_evaluated_only_when_it_is_needed() {
        assert_answers(&[
            ("object.?size.orValue(object.absent)", "3"),
            ("object.?absent.or(object.?name)", "optional.of('pump')"),
        ]);
    }

    #[test]
    fn an_overload_is_chosen_by_the_values() {
        assert_answers(&[
            ("object.name.indexOf('m')", "2"),
            ("object.flows.indexOf(5)", "2"),
            ("object.size.indexOf(5)", "error: no such overload"),
        ]);
    }

    #[test]
    fn an_unseen_object_is_compared_only_where_its_content_cannot_matter() {
        assert_answers(&[
            ("unseen == null", "false"),
            ("unseen != object", "true"),
            ("type(unseen) == map", "true"),
            ("unseen.metadata == object.labels", "unknown: no body"),
            ("size(unseen)", "unknown: no body"),
        ]);
    }
}
