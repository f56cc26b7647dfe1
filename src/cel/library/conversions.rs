//! `int()`, `string()` and their like.

use super::Shape::{A, Bool, Bytes, Double, Duration, Dyn, Int, Meta, Text, Timestamp, Uint};
use super::operators::{signed, unsigned};
use super::{Cost, Function, function, scan, size_of, time};
use crate::cel::display::go_float;
use crate::cel::error::Error;
use crate::cel::value::{Value, Value as V};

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
            [V::String(text)] => match &**text {
                "1" | "t" | "T" | "true" | "TRUE" | "True" => true,
                "0" | "f" | "F" | "false" | "FALSE" | "False" => false,
                _ => return Err(unreadable("bool")),
            },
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
            [V::Double(value)] => signed((value.abs() < TWO_TO_THE_63).then_some(*value as i64))?,
            [V::String(text)] => text.parse::<i64>().map_err(|_| unreadable("int"))?,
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
            [V::Double(value)] => unsigned((0.0..2.0 * TWO_TO_THE_63).contains(value).then_some(*value as u64))?,
            [V::String(text)] => V::Uint(text.parse().ok().filter(|_| !text.starts_with('+')).ok_or_else(|| unreadable("uint"))?),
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
            [V::String(text)] => V::Double(parse_double(text)?),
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
    .cost(Cost::WhenResolved(|arguments, _| {
        if let [V::Bytes(_)] = arguments {
            scan(size_of(arguments, 0))
        } else {
            1
        }
    })),
    function(
        "bytes",
        &[(&[Bytes], Bytes), (&[Text], Bytes)],
        run! {
            [bytes @ V::Bytes(_)] => bytes.clone(),
            [V::String(text)] => V::Bytes(text.as_bytes().into()),
        },
    )
    .cost(Cost::WhenResolved(|arguments, _| {
        if let [V::String(_)] = arguments {
            scan(size_of(arguments, 0))
        } else {
            1
        }
    })),
];

pub(super) fn unreadable(to: &str) -> Error {
    Error::bad_argument(format!("type conversion error from 'string' to '{to}'"))
}

/// Go's `ParseFloat`, which takes `1_000`, and refuses a signed NaN and a number too large to hold.
fn parse_double(text: &str) -> Result<f64, Error> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with("0x") && unsigned.contains(['p', 'P']) {
        return Err(Error::unsupported(
            "a hexadecimal float in `double()` is not supported".to_owned(),
        ));
    }
    let is_digit = |at: Option<usize>| {
        at.and_then(|at| text.as_bytes().get(at))
            .is_some_and(u8::is_ascii_digit)
    };
    let are_between_digits = text
        .match_indices('_')
        .all(|(at, _)| is_digit(at.checked_sub(1)) && is_digit(Some(at + 1)));
    let text = if are_between_digits {
        &text.replace('_', "")
    } else {
        text
    };
    let is_word = unsigned.starts_with(['i', 'I']) || text.starts_with(['n', 'N']);
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() || is_word)
        .ok_or_else(|| unreadable("double"))
}

pub(in crate::cel) fn to_string(value: &Value<'_>) -> Result<String, Error> {
    Ok(match value {
        V::String(text) => str::to_owned(text),
        V::Bool(value) => value.to_string(),
        V::Int(value) => value.to_string(),
        V::Uint(value) => value.to_string(),
        V::Double(value) => go_float(*value),
        V::Bytes(bytes) => String::from_utf8(bytes.to_vec())
            .map_err(|_| Error::bad_argument("invalid UTF-8 in bytes, cannot convert to string"))?,
        V::Duration(nanoseconds) => format!("{}s", time::in_seconds(*nanoseconds)),
        V::Timestamp(at) => at.to_string(),
        V::Type(name) => (*name).to_owned(),
        V::Ip(address) => address.to_string(),
        V::Cidr(cidr) => cidr.to_string(),
        _ => return Err(Error::no_such_overload()),
    })
}
