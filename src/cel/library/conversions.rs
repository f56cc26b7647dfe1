//! `int()`, `string()` and their like.
//!
//! Follows `common/stdlib/standard.go` and `common/types/overflow.go` of cel-go.

use super::cost::{scan, size_of};
use super::operators::{signed, unsigned};
use crate::cel::display::to_string;
use crate::cel::error::Error;
use crate::cel::function::Shape::{
    A, Bool, Bytes, Double, Duration, Dyn, Int, Meta, Text, Timestamp, Uint,
};
use crate::cel::function::{Cost, Function, function};
use crate::cel::go::strconv::{parse_float, parse_uint};
use crate::cel::value::{Outcome, Value, Value as V};

const TWO_TO_THE_63: f64 = 9_223_372_036_854_775_808.0;

pub(super) const FUNCTIONS: &[Function] = &[
    function("dyn", &[(&[A], Dyn)], run!([value] => value.clone())).effort(|_| 0),
    function(
        "type",
        &[(&[A], Meta(&A))],
        run!([value] => V::Type(value.type_name())),
    )
    .effort(|_| 0),
    function(
        "bool",
        &[(&[Bool], Bool), (&[Text], Bool)],
        run! {
            [V::Bool(value)] => *value,
            [V::String(text)] => parse_bool(text)?,
        },
    ),
    function(
        "int",
        &[
            (&[Int], Int),
            (&[Double], Int),
            (&[Duration], Int),
            (&[Text], Int),
            (&[Timestamp], Int),
            (&[Uint], Int),
        ],
        run! {
            [V::Int(value) | V::Duration(value)] => *value,
            [V::Uint(value)] => signed((*value).try_into().ok())?,
            [V::Double(value)] => truncate_to_int(*value)?,
            [V::String(text)] => text.parse::<i64>().map_err(|_| Error::unreadable("int"))?,
            [V::Timestamp(at)] => at.seconds(),
        },
    ),
    function(
        "uint",
        &[
            (&[Uint], Uint),
            (&[Double], Uint),
            (&[Int], Uint),
            (&[Text], Uint),
        ],
        run! {
            [V::Uint(value)] => V::Uint(*value),
            [V::Int(value)] => unsigned((*value).try_into().ok())?,
            [V::Double(value)] => truncate_to_uint(*value)?,
            [V::String(text)] => {
                V::Uint(parse_uint(text, 10).ok_or_else(|| Error::unreadable("uint"))?)
            },
        },
    ),
    function(
        "double",
        &[
            (&[Double], Double),
            (&[Int], Double),
            (&[Text], Double),
            (&[Uint], Double),
        ],
        run! {
            [V::String(text)] => V::Double(parse_float(text)?),
            [number] => V::Double(number.as_double().ok_or_else(Error::no_such_overload)?),
        },
    ),
    function(
        "string",
        &[
            (&[Text], Text),
            (&[Bool], Text),
            (&[Bytes], Text),
            (&[Double], Text),
            (&[Duration], Text),
            (&[Int], Text),
            (&[Timestamp], Text),
            (&[Uint], Text),
        ],
        run! {
            [text @ V::String(_)] => text.clone(),
            [other] if !matches!(other, V::Type(_)) => to_string(other)?,
        },
    )
    .cost(Cost::WhenResolved(string_cost)),
    function(
        "bytes",
        &[(&[Bytes], Bytes), (&[Text], Bytes)],
        run! {
            [bytes @ V::Bytes(_)] => bytes.clone(),
            [V::String(text)] => V::Bytes(text.as_bytes().into()),
        },
    )
    .cost(Cost::WhenResolved(bytes_cost)),
];

fn parse_bool(text: &str) -> Result<bool, Error> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(Error::unreadable("bool")),
    }
}

/// cel-go refuses the least int too, which a double can hold exactly.
fn truncate_to_int(value: f64) -> Result<i64, Error> {
    let fits = value.abs() < TWO_TO_THE_63;
    signed(fits.then_some(value as i64))
}

fn truncate_to_uint(value: f64) -> Outcome<'static> {
    let fits = (0.0..2.0 * TWO_TO_THE_63).contains(&value);
    unsigned(fits.then_some(value as u64))
}

fn string_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    match arguments {
        [V::Bytes(_)] => scan(size_of(arguments, 0)),
        _ => 1,
    }
}

fn bytes_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    match arguments {
        [V::String(_)] => scan(size_of(arguments, 0)),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn a_conversion_takes_what_go_takes() {
        assert_answers(&[
            ("[int(-2.9), int('+7')]", "[-2, 7]"),
            ("double('1_000.5')", "1000.5"),
            ("bool('T')", "true"),
            (
                "[string(1e6), string(100000.0), string(1e-5)]",
                "['1e+06', '100000', '1e-05']",
            ),
            ("uint('+7')", "refused: invalid argument of `uint`…"),
            ("double('1__0')", "refused: invalid argument of `double`…"),
            ("double('1e999')", "refused: invalid argument of `double`…"),
            (
                "int(1e19)",
                "refused: invalid argument of `int`: integer overflow",
            ),
            ("double('0x1' + 'p4')", "unknown: a hexadecimal float…"),
        ]);
    }
}
