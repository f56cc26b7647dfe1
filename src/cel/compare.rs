//! Equality and order.
//!
//! Follows `common/types/compare.go` of cel-go, and the `Equal` method of each type there.

use std::cmp::Ordering;

use super::error::Error;
use super::value::{List, Map, Value};
use crate::document::Json;

#[derive(PartialEq, Eq)]
enum Order {
    Is(Ordering),
    /// One side is NaN.
    Undefined,
    /// The types have no common order.
    Unrelated,
}

impl Value<'_> {
    /// `None` where a library's type is compared with another type, which `==` reports as an error.
    pub(super) fn equals(&self, other: &Value<'_>) -> Option<bool> {
        use Value as V;
        Some(match (self, other) {
            (V::String(a), V::String(b)) => **a == **b,
            (V::Invalid(_), _) | (_, V::Invalid(_)) => return None,
            (V::Null, V::Null) | (V::Lazy, V::Lazy) => true,
            (V::Null, _) | (_, V::Null) => false,
            (V::List(a), V::List(b)) => a.equals(b),
            (V::Map(a), V::Map(b)) => a.equals(b),
            (V::Optional(Some(a)), V::Optional(Some(b))) => return a.equals(b),
            (V::Optional(None), V::Optional(None)) => true,
            (V::Type(a), V::Type(b)) => a == b,
            // The server fails when the right side is the result of `add` or `sub`.
            (V::Quantity(a), V::Quantity(b)) if !b.is_computed() => a.compare(b).is_eq(),
            (V::Url(a), V::Url(b)) => a == b,
            (V::Ip(a), V::Ip(b)) => a == b,
            (V::Cidr(a), V::Cidr(b)) => a == b,
            (V::Semver(a), V::Semver(b)) => a.cmp_precedence(b).is_eq(),
            (V::Format(a), V::Format(b)) => a.name == b.name,
            (
                V::Quantity(_) | V::Url(_) | V::Ip(_) | V::Cidr(_) | V::Semver(_) | V::Format(_),
                _,
            ) => return None,
            (V::Check(_) | V::Decision(_) | V::Lazy, _) => return None,
            _ => self.order(other) == Order::Is(Ordering::Equal),
        })
    }

    /// Inside a list or a map, cel-go stops only at a definite difference.
    fn may_equal(&self, other: &Value<'_>) -> bool {
        self.equals(other) != Some(false)
    }

    /// What a search takes for a match: an error is none.
    pub(super) fn surely_equals(&self, other: &Value<'_>) -> bool {
        self.equals(other) == Some(true)
    }

    pub(super) fn compare(&self, other: &Value<'_>) -> Result<Ordering, Error> {
        match self.order(other) {
            Order::Is(ordering) => Ok(ordering),
            Order::Undefined => Err(Error::bad_argument("NaN values cannot be ordered")),
            Order::Unrelated => Err(Error::no_such_overload()),
        }
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.order(self) != Order::Unrelated
    }

    fn order(&self, other: &Value<'_>) -> Order {
        use Value as V;
        Order::Is(match (self, other) {
            (V::Int(a), V::Int(b)) | (V::Duration(a), V::Duration(b)) => a.cmp(b),
            (V::Int(_) | V::Uint(_), V::Int(_) | V::Uint(_)) => {
                self.whole_number().cmp(&other.whole_number())
            }
            (V::Bool(a), V::Bool(b)) => a.cmp(b),
            (V::String(a), V::String(b)) => str::cmp(a, b),
            (V::Bytes(a), V::Bytes(b)) => a.cmp(b),
            (V::Timestamp(a), V::Timestamp(b)) => a.nanoseconds().cmp(&b.nanoseconds()),
            _ => return self.order_as_doubles(other),
        })
    }

    /// cel-go rounds an integer to compare it with a double, so a large one equals its neighbours.
    fn order_as_doubles(&self, other: &Value<'_>) -> Order {
        let (Some(own), Some(others)) = (self.as_double(), other.as_double()) else {
            return Order::Unrelated;
        };
        own.partial_cmp(&others).map_or(Order::Undefined, Order::Is)
    }

    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }
}

impl List<'_> {
    fn equals(&self, other: &List<'_>) -> bool {
        if let Self::Unordered(own) = self {
            return own.equals(other);
        }
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(a, b)| a.may_equal(&b))
    }

    pub(super) fn contains(&self, wanted: &Value<'_>) -> bool {
        match self {
            Self::Json(items) => items.iter().any(|item| wanted.surely_equals(&item.into())),
            Self::Texts(items) => items.iter().any(|item| wanted.as_str() == Some(item)),
            Self::Built(items) => items.iter().any(|item| wanted.surely_equals(item)),
            Self::Unordered(list) => list.items.iter().any(|item| item.surely_equals(wanted)),
        }
    }
}

impl Map<'_> {
    fn equals(&self, other: &Map<'_>) -> bool {
        // Objects are compared on every update, and `iter` allocates.
        if let (Self::Json(own), Map::Json(other)) = (self, other) {
            let is_in_other = |(key, own): (&String, &Json)| {
                other
                    .get(key)
                    .is_some_and(|found| Value::from(own).may_equal(&found.into()))
            };
            return own.len() == other.len() && own.iter().all(is_in_other);
        }
        self.len() == other.len()
            && self
                .iter()
                .all(|(key, own)| other.get(&key).is_some_and(|found| own.may_equal(&found)))
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn numbers_compare_across_their_types() {
        assert_answers(&[
            ("dyn(1) == 1.0 && dyn(1u) == 1 && -1 < 1u", "true"),
            ("{2: 'a'}[dyn(2u)]", "'a'"),
            ("0.0 / 0.0 == 0.0 / 0.0", "false"),
            ("0.0 / 0.0 < 1.0", "error: NaN values cannot be ordered"),
        ]);
    }

    #[test]
    fn a_library_type_beside_another_type_fails_only_at_the_top() {
        assert_answers(&[
            ("dyn(quantity('1')) == 1", "error: no such overload"),
            ("dyn(quantity('1')) != 1", "true"),
            ("[dyn(quantity('1'))] == [1]", "true"),
            ("object.name == 1", "false"),
        ]);
    }
}
