//! Run-time values. They borrow the request's JSON in place.
//!
//! Follows `common/types` of cel-go, where each type has a file.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use super::authorizer::{Check, Decision};
use super::error::{Error, Unknown};
use super::go::netip::Cidr;
use super::go::time::Timestamp;
use super::go::url::Url;
use super::quantity::Quantity;
use super::type_names;
use crate::document::{Json, JsonMap};

pub(crate) type Outcome<'a> = Result<Value<'a>, Error>;

// With a narrower tag, the compiler moves a value byte by byte.
#[derive(Clone, Debug)]
#[repr(u64)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Arc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Value<'a>>>),
    Type(&'static str),
    Quantity(Arc<Quantity>),
    Url(Arc<Url>),
    Ip(IpAddr),
    Cidr(Cidr),
    Semver(Arc<semver::Version>),
    Format(&'static Format),
    Check(Arc<Check<'a>>),
    Decision(Arc<Decision>),
    /// A record whose fields the activation computes when they are read.
    Lazy,
    /// A map of which only the entries in the JSON are known.
    Unseen(&'a Json, &'a Unseen),
    /// Data that its schema cannot type, with the error that reading it gives.
    Invalid(Arc<str>),
}

/// A rule for strings that has a name, such as `dns1123Label`.
#[derive(Debug)]
pub(crate) struct Format {
    pub(super) name: &'static str,
    /// What the server charges for, as if it were a regular expression of this length.
    pub(super) pattern_size: u64,
    pub(super) complaints: fn(&str) -> Vec<String>,
}

/// Why an object is not known in full.
#[derive(Clone, Debug)]
pub(crate) struct Unseen {
    pub(crate) cause: Arc<str>,
    /// Take the whole object to differ from any other.
    pub(crate) differs: bool,
}

impl Unseen {
    pub(crate) fn unknown(&self) -> Unknown {
        Unknown::Unseen(self.cause.clone())
    }

    pub(super) fn error(&self) -> Error {
        self.unknown().into()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum List<'a> {
    Json(&'a [Json]),
    Texts(&'a [String]),
    Built(Arc<Vec<Value<'a>>>),
    Unordered(Arc<Unordered<'a>>),
}

/// A list that a CRD declares to be a set or a map. It equals another in any order.
#[derive(Debug)]
pub(crate) struct Unordered<'a> {
    pub(super) items: Vec<Value<'a>>,
    /// The fields that tell its items apart; none for a set.
    pub(super) keys: Vec<String>,
}

impl<'a> List<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Texts(items) => items.len(),
            Self::Built(items) => items.len(),
            Self::Unordered(list) => list.items.len(),
        }
    }

    pub(super) fn get(&self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Value::from),
            Self::Texts(items) => items.get(index).map(|text| text.as_str().into()),
            Self::Built(items) => items.get(index).cloned(),
            Self::Unordered(list) => list.items.get(index).cloned(),
        }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator {
        (0..self.len()).map(move |index| match self {
            Self::Json(items) => Value::from(&items[index]),
            Self::Texts(items) => items[index].as_str().into(),
            Self::Built(items) => items[index].clone(),
            Self::Unordered(list) => list.items[index].clone(),
        })
    }
}

/// Iterates in key order, where the server's order is random.
#[derive(Clone, Debug)]
pub(crate) enum Map<'a> {
    Json(&'a JsonMap),
    Built(Arc<Entries<'a>>),
    Fields(&'a dyn Fields),
}

/// A struct that is read as a map, in place.
pub(crate) trait Fields: std::fmt::Debug + Sync {
    /// Every field that it may have, in order.
    fn names(&self) -> &'static [&'static str];
    fn get(&self, name: &str) -> Option<Value<'_>>;
}

/// The entries of a map that an expression builds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries<'a> {
    // Apart, so that a string is looked up without building a key.
    by_text: BTreeMap<Arc<str>, Value<'a>>,
    by_scalar: BTreeMap<ScalarKey, Value<'a>>,
    /// Set when it was written as a message, such as `Object.spec{}`.
    pub(super) message: Option<Arc<str>>,
}

/// cel-go takes a double or null as a key, which the language does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ScalarKey {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    DoubleBits(u64),
}

impl ScalarKey {
    fn of(value: &Value<'_>) -> Option<Self> {
        Some(match *value {
            Value::Null => Self::Null,
            Value::Bool(key) => Self::Bool(key),
            Value::Int(key) => Self::Int(key),
            Value::Uint(key) => Self::Uint(key),
            Value::Double(key) => Self::DoubleBits(key.to_bits()),
            _ => return None,
        })
    }

    fn value(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(key) => Value::Bool(key),
            Self::Int(key) => Value::Int(key),
            Self::Uint(key) => Value::Uint(key),
            Self::DoubleBits(key) => Value::Double(f64::from_bits(key)),
        }
    }
}

impl<'a> Entries<'a> {
    pub(super) fn values(&self) -> impl Iterator<Item = &Value<'a>> {
        self.by_text.values().chain(self.by_scalar.values())
    }

    pub(super) fn insert(&mut self, key: &Value<'a>, value: Value<'a>) -> Result<(), Error> {
        match (key, ScalarKey::of(key)) {
            (Value::String(Text::Shared(text)), _) => self.by_text.insert(text.clone(), value),
            (Value::String(text), _) => self.by_text.insert(Arc::from(&**text), value),
            (_, Some(scalar)) => self.by_scalar.insert(scalar, value),
            _ => {
                return Err(Error::unsupported(format!(
                    "a map key of type {} is not supported",
                    key.type_name()
                )));
            }
        };
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &Value<'a>) {
        match key {
            Value::String(text) => self.by_text.remove(&**text),
            other => ScalarKey::of(other).and_then(|scalar| self.by_scalar.remove(&scalar)),
        };
    }

    /// A whole number finds its key under either integer type.
    pub(super) fn get(&self, key: &Value<'_>) -> Option<&Value<'a>> {
        if let Value::String(text) = key {
            return self.by_text.get(&**text);
        }
        if let Some(found) = self.by_scalar.get(&ScalarKey::of(key)?) {
            return Some(found);
        }
        let whole = key.whole_number()?;
        if let Ok(signed) = whole.try_into()
            && let Some(found) = self.by_scalar.get(&ScalarKey::Int(signed))
        {
            return Some(found);
        }
        self.by_scalar.get(&ScalarKey::Uint(whole.try_into().ok()?))
    }

    fn iter(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let scalars = self.by_scalar.iter();
        let scalars = scalars.map(|(key, value)| (key.value(), value.clone()));
        let texts = self.by_text.iter();
        let texts =
            texts.map(|(key, value)| (Value::String(Text::Shared(key.clone())), value.clone()));
        scalars.chain(texts)
    }
}

impl<'a> Map<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(map) => map.len(),
            Self::Built(entries) => entries.by_text.len() + entries.by_scalar.len(),
            Self::Fields(_) => self.iter().count(),
        }
    }

    pub(super) fn get(&self, key: &Value<'_>) -> Option<Value<'a>> {
        match (self, key) {
            (Self::Json(map), Value::String(key)) => map.get(&**key).map(Value::from),
            (Self::Fields(fields), Value::String(key)) => fields.get(key),
            (Self::Json(_) | Self::Fields(_), _) => None,
            (Self::Built(entries), _) => entries.get(key).cloned(),
        }
    }

    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + '_> {
        match self {
            Self::Json(map) => Box::new(
                map.iter()
                    .map(|(key, value)| (key.as_str().into(), value.into())),
            ),
            Self::Fields(fields) => Box::new(
                fields
                    .names()
                    .iter()
                    .filter_map(|name| Some((Value::from(*name), fields.get(name)?))),
            ),
            Self::Built(entries) => Box::new(entries.iter()),
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    pub(crate) fn of_fields(fields: &'a dyn Fields) -> Self {
        Self::Map(Map::Fields(fields))
    }

    pub(crate) fn of_entries(entries: impl Iterator<Item = (impl Into<Arc<str>>, Self)>) -> Self {
        Self::from(Entries {
            by_text: entries.map(|(key, value)| (key.into(), value)).collect(),
            ..Entries::default()
        })
    }

    /// The error of an invalid value, which comes only when it is read.
    pub(crate) fn read(self) -> Outcome<'a> {
        match self {
            Self::Invalid(why) => Err(Error::bad_argument(&*why)),
            valid => Ok(valid),
        }
    }

    /// What JSON cannot hold becomes null.
    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => (*number).into(),
            Self::Double(number) => (*number).into(),
            Self::String(text) => (&**text).into(),
            Self::List(list) => list.iter().map(|item| item.to_json()).collect(),
            Self::Map(map) => map
                .iter()
                .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value.to_json())))
                .collect(),
            _ => Json::Null,
        }
    }

    /// A copy of `text`.
    pub(super) fn text(text: &str) -> Self {
        Self::String(Text::Shared(text.into()))
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// An int, a uint, or a double with no fraction.
    pub(super) fn whole_number(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        }
    }

    /// Whether it can be an index, or a member of a set that the server builds ahead.
    pub(super) fn is_plain(&self) -> bool {
        matches!(
            self,
            Self::Bool(_) | Self::Int(_) | Self::Uint(_) | Self::Double(_) | Self::String(_)
        )
    }

    /// What `size()` gives.
    pub(super) fn size(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.chars().count()),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::List(_) => "list",
            Self::Map(_) | Self::Unseen(..) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Quantity(_) => type_names::QUANTITY,
            Self::Url(_) => type_names::URL,
            Self::Ip(_) => type_names::IP,
            Self::Cidr(_) => type_names::CIDR,
            Self::Semver(_) => type_names::SEMVER,
            Self::Format(_) => type_names::FORMAT,
            Self::Check(check) => check.type_name(),
            Self::Decision(_) => type_names::DECISION,
            Self::Lazy => "kubernetes.variables",
            Self::Invalid(_) => "error",
        }
    }
}

impl<'a> From<&'a Json> for Value<'a> {
    fn from(json: &'a Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Self::Int(whole),
                // Go's decoder too makes a float of what an int64 cannot hold.
                None => Self::Double(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(List::Json(items)),
            Json::Object(map) => Self::Map(Map::Json(map)),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl<'a> From<&'a [String]> for Value<'a> {
    fn from(texts: &'a [String]) -> Self {
        Self::List(List::Texts(texts))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(Text::Shared(text.into()))
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

/// A count or a position.
impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl<'a> From<Check<'a>> for Value<'a> {
    fn from(check: Check<'a>) -> Self {
        Self::Check(Arc::new(check))
    }
}

impl<'a> From<Entries<'a>> for Value<'a> {
    fn from(entries: Entries<'a>) -> Self {
        Self::Map(Map::Built(Arc::new(entries)))
    }
}

impl<'a> FromIterator<Value<'a>> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(items: I) -> Self {
        Self::List(List::Built(Arc::new(items.into_iter().collect())))
    }
}
