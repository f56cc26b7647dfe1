//! The evaluator. It charges cost where cel-go's tracker does, so a limit is reached at the same
//! point.
//!
//! Follows `interpreter/interpretable.go` and `interpreter/runtimecost.go` of cel-go. Calls, loops
//! and paths each have a file, and recur into this one for their parts.

mod calls;
mod literals;
mod loops;
mod paths;
mod trace;

use std::cell::Cell;

pub(super) use literals::{build_list, build_map};
pub(super) use trace::Last;
pub(crate) use trace::Trace;

use super::Dialect;
use super::effort::Effort;
use super::error::{Error, Failure};
use super::program::Program;
use super::syntax::{Conditional, Expr, Kind};
use super::value::{Outcome, Value};

/// For one expression: `PerCallLimit` in `k8s.io/apiserver/pkg/apis/cel/config.go`.
const COST_LIMIT: u64 = 1_000_000;
const LIST_COST: u64 = 10;
const MAP_COST: u64 = 30;
const MESSAGE_COST: u64 = 40;

/// The values behind an environment's globals.
pub(crate) trait Activation<'a> {
    fn global(&self, name: &str) -> Outcome<'a>;
    /// A field of [`Value::Lazy`]; `None` when there is no such field.
    fn lazy_field(&self, name: &str) -> Option<Outcome<'a>>;
    fn effort(&self) -> &Effort;

    /// Is told when an operand or a whole expression is unknown.
    fn meet_unknown(&self) {}
}

impl Program {
    /// Adds its cost to `spent`.
    pub(crate) fn evaluate<'a>(
        &'a self,
        activation: &dyn Activation<'a>,
        spent: &Cell<u64>,
        trace: Option<&mut Trace>,
    ) -> Outcome<'a> {
        let mut evaluator = Evaluator {
            activation,
            locals: Vec::new(),
            unpaid: Vec::new(),
            cost: 0,
            dialect: self.dialect,
            trace,
        };
        let outcome = evaluator.evaluate(&self.root);
        spent.set(spent.get().saturating_add(evaluator.cost));
        // The limit stands even if an operand has absorbed its error.
        evaluator.charge(0)?;
        outcome.inspect_err(|error| evaluator.tell_of(error))
    }
}

struct Evaluator<'a, 'r> {
    activation: &'r dyn Activation<'a>,
    /// The variables of the macros under way, by slot.
    locals: Vec<Value<'a>>,
    unpaid: Vec<Unpaid>,
    cost: u64,
    dialect: Dialect,
    trace: Option<&'r mut Trace>,
}

/// What a local costs when it is first read.
struct Unpaid {
    slot: usize,
    cost: u64,
}

impl<'a> Evaluator<'a, '_> {
    /// Once over the limit every charge fails, so no `||` can carry the evaluation on.
    fn charge(&mut self, cost: u64) -> Result<(), Error> {
        if self.cost <= COST_LIMIT {
            self.cost = self.cost.saturating_add(cost);
        }
        if self.cost <= COST_LIMIT {
            Ok(())
        } else {
            Err(Failure::CostLimit.into())
        }
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Outcome<'a> {
        self.charge(paths::base_cost(expr))?;
        self.resolve(expr)
    }

    /// Like `evaluate`, without the unit that a path costs as a whole.
    #[inline]
    fn resolve(&mut self, expr: &'a Expr) -> Outcome<'a> {
        if self.trace.is_none() {
            return self.compute(expr);
        }
        let outcome = self.compute(expr);
        if let Some(trace) = &mut self.trace {
            trace.record(expr, &outcome);
        }
        outcome
    }

    fn compute(&mut self, expr: &'a Expr) -> Outcome<'a> {
        match &expr.kind {
            Kind::Constant(Value::String(text)) => Ok(Value::from(&**text)),
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Name(name) => self.activation.global(name),
            Kind::Global(name) => self.activation.global(name),
            Kind::Local(slot) => self.local(*slot),
            Kind::Select(operand, field, lookup) => match self.resolve(operand) {
                Ok(ref found) => self.look_up(found, &field.as_str().into(), *lookup),
                failed => failed,
            },
            Kind::Index(index) => self.index(index),
            Kind::Call(call) => self.call(call),
            Kind::InConstants(wanted, set) => Ok(set.contains(&self.evaluate(wanted)?).into()),
            Kind::List(items) => {
                let list = build_list(items, |item| self.evaluate(item));
                self.charge(LIST_COST).and(list)
            }
            Kind::Map(entries) => {
                let map = build_map(entries, |part| self.evaluate(part));
                self.charge(MAP_COST).and(map)
            }
            Kind::Message(name, fields) => {
                let message = literals::build_message(name, fields, |part| self.evaluate(part));
                self.charge(MESSAGE_COST).and(message)
            }
            Kind::And(operands) => self.logical(operands, false),
            Kind::Or(operands) => self.logical(operands, true),
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::Loop(each) => self.each(each),
        }
    }

    fn local(&mut self, slot: usize) -> Outcome<'a> {
        let due = self.unpaid.extract_if(.., |unpaid| unpaid.slot == slot);
        let cost = due.map(|unpaid| unpaid.cost).sum();
        self.charge(cost)?;
        self.locals[slot].clone().read()
    }

    /// cel-go makes a path of the whole `?:`, so its branch pays no unit of its own.
    fn conditional(&mut self, parts: &'a Conditional) -> Outcome<'a> {
        let holds = self.condition(&parts.condition)?;
        self.resolve(parts.branch(holds))
    }

    fn condition(&mut self, expr: &'a Expr) -> Result<bool, Error> {
        match self.evaluate(expr) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(Error::no_such_overload()),
            Err(error) => {
                self.tell_of(&error);
                Err(error)
            }
        }
    }

    fn tell_of(&self, error: &Error) {
        if matches!(error, Error::Unknown(_)) {
            self.activation.meet_unknown();
        }
    }

    /// An operand equal to `decisive` settles it, even after an error.
    fn logical(&mut self, operands: &'a [Expr], decisive: bool) -> Outcome<'a> {
        let mut failure = None;
        for operand in operands {
            match self.condition(operand) {
                Ok(found) if found == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) => keep_failure(&mut failure, error),
            }
        }
        failure.map_or(Ok(Value::Bool(!decisive)), Err)
    }
}

/// The first error stands, unless a later operand might have settled the matter.
fn keep_failure(kept: &mut Option<Error>, next: Error) {
    if matches!(
        (&kept, &next),
        (None, _) | (Some(Error::Failed(_)), Error::Unknown(_))
    ) {
        *kept = Some(next);
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{answer, assert_answers, cost};

    #[test]
    fn an_operand_that_settles_the_matter_outweighs_an_error_or_an_unknown() {
        assert_answers(&[
            ("object.absent || true", "true"),
            ("unseen.spec && false", "false"),
            ("object.absent && true", "error: no such key: absent"),
            ("object.absent ? true : true", "error: no such key: absent"),
        ]);
    }

    #[test]
    fn an_unknown_outweighs_an_error_since_it_might_have_settled_the_matter() {
        assert_answers(&[
            ("object.absent || unseen.spec", "unknown: no body"),
            ("unseen.spec || object.absent", "unknown: no body"),
        ]);
    }

    #[test]
    fn nothing_absorbs_the_cost_limit() {
        let found = answer("object.long.contains(object.long) || true");
        assert_eq!(
            found,
            "error: operation cancelled: actual cost limit exceeded"
        );
    }

    #[test]
    fn what_is_not_evaluated_is_not_charged() {
        assert_eq!(cost("true || object.size > 1"), 0);
        assert_eq!(cost("false || object.size > 1"), 3);
    }
}
