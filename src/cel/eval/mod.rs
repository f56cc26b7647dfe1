//! The evaluator. It charges cost where cel-go's tracker does, so a limit is reached at the same point.

mod effort;
mod loops;
mod paths;
mod trace;

use std::cell::Cell;

pub(crate) use effort::Effort;
pub(super) use effort::weight;
pub(crate) use trace::{Branch, Trace};

use super::Program;
use super::error::{Error, Failure};
use super::library::{self, Cost};
use super::syntax::{Call, Expr, Item, Kind};
use super::value::{Entries, Outcome, Value};

const COST_LIMIT: u64 = 1_000_000;
const LIST_COST: u64 = 10;
const MAP_COST: u64 = 30;

/// The values behind an environment's globals.
pub(crate) trait Activation<'a> {
    fn global(&self, name: &str) -> Outcome<'a>;
    /// A field of [`Value::Lazy`]; `None` when there is no such field.
    fn lazy_field(&self, name: &str) -> Option<Outcome<'a>>;
    fn effort(&self) -> &Effort;
}

impl Program {
    /// Adds its cost to `spent`.
    pub(crate) fn evaluate<'a>(
        &'a self,
        activation: &dyn Activation<'a>,
        spent: &Cell<u64>,
        trace: Option<&mut Trace>,
    ) -> Outcome<'a> {
        let charges_libraries = self.charges_libraries;
        let mut evaluator = Evaluator {
            activation,
            stack: Vec::new(),
            locals: Vec::new(),
            unpaid: Vec::new(),
            cost: 0,
            charges_libraries,
            trace,
        };
        let outcome = evaluator.evaluate(&self.root);
        spent.set(spent.get().saturating_add(evaluator.cost));
        evaluator.charge(0)?;
        outcome
    }
}

struct Evaluator<'a, 'r> {
    activation: &'r dyn Activation<'a>,
    /// The arguments of the calls under way.
    stack: Vec<Value<'a>>,
    locals: Vec<Value<'a>>,
    /// By local: what it costs when it is first read.
    unpaid: Vec<(usize, u64)>,
    cost: u64,
    charges_libraries: bool,
    trace: Option<&'r mut Trace>,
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
        self.trace
            .iter_mut()
            .for_each(|trace| trace.record(expr, &outcome));
        outcome
    }

    fn compute(&mut self, expr: &'a Expr) -> Outcome<'a> {
        match &expr.kind {
            Kind::Constant(Value::String(text)) => Ok(Value::from(&**text)),
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Name(name) => self.activation.global(name),
            Kind::Global(name) => self.activation.global(name),
            Kind::Local(slot) => {
                let due = self
                    .unpaid
                    .extract_if(.., |(own, _)| own == slot)
                    .map(|(_, cost)| cost)
                    .sum();
                self.charge(due).map(|()| self.locals[*slot].clone())
            }
            Kind::Select(operand, field, lookup) => match self.resolve(operand) {
                Ok(ref found) => self.look_up(found, &field.as_str().into(), *lookup),
                failed => failed,
            },
            Kind::Index(parts, lookup) => self.index(&parts[0], &parts[1], *lookup),
            Kind::Call(call) => self.call(call),
            Kind::InConstants(wanted, set) => self
                .evaluate(wanted)
                .map(|wanted| matches!(set, Value::List(set) if set.contains(&wanted)).into()),
            Kind::List(items) => {
                let list = build_list(items, |item| self.evaluate(item));
                self.charge(LIST_COST).and(list)
            }
            Kind::Map(entries) => {
                let map = build_map(entries, |part| self.evaluate(part));
                self.charge(MAP_COST).and(map)
            }
            Kind::And(operands) => self.logical(operands, false),
            Kind::Or(operands) => self.logical(operands, true),
            Kind::Conditional(parts) => self
                .condition(&parts[0])
                .and_then(|holds| self.resolve(&parts[if holds { 1 } else { 2 }])),
            Kind::Loop(each) => self.each(each),
        }
    }

    fn condition(&mut self, expr: &'a Expr) -> Result<bool, Error> {
        match self.evaluate(expr) {
            Ok(Value::Bool(holds)) => Ok(holds),
            other => Err(other.err().unwrap_or_else(Error::no_such_overload)),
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

    fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        if let ("or" | "orValue", [first, fallback]) =
            (call.name.as_str(), call.arguments.as_slice())
        {
            return match self.evaluate(first)? {
                Value::Optional(None) => self.evaluate(fallback),
                Value::Optional(Some(value)) if call.name == "orValue" => Ok(Value::clone(&value)),
                present @ Value::Optional(_) => Ok(present),
                other => Ok(other),
            };
        }
        let base = self.stack.len();
        let mut failure = None;
        for (index, argument) in call.arguments.iter().enumerate() {
            let value = self.evaluate(argument).unwrap_or_else(|error| {
                failure.get_or_insert(error);
                Value::Null
            });
            self.stack.push(value);
            // A call that left an argument unevaluated costs nothing.
            if let Some(error) =
                failure.take_if(|_| index + 1 < call.arguments.len() && stops_at_an_error(call))
            {
                self.stack.truncate(base);
                return Err(error);
            }
        }
        let (outcome, cost) = self.apply(call, &self.stack[base..], failure);
        self.stack.truncate(base);
        self.charge(cost).and(outcome)
    }

    fn apply(
        &self,
        call: &Call,
        arguments: &[Value<'a>],
        failure: Option<Error>,
    ) -> (Outcome<'a>, u64) {
        let chosen = library::choose(&call.candidates, arguments);
        let outcome = failure.map_or(chosen.clone(), Err).and_then(|function| {
            paths::with_unseen(&call.name, arguments).unwrap_or_else(|| {
                self.activation
                    .effort()
                    .spend((function.effort)(arguments))?;
                if (function.reads_items)(arguments) {
                    arguments.iter().try_for_each(|argument| {
                        self.activation.effort().require_known(argument)
                    })?;
                }
                (function.run)(arguments)
            })
        });
        let cost = match chosen
            .ok()
            .or(call.candidates.first().copied())
            .map(|function| function.cost)
        {
            Some(Cost::WhenResolved(cost)) if call.is_resolved => cost(arguments, &outcome),
            Some(Cost::Library(cost)) if self.charges_libraries => cost(arguments, &outcome),
            _ => 1,
        };
        (outcome, cost)
    }
}

/// cel-go evaluates both arguments of a binary call, unless it has compiled the second as a regex.
fn stops_at_an_error(call: &Call) -> bool {
    match (call.name.as_str(), call.arguments.as_slice()) {
        ("matches" | "find" | "findAll", [_, pattern]) => pattern.constant().is_some(),
        (_, arguments) => arguments.len() > 2,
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

/// `None` for an optional item that is left out.
fn item_value<'a>(item: &Item, value: Value<'a>) -> Result<Option<Value<'a>>, Error> {
    match value {
        _ if !item.optional => Ok(Some(value)),
        Value::Optional(inner) => Ok(inner.as_deref().cloned()),
        _ => Err(Error::bad_argument(
            "cannot initialize an optional entry from a value that is not optional",
        )),
    }
}

pub(super) fn build_list<'e, 'a>(
    items: &'e [Item],
    mut evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Outcome<'a> {
    items
        .iter()
        .filter_map(|item| {
            evaluate(&item.value)
                .and_then(|value| item_value(item, value))
                .transpose()
        })
        .collect()
}

pub(super) fn build_map<'e, 'a>(
    entries: &'e [(Expr, Item)],
    mut evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Outcome<'a> {
    let mut map = Entries::default();
    for (key, item) in entries {
        let key = evaluate(key)?;
        match item_value(item, evaluate(&item.value)?)? {
            Some(value) => map.insert(&key, value)?,
            None => map.remove(&key),
        }
    }
    Ok(map.into())
}
