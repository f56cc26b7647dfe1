//! Arithmetic, comparison, membership and `size`.
//!
//! Follows `common/stdlib/standard.go` of cel-go. Signatures keep its order, on which the checker's
//! inference hangs.

use super::cost::{scan, size_of};
use crate::cel::effort::{ITEM_BYTES, byte_length, item_count, text_bytes, weight};
use crate::cel::error::Error;
use crate::cel::function::Shape::{
    A, B, Bool, Bytes, Double, Duration, Int, List, Map, Optional, Text, Timestamp, Uint,
};
use crate::cel::function::{Cost, Function, Run, Signature, function, method};
use crate::cel::value::{Outcome, Value, Value as V};

// The evaluator runs these three itself. Only their signatures are here.
pub(in crate::cel) const CONDITIONAL: &[Signature] = &[(&[Bool, A, A], A)];

pub(in crate::cel) const INDEX: &[Signature] = &[
    (&[List(&A), Int], A),
    (&[Map(&A, &B), A], B),
    (&[Optional(&List(&A)), Int], Optional(&A)),
    (&[Optional(&Map(&A, &B)), A], Optional(&B)),
];

pub(in crate::cel) const OPTIONAL_INDEX: &[Signature] = &[
    (&[List(&A), Int], Optional(&A)),
    (&[Optional(&List(&A)), Int], Optional(&A)),
    (&[Map(&A, &B), A], Optional(&B)),
    (&[Optional(&Map(&A, &B)), A], Optional(&B)),
];

const ORDER: &[Signature] = &[
    (&[Bool, Bool], Bool),
    (&[Int, Int], Bool),
    (&[Int, Double], Bool),
    (&[Int, Uint], Bool),
    (&[Uint, Uint], Bool),
    (&[Uint, Double], Bool),
    (&[Uint, Int], Bool),
    (&[Double, Double], Bool),
    (&[Double, Int], Bool),
    (&[Double, Uint], Bool),
    (&[Text, Text], Bool),
    (&[Bytes, Bytes], Bool),
    (&[Timestamp, Timestamp], Bool),
    (&[Duration, Duration], Bool),
];

const ADD: &[Signature] = &[
    (&[Bytes, Bytes], Bytes),
    (&[Double, Double], Double),
    (&[Duration, Duration], Duration),
    (&[Duration, Timestamp], Timestamp),
    (&[Timestamp, Duration], Timestamp),
    (&[Int, Int], Int),
    (&[List(&A), List(&A)], List(&A)),
    (&[Text, Text], Text),
    (&[Uint, Uint], Uint),
];

const SUBTRACT: &[Signature] = &[
    (&[Double, Double], Double),
    (&[Duration, Duration], Duration),
    (&[Int, Int], Int),
    (&[Timestamp, Duration], Timestamp),
    (&[Timestamp, Timestamp], Duration),
    (&[Uint, Uint], Uint),
];

const MULTIPLY: &[Signature] = &[
    (&[Double, Double], Double),
    (&[Int, Int], Int),
    (&[Uint, Uint], Uint),
];
const EQUALITY: &[Signature] = &[(&[A, A], Bool)];
const SIZE: &[Signature] = &[
    (&[Bytes], Int),
    (&[List(&A)], Int),
    (&[Map(&A, &B)], Int),
    (&[Text], Int),
];

pub(super) const FUNCTIONS: &[Function] = &[
    comparison(
        "==",
        EQUALITY,
        run!([a, b] => a.equals(b).ok_or_else(Error::no_such_overload)?),
    ),
    // Where `==` fails, cel-go makes `!=` true.
    comparison("!=", EQUALITY, run!([a, b] => !a.surely_equals(b))),
    comparison("<", ORDER, run!([a, b] => a.compare(b)?.is_lt())),
    comparison("<=", ORDER, run!([a, b] => a.compare(b)?.is_le())),
    comparison(">", ORDER, run!([a, b] => a.compare(b)?.is_gt())),
    comparison(">=", ORDER, run!([a, b] => a.compare(b)?.is_ge())),
    function("!", &[(&[Bool], Bool)], run!([V::Bool(a)] => !a)),
    function(
        "in",
        &[(&[A, List(&A)], Bool), (&[A, Map(&A, &B)], Bool)],
        run! {
            [wanted, V::List(list)] => list.contains(wanted),
            [key, V::Map(map)] => map.get(key).is_some(),
        },
    )
    .cost(Cost::WhenResolved(membership_cost))
    .reading_items()
    .effort(membership_effort),
    function("+", ADD, run!([a, b] => add(a, b)?))
        .cost(Cost::WhenResolved(addition_cost))
        .effort(addition_effort),
    function("-", SUBTRACT, run!([a, b] => subtract(a, b)?)),
    function(
        "-",
        &[(&[Double], Double), (&[Int], Int)],
        run! {
            [V::Int(a)] => signed(a.checked_neg())?,
            [V::Double(a)] => V::Double(-a),
            // Not declared, but it works through `dyn`.
            [V::Duration(a)] => V::Duration(signed(a.checked_neg())?),
        },
    ),
    function(
        "*",
        MULTIPLY,
        run! {
            [V::Int(a), V::Int(b)] => signed(a.checked_mul(*b))?,
            [V::Uint(a), V::Uint(b)] => unsigned(a.checked_mul(*b))?,
            [V::Double(a), V::Double(b)] => V::Double(a * b),
        },
    ),
    function(
        "/",
        MULTIPLY,
        run! {
            [V::Int(a), V::Int(b)] => signed(a.checked_div(nonzero(*b, "division")?))?,
            [V::Uint(a), V::Uint(b)] => V::Uint(a / nonzero(*b, "division")?),
            [V::Double(a), V::Double(b)] => V::Double(a / b),
        },
    ),
    function(
        "%",
        &[(&[Int, Int], Int), (&[Uint, Uint], Uint)],
        run! {
            [V::Int(a), V::Int(b)] => signed(a.checked_rem(nonzero(*b, "modulus")?))?,
            [V::Uint(a), V::Uint(b)] => V::Uint(a % nonzero(*b, "modulus")?),
        },
    ),
    function("size", SIZE, size).effort(|arguments| text_bytes(arguments) / 16),
    method("size", SIZE, size).effort(|arguments| text_bytes(arguments) / 16),
];

const fn comparison(symbol: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    function(symbol, signatures, run)
        .cost(Cost::WhenResolved(comparison_cost))
        .reading_items_when(have_one_outline)
        .effort(comparison_effort)
}

/// Otherwise they differ whatever they hold.
fn have_one_outline(sides: &[Value<'_>]) -> bool {
    match sides {
        [a @ V::List(_), b @ V::List(_)] | [a @ V::Map(_), b @ V::Map(_)] => a.size() == b.size(),
        [V::Optional(Some(_)), V::Optional(Some(_))] => true,
        _ => false,
    }
}

fn comparison_effort(sides: &[Value<'_>]) -> u64 {
    match sides {
        [left, _] if have_one_outline(sides) => weight(left),
        _ => sides.iter().map(byte_length).min().unwrap_or(0) / 8,
    }
}

/// By the smaller side.
fn comparison_cost(sides: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    scan(match sides {
        // Without counting all the characters of a long string beside a short one.
        [V::String(a), V::String(b)] => a.chars().zip(b.chars()).count() as u64,
        _ => size_of(sides, 0).min(size_of(sides, 1)),
    })
}

fn membership_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    match arguments {
        [_, V::List(list)] => list.len() as u64,
        _ => 1,
    }
}

fn membership_effort(arguments: &[Value<'_>]) -> u64 {
    match arguments {
        [wanted, within] => weight(wanted).saturating_mul(item_count(within)),
        _ => 0,
    }
}

/// Adding lists costs 1, since cel-go joins them without a copy.
fn addition_cost(sides: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    match sides {
        [V::String(_) | V::Bytes(_), _] => scan(size_of(sides, 0) + size_of(sides, 1)),
        _ => 1,
    }
}

fn addition_effort(sides: &[Value<'_>]) -> u64 {
    let items: u64 = sides.iter().map(item_count).sum();
    2 * text_bytes(sides) + ITEM_BYTES * items
}

fn size<'a>(arguments: &[Value<'a>]) -> Outcome<'a> {
    let size = arguments.first().and_then(Value::size);
    size.map(V::from).ok_or_else(Error::no_such_overload)
}

pub(super) fn signed(result: Option<i64>) -> Result<i64, Error> {
    result.ok_or_else(|| Error::bad_argument("integer overflow"))
}

pub(super) fn unsigned(result: Option<u64>) -> Outcome<'static> {
    result
        .map(V::Uint)
        .ok_or_else(|| Error::bad_argument("unsigned integer overflow"))
}

fn nonzero<N: Default + PartialEq>(divisor: N, operation: &str) -> Result<N, Error> {
    if divisor == N::default() {
        Err(Error::bad_argument(format!("{operation} by zero")))
    } else {
        Ok(divisor)
    }
}

pub(super) fn add<'a>(left: &Value<'a>, right: &Value<'a>) -> Outcome<'a> {
    Ok(match (left, right) {
        (V::Int(a), V::Int(b)) => signed(a.checked_add(*b))?.into(),
        (V::Uint(a), V::Uint(b)) => unsigned(a.checked_add(*b))?,
        (V::Double(a), V::Double(b)) => V::Double(a + b),
        (V::String(a), V::String(b)) => [&**a, &**b].concat().into(),
        (V::Bytes(a), V::Bytes(b)) => V::Bytes([&**a, &**b].concat().into()),
        (V::List(crate::cel::value::List::Unordered(a)), V::List(b)) => a.union(b),
        (V::List(a), V::List(b)) => a.iter().chain(b.iter()).collect(),
        (V::Duration(a), V::Duration(b)) => V::Duration(signed(a.checked_add(*b))?),
        (V::Duration(by), V::Timestamp(at)) | (V::Timestamp(at), V::Duration(by)) => {
            V::Timestamp(at.shifted((*by).into())?)
        }
        _ => return Err(Error::no_such_overload()),
    })
}

fn subtract<'a>(left: &Value<'a>, right: &Value<'a>) -> Outcome<'a> {
    Ok(match (left, right) {
        (V::Int(a), V::Int(b)) => signed(a.checked_sub(*b))?.into(),
        (V::Uint(a), V::Uint(b)) => unsigned(a.checked_sub(*b))?,
        (V::Double(a), V::Double(b)) => V::Double(a - b),
        (V::Duration(a), V::Duration(b)) => V::Duration(signed(a.checked_sub(*b))?),
        (V::Timestamp(at), V::Duration(by)) => V::Timestamp(at.shifted(-i128::from(*by))?),
        (V::Timestamp(a), V::Timestamp(b)) => {
            V::Duration(signed((a.nanoseconds() - b.nanoseconds()).try_into().ok())?)
        }
        _ => return Err(Error::no_such_overload()),
    })
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn integers_overflow_and_doubles_do_not() {
        assert_answers(&[
            ("9223372036854775807 + 1", "error: integer overflow"),
            ("0u - 1u", "error: unsigned integer overflow"),
            ("1 % 0", "error: modulus by zero"),
            ("-7 / 2", "-3"),
            ("string(1.0 / 0.0)", "'+Inf'"),
        ]);
    }

    #[test]
    fn size_counts_characters_and_in_looks_at_keys() {
        assert_answers(&[
            ("[size('é'), size(b'é')]", "[1, 2]"),
            (
                "['line' in object.labels, 'a' in object.labels]",
                "[true, false]",
            ),
        ]);
    }
}
