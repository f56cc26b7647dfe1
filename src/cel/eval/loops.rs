//! The macros that bind variables.
//!
//! Follows `evalFold` in `interpreter/interpretable.go` of cel-go, which expands each macro into a
//! fold over a hidden result. We expand nothing, and charge what the fold would cost: mostly one
//! unit for each read of that result and one for each operator on it.

use std::ops::Range;

use super::{Evaluator, LIST_COST, Unpaid, keep_failure};
use crate::cel::display::bare;
use crate::cel::error::Error;
use crate::cel::library::lists;
use crate::cel::syntax::{Loop, Macro};
use crate::cel::value::{Entries, List, Outcome, Value};

/// The effort of a step, which can be free of cost, as in `filter(x, false)`.
const STEP_EFFORT: u64 = 16;

impl<'a> Evaluator<'a, '_> {
    pub(super) fn each(&mut self, each: &'a Loop) -> Outcome<'a> {
        let cost_before = self.cost;
        let range = self.evaluate(&each.range)?;
        let outer = self.locals.len();
        let outcome = match each.kind {
            Macro::OptMap | Macro::OptFlatMap => {
                self.map_optional(each, &range, self.cost - cost_before)
            }
            Macro::All | Macro::Exists => self.quantify(each, Steps::over(&range)?),
            Macro::ExistsOne => self.exactly_one(each, Steps::over(&range)?),
            Macro::ToList => self.gather_list(each, Steps::over(&range)?),
            Macro::TransformMap => self.gather_values(each, Steps::over(&range)?),
            Macro::TransformMapEntry => self.gather_entries(each, Steps::over(&range)?),
            Macro::SortBy => self.sort_by(each, &range),
        };
        self.locals.truncate(outer);
        outcome
    }

    /// Sets the variables of `each`, which come after the `outer` locals.
    fn bind(&mut self, each: &Loop, outer: usize, step: Step<'a>) -> Result<(), Error> {
        self.locals.truncate(outer);
        match (step, each.binds_pair()) {
            (Step::Item(_, only) | Step::Entry(only, _), false) => self.locals.push(only),
            (Step::Item(index, item), true) => self.locals.extend([index.into(), item]),
            (Step::Entry(key, value), true) => self.locals.extend([key, value]),
        }
        self.activation.effort().spend(STEP_EFFORT)?;
        self.charge(0)
    }

    /// `all` is a chain of `&&`, and `exists` one of `||`: a later step may outweigh an error.
    fn quantify(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let decisive = each.kind == Macro::Exists;
        // The fold asks before each step whether to go on. In `exists` that takes a `!` more.
        let test_cost = if decisive { 3 } else { 2 };
        let outer = self.locals.len();
        let (mut is_settled, mut failure) = (false, None);
        for step in steps {
            self.charge(test_cost)?;
            if is_settled {
                break;
            }
            self.charge(1)?;
            self.bind(each, outer, step)?;
            match self.condition(&each.body) {
                Ok(found) => is_settled = found == decisive,
                Err(error) => keep_failure(&mut failure, error),
            }
            if is_settled && let Some(trace) = &mut self.trace {
                trace.witness(each, &self.locals[outer..]);
            }
        }
        self.charge(1)?;
        if is_settled {
            return Ok(decisive.into());
        }
        failure.map_or(Ok(Value::Bool(!decisive)), Err)
    }

    /// It never stops early, and the last error stands.
    fn exactly_one(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let outer = self.locals.len();
        let (mut count, mut failure) = (0, None);
        for step in steps {
            self.bind(each, outer, step)?;
            match self.condition(&each.body) {
                Ok(true) => {
                    self.charge(2)?;
                    count += 1;
                }
                Ok(false) => {}
                Err(error) => failure = Some(error),
            }
        }
        self.charge(2)?;
        failure.map_or(Ok(Value::Bool(count == 1)), Err)
    }

    /// Feeds `add` the first variable and the body's value, at each step that passes the filter.
    ///
    /// The fold goes on after an error, and pays for it. An error in the body gives way to an
    /// earlier one, and one in the filter replaces it.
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
            match self.passes_filter(each) {
                Ok(true) => {
                    let value = self.evaluate(&each.body);
                    self.charge(step_cost)?;
                    if state.is_ok() {
                        state = value.and_then(|value| add(&self.locals[outer], value));
                    }
                }
                Ok(false) => {}
                Err(error) => state = Err(error),
            }
        }
        self.charge(1)?;
        state
    }

    fn passes_filter(&mut self, each: &'a Loop) -> Result<bool, Error> {
        match &each.filter {
            Some(filter) => self.condition(filter),
            None => Ok(true),
        }
    }

    fn gather_list(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        // Each step is `result + [body]`, and that list is free if it is constant.
        let is_constant = each.body.constant().is_some();
        let step_cost = if is_constant { 2 } else { 2 + LIST_COST };
        let mut items = Vec::new();
        self.collect(each, steps, step_cost, |_, item| {
            items.push(item);
            Ok(())
        })?;
        Ok(items.into_iter().collect())
    }

    fn gather_values(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let mut entries = Entries::default();
        self.collect(each, steps, 3, |key, value| {
            insert_new(&mut entries, key, value)
        })?;
        Ok(entries.into())
    }

    fn gather_entries(&mut self, each: &'a Loop, steps: Steps<'a, '_>) -> Outcome<'a> {
        let mut entries = Entries::default();
        self.collect(each, steps, 2, |_, found| insert_all(&mut entries, &found))?;
        Ok(entries.into())
    }

    fn sort_by(&mut self, each: &'a Loop, range: &Value<'a>) -> Outcome<'a> {
        let keys = self.gather_list(each, Steps::over(range)?)?;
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
            self.charge(1)?;
            return Ok(Value::Optional(None));
        };
        let wraps = each.kind == Macro::OptMap;
        if wraps {
            self.charge(1)?;
        }
        let (slot, cost) = (self.locals.len(), range_cost + 1);
        self.unpaid.push(Unpaid { slot, cost });
        self.locals.push(Value::clone(inner));
        let mapped = self.evaluate(&each.body);
        self.unpaid.retain(|unpaid| unpaid.slot != slot);
        if wraps {
            return Ok(Value::optional(Some(mapped?)));
        }
        mapped
    }
}

fn insert_new<'a>(
    entries: &mut Entries<'a>,
    key: &Value<'a>,
    value: Value<'a>,
) -> Result<(), Error> {
    if entries.get(key).is_some() {
        let message = format!("insert failed: key {} already exists", bare(key));
        return Err(Error::bad_argument(message));
    }
    entries.insert(key, value)
}

fn insert_all<'a>(entries: &mut Entries<'a>, from: &Value<'a>) -> Result<(), Error> {
    let Value::Map(map) = from else {
        return Err(Error::no_such_overload());
    };
    map.iter()
        .try_for_each(|(key, value)| insert_new(entries, &key, value))
}

enum Step<'a> {
    /// With its index.
    Item(usize, Value<'a>),
    /// A key and its value.
    Entry(Value<'a>, Value<'a>),
}

/// What is left of a range.
enum Steps<'a, 'r> {
    List(&'r List<'a>, Range<usize>),
    Map(Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + 'r>),
}

impl<'a, 'r> Steps<'a, 'r> {
    fn over(range: &'r Value<'a>) -> Result<Self, Error> {
        match range {
            Value::List(list) => Ok(Self::List(list, 0..list.len())),
            Value::Map(map) => Ok(Self::Map(map.iter())),
            Value::Unseen(_, unseen) => Err(unseen.error()),
            Value::Lazy => Err(Error::unsupported(
                "iterating over `variables` is not supported",
            )),
            other => Err(Error::bad_argument(format!(
                "got '{}', expected iterable type",
                other.type_name()
            ))),
        }
    }
}

impl<'a> Iterator for Steps<'a, '_> {
    type Item = Step<'a>;

    fn next(&mut self) -> Option<Step<'a>> {
        match self {
            Self::List(list, indexes) => {
                let index = indexes.next()?;
                Some(Step::Item(index, list.get(index)?))
            }
            Self::Map(entries) => entries.next().map(|(key, value)| Step::Entry(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{assert_answers, cost};

    #[test]
    fn one_variable_takes_items_or_keys_and_two_take_both() {
        assert_answers(&[
            ("object.flows.filter(x, x > 0)", "[2, 5]"),
            ("object.labels.map(k, k)", "['line']"),
            ("object.flows.transformList(i, x, x > 0, i)", "[0, 2]"),
            (
                "object.labels.transformMapEntry(k, v, {v: k})",
                "{'a': 'line'}",
            ),
            ("object.flows.sortBy(x, -x)", "[5, 2, 0]"),
            ("object.?size.optMap(x, x + 1)", "optional.of(4)"),
        ]);
    }

    #[test]
    fn only_all_and_exists_get_past_an_error() {
        assert_answers(&[
            ("object.flows.exists(x, 10 / x == 2)", "true"),
            ("object.flows.all(x, 10 / x > 2)", "false"),
            ("object.flows.all(x, 10 / x > 0)", "error: division by zero"),
            (
                "object.flows.exists_one(x, 10 / x == 2)",
                "error: division by zero",
            ),
            ("object.flows.map(x, 10 / x)", "error: division by zero"),
        ]);
    }

    #[test]
    fn a_range_must_be_a_known_list_or_map() {
        assert_answers(&[
            (
                "object.name.all(x, true)",
                "error: got 'string', expected iterable type",
            ),
            ("unseen.all(k, true)", "unknown: no body"),
        ]);
    }

    #[test]
    fn a_settled_loop_pays_for_one_more_test_and_no_more_steps() {
        assert_eq!(cost("[1].all(x, false)"), 4);
        assert_eq!(cost("[1, 2].all(x, false)"), 6);
        assert_eq!(cost("[1, 2, 3].all(x, false)"), 6);
    }
}
