//! Optional values.

use super::Shape::{A, Bool, List, Optional};
use super::{Function, ITEM_BYTES, Signature, function, item_count, method};
use crate::cel::error::Error;
use crate::cel::value::{Outcome, Value, Value as V};

const WRAP: &[Signature] = &[(&[A], Optional(&A))];
const END: &[Signature] = &[(&[List(&A)], Optional(&A))];
const UNWRAP: &[Signature] = &[(&[List(&Optional(&A))], List(&A))];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "optional.of",
        WRAP,
        run!([value] => V::optional(Some(value.clone()))),
    )
    .effort(|_| 0),
    function(
        "optional.ofNonZeroValue",
        WRAP,
        run!([value] => V::optional((!is_zero(value)).then(|| value.clone()))),
    ),
    function(
        "optional.none",
        &[(&[], Optional(&A))],
        run!([] => V::Optional(None)),
    ),
    method(
        "hasValue",
        &[(&[Optional(&A)], Bool)],
        run!([V::Optional(inner)] => inner.is_some()),
    ),
    method(
        "value",
        &[(&[Optional(&A)], A)],
        run! {
            [V::Optional(inner)] => inner.as_deref().cloned().ok_or_else(|| Error::bad_argument("optional.none() dereference"))?,
        },
    ),
    // The evaluator runs these two itself, because it must not evaluate a fallback that is not needed.
    method(
        "or",
        &[(&[Optional(&A), Optional(&A)], Optional(&A))],
        |_| Err(Error::no_such_overload()),
    ),
    method("orValue", &[(&[Optional(&A), A], A)], |_| {
        Err(Error::no_such_overload())
    }),
    method(
        "first",
        END,
        run!([V::List(list)] => V::optional(list.iter().next())),
    )
    .since(33),
    method(
        "last",
        END,
        run!([V::List(list)] => V::optional(list.iter().next_back())),
    )
    .since(33),
    function("optional.unwrap", UNWRAP, unwrap)
        .since(33)
        .effort(|arguments| ITEM_BYTES * item_count(&arguments[0])),
    method("unwrapOpt", UNWRAP, unwrap)
        .since(33)
        .effort(|arguments| ITEM_BYTES * item_count(&arguments[0])),
];

fn is_zero(value: &Value<'_>) -> bool {
    match value {
        V::Null | V::Bool(false) | V::Duration(0) => true,
        V::Timestamp(at) => at.is_zero(),
        other => other.as_double() == Some(0.0) || other.size() == Some(0),
    }
}

fn unwrap<'a>(arguments: &[Value<'a>]) -> Outcome<'a> {
    let [V::List(list)] = arguments else {
        return Err(Error::no_such_overload());
    };
    let present = |item| match item {
        V::Optional(inner) => inner.as_deref().cloned().map(Ok),
        other => Some(Err(Error::bad_argument(format!(
            "value {} is not optional",
            other.brief()
        )))),
    };
    list.iter().filter_map(present).collect()
}
