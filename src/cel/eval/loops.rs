//! The macros. Each charges what its expansion into a fold costs in cel-go.

use super::paths::bare;
use super::{Evaluator, LIST_COST, keep_failure};
use crate::cel::error::Error;
use crate::cel::library::lists;
use crate::cel::syntax::{Loop, Macro};
use crate::cel::value::{Entries, Outcome, Value};

/// Each step's first and second variable.
type Steps<'a, 'r> = Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + 'r>;

impl<'a> Evaluator<'a, '_> {
    pub(super) fn each(&mut self, each: &'a Loop) -> Outcome<'a> {
        let cost_before = self.cost;
        let range = self.evaluate(&each.range)?;
        let outer = self.locals.len();
        let outcome = match each.kind {
            Macro::OptMap | Macro::OptFlatMap => {
                self.map_optional(each, &range, self.cost - cost_before)
            }
            Macro::All | Macro::Exists => {
                self.quantify(each, steps(each, &range)?, each.kind == Macro::Exists)
            }
            Macro::ExistsOne => self.exactly_one(each, steps(each, &range)?),
            Macro::ToList => self.gather_list(each, steps(each, &range)?),
            Macro::TransformMap | Macro::TransformMapEntry => {
                self.gather_map(each, steps(each, &range)?)
            }
            Macro::SortBy => self.sort_by(each, &range),
        };
        self.locals.truncate(outer);
        outcome
    }

    fn bind(
        &mut self,
        each: &Loop,
        outer: usize,
        (first, second): (Value<'a>, Value<'a>),
    ) -> Result<(), Error> {
        self.locals.truncate(outer);
        self.locals.push(first);
        self.locals
            .extend((each.variables.len() == 2).then_some(second));
        // A step can be free of cost, as in `filter(x, false)`.
        self.activation.effort().spend(16)?;
        self.charge(0)
    }

    fn quantify(&mut self, each: &'a Loop, steps: Steps<'a, '_>, decisive: bool) -> Outcome<'a> {
        let outer = self.locals.len();
        let (mut settled, mut failure) = (false, None);
        for step in steps {
            self.charge(if decisive { 3 } else { 2 })?;
            if settled {
                break;
            }
            self.charge(1)?;
            self.bind(each, outer, step)?;
            match self.condition(&each.body) {
                Ok(found) => settled = found == decisive,
                Err(error) => keep_failure(&mut failure, error),
            }
            if let Some(trace) = self.trace.as_mut().filter(|_| settled) {
                trace.witness(each, &self.locals[outer..]);
            }
        }
        self.charge(1)?;
        failure
            .filter(|_| !settled)
            .map_or(Ok(Value::Bool(settled == decisive)), Err)
    }

    fn exactly_one(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let outer = self.locals.len();
        let mut count = Ok(0);
        for step in steps {
            self.bind(each, outer, step)?;
            match self.condition(&each.body) {
                Ok(true) => count = self.charge(2).and(count).map(|count| count + 1),
                Ok(false) => {}
                Err(error) => count = Err(error),
            }
        }
        self.charge(2)?;
        Ok(Value::Bool(count? == 1))
    }

    /// Feeds `add` the first variable and the body's value, at each step that passes the filter.
    fn collect(
        &mut self,
        each: &'a Loop,
        steps: Steps<'a, '_>,
        step_cost: u64,
        mut add: impl FnMut(&Value<'a>, Value<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let outer = self.locals.len();
        let mut state = Ok(());
        for step in steps {
            self.bind(each, outer, step)?;
            match each
                .filter
                .as_ref()
                .map_or(Ok(true), |filter| self.condition(filter))
            {
                Ok(true) => {
                    let value = self.evaluate(&each.body);
                    self.charge(step_cost)?;
                    state = state
                        .and(value)
                        .and_then(|value| add(&self.locals[outer], value));
                }
                Ok(false) => {}
                Err(error) => state = Err(error),
            }
        }
        self.charge(1).and(state)
    }

    fn gather_list(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let mut items = Vec::new();
        let step_cost = if each.body.constant().is_some() {
            2
        } else {
            2 + LIST_COST
        };
        self.collect(each, steps, step_cost, |_, item| {
            items.push(item);
            Ok(())
        })?;
        Ok(items.into_iter().collect())
    }

    fn gather_map(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let mut entries = Entries::default();
        let mut insert = |key: &Value<'a>, value| match entries.get(key) {
            Some(_) => Err(Error::bad_argument(format!(
                "insert failed: key {} already exists",
                bare(key)
            ))),
            None => entries.insert(key, value),
        };
        if each.kind == Macro::TransformMap {
            self.collect(each, steps, 3, insert)?;
        } else {
            self.collect(each, steps, 2, |_, found| match found {
                Value::Map(map) => map.iter().try_for_each(|(key, value)| insert(&key, value)),
                _ => Err(Error::no_such_overload()),
            })?;
        }
        Ok(entries.into())
    }

    fn sort_by(&mut self, each: &'a Loop, range: &Value<'a>) -> Outcome<'a> {
        let keys = self.gather_list(each, steps(each, range)?)?;
        self.charge(2 + lists::sorting_cost(&keys))?;
        lists::sort_by_keys(range, &keys)
    }

    /// The expansion evaluates the optional a second time when the body first reads its variable.
    fn map_optional(&mut self, each: &'a Loop, range: &Value<'a>, range_cost: u64) -> Outcome<'a> {
        self.charge(1)?;
        let Value::Optional(inner) = range else {
            return Err(Error::no_such_overload());
        };
        let Some(inner) = inner else {
            return self.charge(1).map(|()| Value::Optional(None));
        };
        self.charge(u64::from(each.kind == Macro::OptMap))?;
        let slot = self.locals.len();
        self.unpaid.push((slot, range_cost + 1));
        self.locals.push(Value::clone(inner));
        let mapped = self.evaluate(&each.body);
        self.unpaid.retain(|(own, _)| *own != slot);
        let mapped = mapped?;
        Ok(if each.kind == Macro::OptMap {
            Value::optional(Some(mapped))
        } else {
            mapped
        })
    }
}

fn steps<'a, 'r>(each: &Loop, range: &'r Value<'a>) -> Result<Steps<'a, 'r>, Error> {
    match range {
        Value::List(list) if each.variables.len() == 2 => {
            Ok(Box::new((0..).map(Value::Int).zip(list.iter())))
        }
        Value::List(list) => Ok(Box::new(list.iter().map(|item| (item, Value::Null)))),
        Value::Map(map) => Ok(map.iter()),
        Value::Unseen(_, unseen) => Err(unseen.error()),
        Value::Lazy => Err(Error::unsupported(
            "iterating over `variables` is not supported".to_owned(),
        )),
        other => Err(Error::bad_argument(format!(
            "got '{}', expected iterable type",
            other.type_name()
        ))),
    }
}
