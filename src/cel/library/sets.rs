//! Lists taken as sets.
//!
//! Follows `ext/sets.go` of cel-go.

use super::cost::size_of;
use crate::cel::effort::{item_count, whole_weight};
use crate::cel::function::Shape::{A, Bool, List};
use crate::cel::function::{Cost, CostOf, Function, Run, function};
use crate::cel::value::{self, Value, Value as V};

pub(super) const FUNCTIONS: &[Function] = &[
    relation(
        "sets.contains",
        |sets, _| 1 + pairs(sets),
        run!([V::List(a), V::List(b)] => includes(a, b)),
    ),
    relation(
        "sets.equivalent",
        |sets, _| 1 + 2 * pairs(sets),
        run! {
            [V::List(a), V::List(b)] => includes(a, b) && includes(b, a),
        },
    ),
    relation(
        "sets.intersects",
        |sets, _| 1 + pairs(sets),
        run! {
            [V::List(a), V::List(b)] => a.iter().any(|item| b.contains(&item)),
        },
    ),
];

const fn relation(name: &'static str, cost: CostOf, run: Run) -> Function {
    function(name, &[(&[List(&A), List(&A)], Bool)], run)
        .cost(Cost::WhenResolved(cost))
        .reading_items()
        .effort(effort)
}

fn effort(sets: &[Value<'_>]) -> u64 {
    let fewest_items = sets.iter().map(item_count).min().unwrap_or(0);
    whole_weight(sets).saturating_mul(fewest_items)
}

fn pairs(sets: &[Value<'_>]) -> u64 {
    size_of(sets, 0) * size_of(sets, 1)
}

fn includes(whole: &value::List<'_>, part: &value::List<'_>) -> bool {
    part.iter().all(|item| whole.contains(&item))
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn order_and_repeats_do_not_matter() {
        assert_answers(&[
            ("sets.equivalent([1, 2, 1], [2, 1])", "true"),
            (
                "[sets.contains([1], []), sets.contains([1], [1, 2])]",
                "[true, false]",
            ),
            (
                "[sets.intersects([1, 2], [2]), sets.intersects([1], [])]",
                "[true, false]",
            ),
        ]);
    }
}
