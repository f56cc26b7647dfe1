//! Optional values.
//!
//! Follows `optionalLib` in `cel/library.go` of cel-go.

use crate::cel::effort::{ITEM_BYTES, item_count};
use crate::cel::error::Error;
use crate::cel::function::Shape::{A, Bool, List, Optional};
use crate::cel::function::{Function, Signature, function, method};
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
        run!([V::Optional(inner)] => dereference(inner.as_deref())?),
    ),
    // The evaluator runs these two itself, because it must not evaluate a fallback that is not
    // needed.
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
        .effort(unwrapping_effort),
    method("unwrapOpt", UNWRAP, unwrap)
        .since(33)
        .effort(unwrapping_effort),
];

fn is_zero(value: &Value<'_>) -> bool {
    match value {
        V::Null | V::Bool(false) | V::Duration(0) => true,
        V::Timestamp(at) => at.is_zero(),
        other => other.as_double() == Some(0.0) || other.size() == Some(0),
    }
}

fn dereference<'a>(inner: Option<&Value<'a>>) -> Outcome<'a> {
    inner
        .cloned()
        .ok_or_else(|| Error::bad_argument("optional.none() dereference"))
}

fn unwrap<'a>(arguments: &[Value<'a>]) -> Outcome<'a> {
    let [V::List(list)] = arguments else {
        return Err(Error::no_such_overload());
    };
    let mut present = Vec::new();
    for item in list.iter() {
        let V::Optional(inner) = item else {
            return Err(Error::bad_argument(format!(
                "value {} is not optional",
                item.brief()
            )));
        };
        present.extend(inner.as_deref().cloned());
    }
    Ok(present.into_iter().collect())
}

fn unwrapping_effort(arguments: &[Value<'_>]) -> u64 {
    ITEM_BYTES * arguments.first().map_or(0, item_count)
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn an_absent_value_is_left_out_or_fails() {
        assert_answers(&[
            ("optional.ofNonZeroValue('')", "optional.none()"),
            ("optional.unwrap([object.?size, object.?absent])", "[3]"),
            ("{'a': 1, ?'a': optional.none()}", "{}"),
            (
                "object.?absent.value()",
                "error: optional.none() dereference",
            ),
        ]);
    }
}
