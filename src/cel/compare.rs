//! Equality and order.

use std::cmp::Ordering;

use super::error::Error;
use super::value::{List, Value};

impl Value<'_> {
    /// `None` where a library's type is compared with another type, which `==` reports as an error.
    pub(super) fn equals(&self, other: &Value<'_>) -> Option<bool> {
        use Value as V;
        // Inside a list or map, cel-go stops only at a definite difference.
        let alike = |a: &Value<'_>, b: &Value<'_>| a.equals(b) != Some(false);
        Some(match (self, other) {
            (V::String(a), V::String(b)) => **a == **b,
            (V::Null, V::Null) | (V::Lazy, V::Lazy) => true,
            (V::Null, _) | (_, V::Null) => false,
            (V::List(a), V::List(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| alike(&a, &b))
            }
            (V::Map(a), V::Map(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .all(|(key, a)| b.get(&key).is_some_and(|b| alike(&a, &b)))
            }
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
            _ => self.order(other) == Some(Some(Ordering::Equal)),
        })
    }

    pub(super) fn compare(&self, other: &Value<'_>) -> Result<Ordering, Error> {
        self.order(other)
            .ok_or_else(Error::no_such_overload)?
            .ok_or_else(|| Error::bad_argument("NaN values cannot be ordered"))
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.order(self).is_some()
    }

    /// `None` for types that have no common order, `Some(None)` for NaN.
    fn order(&self, other: &Value<'_>) -> Option<Option<Ordering>> {
        use Value as V;
        Some(Some(match (self, other) {
            (V::Int(a), V::Int(b)) | (V::Duration(a), V::Duration(b)) => a.cmp(b),
            (V::Int(_) | V::Uint(_), V::Int(_) | V::Uint(_)) => {
                self.whole_number().cmp(&other.whole_number())
            }
            (V::Bool(a), V::Bool(b)) => a.cmp(b),
            (V::String(a), V::String(b)) => str::cmp(a, b),
            (V::Bytes(a), V::Bytes(b)) => a.cmp(b),
            (V::Timestamp(a), V::Timestamp(b)) => a.nanoseconds().cmp(&b.nanoseconds()),
            _ => return Some(self.as_double()?.partial_cmp(&other.as_double()?)),
        }))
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
    pub(super) fn contains(&self, wanted: &Value<'_>) -> bool {
        let is_wanted = |item: &Value<'_>| wanted.equals(item) == Some(true);
        match self {
            Self::Json(items) => items.iter().any(|item| is_wanted(&item.into())),
            Self::Built(items) => items.iter().any(is_wanted),
        }
    }
}
