//! The types that the checker assigns.
//!
//! Follows `common/types/types.go` of cel-go.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    /// The type of a type, as `type(x)` has.
    Meta(Arc<Type>),
    /// A library's type, which has methods and no fields.
    Named(&'static str),
    Record(Arc<Record>),
    /// What a mutation builds: `JSONPatch`, `Object`, or a part such as `Object.spec`.
    Message(Arc<str>),
    /// Not yet inferred.
    Variable(usize),
    /// Stands in after an error, and fits anywhere so that the error is reported once.
    Failed,
}

/// A type with named fields, such as that of `request`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) name: &'static str,
    pub(crate) fields: Vec<(String, Type)>,
}

impl Type {
    pub(crate) fn list(item: Self) -> Self {
        Self::List(item.into())
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(key.into(), value.into())
    }

    pub(crate) fn optional(value: Self) -> Self {
        Self::Optional(value.into())
    }

    pub(crate) fn record<const N: usize>(name: &'static str, fields: [(&str, Self); N]) -> Self {
        let fields = fields.map(|(field, of)| (field.to_owned(), of)).into();
        Self::Record(Arc::new(Record { name, fields }))
    }

    /// The types inside it, as `int` is inside `list(int)`.
    pub(super) fn parameters(&self) -> impl Iterator<Item = &Self> {
        let (first, second) = match self {
            Self::List(only) | Self::Optional(only) | Self::Meta(only) => (Some(&**only), None),
            Self::Map(key, value) => (Some(&**key), Some(&**value)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub(super) fn map_parameters(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::List(item) => Self::list(change(item)),
            Self::Map(key, value) => Self::map(change(key), change(value)),
            Self::Optional(value) => Self::optional(change(value)),
            Self::Meta(of) => Self::Meta(change(of).into()),
            other => other.clone(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Variable(_) | Self::Failed => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Named(name) => name,
            Self::Record(record) => record.name,
            Self::Message(name) => name,
            Self::List(item) => return write!(f, "list({item})"),
            Self::Map(key, value) => return write!(f, "map({key}, {value})"),
            Self::Optional(value) => return write!(f, "optional({value})"),
            Self::Meta(of) => return write!(f, "type({of})"),
        })
    }
}
