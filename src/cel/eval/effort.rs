//! Our own bound on time and memory.
//!
//! The server's cost misses some work: `+` on two `dyn` strings costs 1 however long they are. There a timeout
//! ends the request. Here the same input must give the same answer, so work is counted instead.

use std::cell::Cell;

use crate::cel::error::{Error, Unknown};
use crate::cel::value::{List, Map, Value};

/// About one unit a byte read or written.
const LIMIT: u64 = 400_000_000;
const NODE: u64 = 8;

#[derive(Debug, Default)]
pub(crate) struct Effort(Cell<u64>);

impl Effort {
    pub(super) fn spend(&self, units: u64) -> Result<(), Error> {
        self.0.set(self.0.get().saturating_add(units));
        if self.0.get() > LIMIT {
            return Err(Unknown::TooMuchData.into());
        }
        Ok(())
    }

    /// Gives the unknown that stands anywhere in `value`. JSON holds none, so only what was built is searched.
    pub(super) fn require_known(&self, value: &Value<'_>) -> Result<(), Error> {
        self.spend(1)?;
        match value {
            Value::Unseen(_, unseen) => Err(unseen.error()),
            Value::Optional(Some(inner)) => self.require_known(inner),
            Value::List(List::Built(items)) => {
                items.iter().try_for_each(|item| self.require_known(item))
            }
            Value::Map(Map::Built(entries)) => entries
                .values()
                .try_for_each(|item| self.require_known(item)),
            _ => Ok(()),
        }
    }
}

/// The effort to visit all of `value`. It stops counting past the limit.
pub(in crate::cel) fn weight(value: &Value<'_>) -> u64 {
    fn add(value: &Value<'_>, sum: &mut u64) -> bool {
        *sum += NODE;
        match value {
            _ if *sum > LIMIT => return false,
            Value::String(text) => *sum += text.len() as u64 / 4,
            Value::Bytes(bytes) => *sum += bytes.len() as u64 / 4,
            Value::List(list) => return list.iter().all(|item| add(&item, sum)),
            Value::Map(map) => {
                return map
                    .iter()
                    .all(|(key, item)| add(&key, sum) && add(&item, sum));
            }
            Value::Optional(Some(inner)) => return add(inner, sum),
            _ => {}
        }
        true
    }
    let mut sum = 0;
    add(value, &mut sum);
    sum
}
