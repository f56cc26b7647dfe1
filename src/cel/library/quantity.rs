//! `quantity()`, `isQuantity()` and the methods of a quantity.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/quantity.go`.

use super::cost::scan_first;
use crate::cel::error::Error;
use crate::cel::function::Shape::{self, Bool, Double, Int, Named, Text};
use crate::cel::function::{Cost, Function, Signature, function, method};
use crate::cel::quantity::Quantity;
use crate::cel::type_names;
use crate::cel::value::{Outcome, Value, Value as V};

const QUANTITY: Shape = Named(type_names::QUANTITY);
const COMPARE: &[Signature] = &[(&[QUANTITY, QUANTITY], Bool)];
const COMBINE: &[Signature] = &[
    (&[QUANTITY, QUANTITY], QUANTITY),
    (&[QUANTITY, Int], QUANTITY),
];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "quantity",
        &[(&[Text], QUANTITY)],
        run!([V::String(text)] => V::Quantity(Quantity::parse(text)?.into())),
    )
    .cost(Cost::Library(scan_first)),
    function(
        "isQuantity",
        &[(&[Text], Bool)],
        run!([V::String(text)] => is_quantity(text)?),
    )
    .cost(Cost::Library(scan_first)),
    // The server declares it as a function, though its documentation shows a method.
    function(
        "sign",
        &[(&[QUANTITY], Int)],
        run!([V::Quantity(a)] => a.sign() as i64),
    ),
    method(
        "isGreaterThan",
        COMPARE,
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b).is_gt()),
    ),
    method(
        "isLessThan",
        COMPARE,
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b).is_lt()),
    ),
    method(
        "compareTo",
        &[(&[QUANTITY, QUANTITY], Int)],
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b) as i64),
    ),
    method(
        "isInteger",
        &[(&[QUANTITY], Bool)],
        run!([V::Quantity(a)] => a.as_integer().is_some()),
    ),
    method(
        "asInteger",
        &[(&[QUANTITY], Int)],
        run!([V::Quantity(a)] => as_integer(a)?),
    ),
    method(
        "asApproximateFloat",
        &[(&[QUANTITY], Double)],
        run!([V::Quantity(a)] => V::Double(a.as_float())),
    ),
    method(
        "add",
        COMBINE,
        run!([V::Quantity(a), b] => combine(a, b, Quantity::plus)?),
    ),
    method(
        "sub",
        COMBINE,
        run!([V::Quantity(a), b] => combine(a, b, Quantity::minus)?),
    ),
];

/// A quantity that is too long for this tool is not thereby invalid.
fn is_quantity(text: &str) -> Result<bool, Error> {
    match Quantity::parse(text) {
        Ok(_) => Ok(true),
        Err(Error::Failed(_)) => Ok(false),
        Err(unknown) => Err(unknown),
    }
}

fn as_integer(quantity: &Quantity) -> Result<i64, Error> {
    quantity
        .as_integer()
        .ok_or_else(|| Error::bad_argument("cannot convert value to integer"))
}

fn combine(
    left: &Quantity,
    right: &Value<'_>,
    operation: fn(&Quantity, &Quantity) -> Quantity,
) -> Outcome<'static> {
    let result = match right {
        V::Quantity(right) => operation(left, right),
        V::Int(right) => operation(left, &Quantity::integer(*right)),
        _ => return Err(Error::no_such_overload()),
    };
    Ok(V::Quantity(result.into()))
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn quantities_compare_by_value_and_are_integers_by_how_they_are_held() {
        assert_answers(&[
            ("quantity('1Ki') == quantity('1024')", "true"),
            (
                "quantity('1').sub(quantity('1500m')).asApproximateFloat()",
                "-0.5",
            ),
            ("quantity('1k').add(1).asInteger()", "1001"),
            ("quantity('1000m').isInteger()", "false"),
            (
                "quantity('2') == quantity('1').add(1)",
                "error: no such overload",
            ),
        ]);
    }

    #[test]
    fn one_that_is_too_long_for_us_is_not_called_invalid() {
        assert_answers(&[
            ("isQuantity('1KB')", "false"),
            (
                "isQuantity('1e9999')",
                "unknown: a quantity of more than 2000 digits…",
            ),
        ]);
    }
}
