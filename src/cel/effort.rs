//! Our own bound on time and memory. It follows nothing upstream.
//!
//! The server's cost misses some work: `+` on two `dyn` strings costs 1 however long they are.
//! There a timeout ends the request. Here the same input must give the same answer, so work is
//! counted instead.

use std::cell::Cell;

use super::error::{Error, Unknown};
use super::value::{List, Map, Value};

/// About one unit a byte read or written.
const LIMIT: u64 = 400_000_000;
/// To visit one value, whatever it holds.
const NODE: u64 = 8;
/// The memory that one item of a built list takes.
pub(super) const ITEM_BYTES: u64 = size_of::<Value<'_>>() as u64;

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

    /// Gives the unknown that stands anywhere in `value`. JSON holds none, so only what was built
    /// is searched.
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
pub(super) fn weight(value: &Value<'_>) -> u64 {
    let mut sum = 0;
    add_weight(value, &mut sum);
    sum
}

/// Whether to go on counting.
fn add_weight(value: &Value<'_>, sum: &mut u64) -> bool {
    *sum += NODE;
    if *sum > LIMIT {
        return false;
    }
    match value {
        Value::List(list) => list.iter().all(|item| add_weight(&item, sum)),
        // Objects are compared on every update, and `iter` allocates.
        Value::Map(Map::Json(map)) => map.iter().all(|(key, item)| {
            add_weight(&key.as_str().into(), sum) && add_weight(&item.into(), sum)
        }),
        Value::Map(map) => map
            .iter()
            .all(|(key, item)| add_weight(&key, sum) && add_weight(&item, sum)),
        Value::Optional(Some(inner)) => add_weight(inner, sum),
        scalar => {
            *sum += byte_length(scalar) / 4;
            true
        }
    }
}

pub(super) fn whole_weight(arguments: &[Value<'_>]) -> u64 {
    arguments.iter().map(weight).sum()
}

pub(super) fn byte_length(value: &Value<'_>) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Bytes(bytes) => bytes.len() as u64,
        _ => 0,
    }
}

pub(super) fn text_bytes(arguments: &[Value<'_>]) -> u64 {
    arguments.iter().map(byte_length).sum()
}

pub(super) fn item_count(value: &Value<'_>) -> u64 {
    if let Value::List(list) = value {
        list.len() as u64
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::Unknown;
    use crate::cel::testing::{answer, assert_answers};

    #[test]
    fn a_nested_unknown_is_reported_as_itself_and_not_as_too_much_data() {
        assert_answers(&[
            ("[unseen] == [object]", "unknown: no body"),
            ("{'a': [unseen]} != {'a': [object]}", "unknown: no body"),
            (
                "optional.of(unseen) == optional.of(object)",
                "unknown: no body",
            ),
            ("object in [unseen]", "unknown: no body"),
            ("sets.contains([unseen], [object])", "unknown: no body"),
            ("[[unseen]].indexOf([object])", "unknown: no body"),
            ("[unseen, unseen].distinct()", "unknown: no body"),
            ("'%s'.format([[unseen]])", "unknown: no body"),
        ]);
    }

    #[test]
    fn a_nested_unknown_that_is_not_read_does_no_harm() {
        assert_answers(&[
            ("size([unseen])", "1"),
            ("[unseen] == []", "false"),
            ("[unseen][0].metadata.name", "'pump'"),
        ]);
    }

    #[test]
    fn work_that_the_server_does_not_charge_for_is_stopped_before_it_starts() {
        let wanted = format!("unknown: {}", Unknown::TooMuchData);
        assert_eq!(answer("lists.range(1000000000)"), wanted);
        assert_eq!(
            answer("object.long.replace('', object.long + object.long + object.long)"),
            wanted
        );
    }
}
