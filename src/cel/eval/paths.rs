//! Reading fields and indexes: `a.b`, `a.?b`, `a[b]` and `has(a.b)`.

use super::Evaluator;
use crate::cel::display::go_float;
use crate::cel::error::{Error, Failure};
use crate::cel::syntax::{Expr, Kind, Lookup};
use crate::cel::value::{Outcome, Value};

/// A path costs one unit besides its steps, unless it is a presence test or starts at a `?:`.
pub(super) fn base_cost(expr: &Expr) -> u64 {
    fn root(expr: &Expr) -> &Kind {
        match &expr.kind {
            Kind::Select(operand, ..) => root(operand),
            Kind::Index(parts, _) => root(&parts[0]),
            other => other,
        }
    }
    match expr.kind {
        Kind::Global(_) | Kind::Local(_) => 1,
        Kind::Select(.., Lookup::Presence) => 0,
        Kind::Select(..) | Kind::Index(..) => {
            u64::from(!matches!(root(expr), Kind::Conditional(_)))
        }
        _ => 0,
    }
}

impl<'a> Evaluator<'a, '_> {
    pub(super) fn index(
        &mut self,
        operand: &'a Expr,
        index: &'a Expr,
        lookup: Lookup,
    ) -> Outcome<'a> {
        let found = self.resolve(operand)?;
        if matches!(found, Value::Optional(None)) {
            return Ok(found);
        }
        match self.resolve(index) {
            Ok(
                key @ (Value::String(_)
                | Value::Int(_)
                | Value::Uint(_)
                | Value::Double(_)
                | Value::Bool(_)),
            ) => self.look_up(&found, &key, lookup),
            Ok(other) => self.charge(1).and(Err(Error::bad_argument(format!(
                "invalid qualifier type: {}",
                other.type_name()
            )))),
            Err(error) => self.charge(1).and(Err(error)),
        }
    }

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
            (Value::Optional(Some(inner)), Lookup::Presence) => (&**inner, lookup),
            (Value::Optional(Some(inner)), _) => (&**inner, Lookup::Optional),
            _ => (within, lookup),
        };
        let found = self.find(within, key);
        self.charge(u64::from(
            lookup != Lookup::Optional || matches!(found, Ok(Some(_))),
        ))?;
        match lookup {
            Lookup::Presence => Ok(found?.is_some().into()),
            Lookup::Optional => Ok(Value::optional(found?)),
            Lookup::Required => found?.ok_or_else(|| missing(within, key)),
        }
    }

    fn find(&self, within: &Value<'a>, key: &Value<'_>) -> Result<Option<Value<'a>>, Error> {
        match within {
            Value::Map(map) => Ok(map.get(key)),
            Value::List(list) => match (key.whole_number(), key) {
                (Some(index), _) => Ok(usize::try_from(index)
                    .ok()
                    .and_then(|index| list.get(index))),
                (None, Value::Double(_)) => Err(Error::bad_argument(format!(
                    "unsupported index value {} in list",
                    bare(key)
                ))),
                (None, _) => Err(Error::bad_argument(format!(
                    "unsupported index type '{}' in list",
                    key.type_name()
                ))),
            },
            Value::Lazy => self
                .activation
                .lazy_field(key.as_str().ok_or_else(Error::no_such_overload)?)
                .transpose(),
            Value::Unseen(known, unseen) => match key.as_str().and_then(|key| known.get(key)) {
                Some(part) if part.is_object() => Ok(Some(Value::Unseen(part, unseen))),
                Some(part) if part.is_null() => Ok(None),
                Some(part) => Ok(Some(part.into())),
                None => Err(unseen.error()),
            },
            _ => Ok(None),
        }
    }
}

fn missing(within: &Value<'_>, key: &Value<'_>) -> Error {
    match within {
        Value::List(_) => Failure::IndexOutOfBounds(bare(key)).into(),
        _ => Failure::NoSuchKey(bare(key)).into(),
    }
}

/// A key as Go prints it in an error.
pub(super) fn bare(key: &Value<'_>) -> String {
    match key {
        Value::String(text) => str::to_owned(text),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) => go_float(*number),
        other => other.brief(),
    }
}

/// The outcome of a call that is given an unseen object, where its content matters or is assumed.
pub(super) fn with_unseen<'a>(function: &str, arguments: &[Value<'a>]) -> Option<Outcome<'a>> {
    let (known, unseen) = arguments.iter().find_map(|argument| match argument {
        Value::Unseen(known, unseen) => Some((known, unseen)),
        _ => None,
    })?;
    let is_whole_object = known.get("metadata").is_some();
    let differ =
        unseen.differs && is_whole_object || arguments.iter().any(|side| side.type_name() != "map");
    match function {
        "dyn" | "type" | "optional.of" => None,
        "==" | "!=" if differ => Some(Ok(Value::Bool(function == "!="))),
        _ => Some(Err(unseen.error())),
    }
}
