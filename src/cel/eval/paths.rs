//! Paths: a root and the steps that read into it, such as `a.b`, `a.?b`, `a[b]` and `has(a.b)`.
//!
//! Follows `interpreter/attributes.go` of cel-go, which calls a path an attribute and a step a
//! qualifier. It charges one unit for the path and one for each step.

use super::Evaluator;
use crate::cel::display::bare;
use crate::cel::error::{Error, Failure};
use crate::cel::syntax::{Expr, Index, Kind, Lookup};
use crate::cel::value::{List, Outcome, Unseen, Value};
use crate::document::Json;

/// What `expr` costs as a path, besides its steps.
pub(super) fn base_cost(expr: &Expr) -> u64 {
    match expr.kind {
        Kind::Global(_) | Kind::Local(_) => 1,
        // Kubernetes makes a presence test free.
        Kind::Select(.., Lookup::Presence) => 0,
        // cel-go hangs the steps on both branches of a `?:`, which is itself free.
        Kind::Select(..) | Kind::Index(_) if starts_at_a_conditional(expr) => 0,
        Kind::Select(..) | Kind::Index(_) => 1,
        _ => 0,
    }
}

fn starts_at_a_conditional(path: &Expr) -> bool {
    match &path.kind {
        Kind::Select(operand, ..) => starts_at_a_conditional(operand),
        Kind::Index(index) => starts_at_a_conditional(&index.operand),
        root => matches!(root, Kind::Conditional(_)),
    }
}

impl<'a> Evaluator<'a, '_> {
    pub(super) fn index(&mut self, index: &'a Index) -> Outcome<'a> {
        let within = self.resolve(&index.operand)?;
        // The path has ended, so the key is never evaluated.
        if matches!(within, Value::Optional(None)) {
            return Ok(within);
        }
        let error = match self.resolve(&index.key) {
            Ok(key) if key.is_plain() => return self.look_up(&within, &key, index.lookup),
            Ok(key) => Error::bad_argument(format!("invalid qualifier type: {}", key.type_name())),
            Err(error) => error,
        };
        // A step that fails is paid for too.
        self.charge(1)?;
        Err(error)
    }

    /// One step.
    pub(super) fn look_up(
        &mut self,
        within: &Value<'a>,
        key: &Value<'_>,
        lookup: Lookup,
    ) -> Outcome<'a> {
        // After one optional step, the rest of the path is optional too.
        let (within, lookup) = match (within, lookup) {
            (Value::Optional(None), Lookup::Presence) => return Ok(false.into()),
            (Value::Optional(None), _) => return Ok(Value::Optional(None)),
            (Value::Optional(Some(inner)), Lookup::Presence) => (&**inner, Lookup::Presence),
            (Value::Optional(Some(inner)), _) => (&**inner, Lookup::Optional),
            _ => (within, lookup),
        };
        let found = self.find(within, key);
        // An optional step is paid for only if it finds something.
        let is_free = lookup == Lookup::Optional && !matches!(found, Ok(Some(_)));
        self.charge(if is_free { 0 } else { 1 })?;
        match lookup {
            Lookup::Presence => Ok(found?.is_some().into()),
            Lookup::Optional => Ok(Value::optional(found?)),
            Lookup::Required => found?.ok_or_else(|| missing(within, key)),
        }
    }

    fn find(&self, within: &Value<'a>, key: &Value<'_>) -> Result<Option<Value<'a>>, Error> {
        match within {
            Value::Map(map) => map.get(key).map(Value::read).transpose(),
            Value::List(list) => find_in_list(list, key),
            Value::Unseen(known, unseen) => find_in_unseen(known, unseen, key),
            Value::Lazy => {
                let name = key.as_str().ok_or_else(Error::no_such_overload)?;
                self.activation.lazy_field(name).transpose()
            }
            // To cel-go a scalar or a null merely lacks the key, so `has()` on one is false.
            _ => Ok(None),
        }
    }
}

/// A double with no fraction is a good index.
fn find_in_list<'a>(list: &List<'a>, key: &Value<'_>) -> Result<Option<Value<'a>>, Error> {
    let Some(index) = key.whole_number() else {
        return Err(Error::bad_argument(match key {
            Value::Double(_) => format!("unsupported index value {} in list", bare(key)),
            _ => format!("unsupported index type '{}' in list", key.type_name()),
        }));
    };
    match usize::try_from(index) {
        Ok(index) => list.get(index).map(Value::read).transpose(),
        Err(_) => Ok(None),
    }
}

/// In what is `known`, a null is a field known to be absent, and a map is again known only in part.
fn find_in_unseen<'a>(
    known: &'a Json,
    unseen: &'a Unseen,
    key: &Value<'_>,
) -> Result<Option<Value<'a>>, Error> {
    match key.as_str().and_then(|key| known.get(key)) {
        None => Err(unseen.error()),
        Some(Json::Null) => Ok(None),
        Some(part @ Json::Object(_)) => Ok(Some(Value::Unseen(part, unseen))),
        Some(part) => Ok(Some(part.into())),
    }
}

fn missing(within: &Value<'_>, key: &Value<'_>) -> Error {
    match within {
        Value::List(_) => Failure::IndexOutOfBounds(bare(key)).into(),
        _ => Failure::NoSuchKey(bare(key)).into(),
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{assert_answers, cost};

    #[test]
    fn a_missing_key_is_an_error_a_none_or_false() {
        assert_answers(&[
            ("object.labels.zone", "error: no such key: zone"),
            ("object.flows[3]", "error: index out of bounds: 3"),
            ("object.?absent.a[object.absent]", "optional.none()"),
            ("object.?labels.line", "optional.of('a')"),
            ("has(object.nothing)", "true"),
            ("has(object.nothing.a)", "false"),
            ("has(object.absent.a)", "error: no such key: absent"),
        ]);
    }

    #[test]
    fn an_index_is_a_whole_number_of_any_type() {
        assert_answers(&[
            ("object.flows[2.0]", "5"),
            ("object.flows[2u]", "5"),
            (
                "object.flows[0.5]",
                "error: unsupported index value 0.5 in list",
            ),
            (
                "object.labels[object.flows]",
                "error: invalid qualifier type: list",
            ),
        ]);
    }

    #[test]
    fn of_an_unseen_object_only_what_is_known_can_be_read() {
        assert_answers(&[
            ("unseen.metadata.name", "'pump'"),
            ("has(unseen.status)", "false"),
            ("has(unseen.metadata.labels)", "unknown: no body"),
            ("unseen.?spec.orValue(1)", "unknown: no body"),
        ]);
    }

    #[test]
    fn a_path_costs_one_and_one_more_for_each_step() {
        assert_eq!(cost("object.labels.line"), 3);
        assert_eq!(cost("has(object.labels.line)"), 2);
        assert_eq!(cost("object.?absent.line"), 1);
        assert_eq!(cost("(true ? object : object).labels"), 1);
    }
}
