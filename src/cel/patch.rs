//! What a mutation's expression gives, as JSON.
//!
//! Follows `k8s.io/apiserver/pkg/cel/mutation/dynamic/objects.go` and `mutation/jsonpatch.go`.

use super::effort::{Effort, weight};
use super::error::Error;
use super::type_names::JSON_PATCH;
use super::value::{List, Map, Value};
use crate::document::{Json, JsonMap, number_from_float};

impl Value<'_> {
    /// An `Object`, or a list of `JSONPatch`es.
    pub(crate) fn to_patch(&self) -> Result<Json, Error> {
        // A value that holds one part many times is small until it is written out.
        Effort::default().spend(8 * weight(self))?;
        self.written(None)
    }

    /// In an apply configuration, the first part that the server leaves as a CEL value, which fits no schema.
    pub(crate) fn left_unconverted(&self) -> Option<&'static str> {
        match self {
            Self::Null => Some("null"),
            Self::Uint(_) => Some("a uint"),
            Self::Map(map) if self.is_object() => map
                .iter()
                .find_map(|(_, field)| field.unconverted_in_field()),
            Self::Map(Map::Built(_)) => {
                Some("a plain map inside a list or a map, where it needs an `Object`")
            }
            Self::List(List::Built(_)) => Some("a list inside a list or a plain map"),
            _ => None,
        }
    }

    /// A field of an `Object` is converted one level deep.
    fn unconverted_in_field(&self) -> Option<&'static str> {
        match self {
            Self::List(list @ List::Built(_)) => {
                list.iter().find_map(|item| item.left_unconverted())
            }
            Self::Map(map @ Map::Built(_)) if !self.is_object() => {
                map.iter().find_map(|(_, value)| value.left_unconverted())
            }
            _ => self.left_unconverted(),
        }
    }

    fn is_object(&self) -> bool {
        matches!(self, Self::Map(Map::Built(entries)) if entries.message.is_some())
    }

    /// Whether a JSON patch has a list of `Object`s as a `value`, on which the server panics.
    pub(crate) fn lists_objects(&self) -> bool {
        let Self::List(operations) = self else {
            return false;
        };
        operations.iter().any(|operation| match operation {
            Value::Map(fields) => fields.iter().any(|(_, value)| value.is_list_of_objects()),
            _ => false,
        })
    }

    fn is_list_of_objects(&self) -> bool {
        matches!(self, Self::List(items) if items.iter().any(|item| item.is_object()))
    }

    /// `expected` is the name that an `Object` must have here: the path to it.
    fn written(&self, expected: Option<&str>) -> Result<Json, Error> {
        match self {
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::String(_) => Ok(self.to_json()),
            Self::Uint(number) => Ok((*number).into()),
            Self::Double(number) if number.is_finite() => Ok(number_from_float(*number)),
            Self::List(list) => list.iter().map(|item| item.written(expected)).collect(),
            Self::Map(map) => written_map(map, expected),
            Self::Unseen(_, unseen) => Err(unseen.error()),
            other => Err(Error::unsupported(format!(
                "a patch holds a `{}`, which this tool cannot write as JSON",
                other.type_name()
            ))),
        }
    }
}

fn written_map(map: &Map<'_>, expected: Option<&str>) -> Result<Json, Error> {
    let name = match map {
        Map::Built(entries) => entries
            .message
            .as_deref()
            .filter(|name| *name != JSON_PATCH),
        Map::Json(_) | Map::Fields(_) => None,
    };
    if let (Some(name), Some(expected)) = (name, expected)
        && name != expected
    {
        return Err(Error::bad_argument(format!(
            "type mismatch: unexpected type name {name:?}, expected {expected:?}, \
             which matches field name path from root Object type"
        )));
    }
    let mut written = JsonMap::new();
    for (key, value) in map.iter() {
        let Some(key) = key.as_str() else {
            return Err(Error::bad_argument(format!(
                "map key {} is not a string",
                key.brief()
            )));
        };
        // The keys of a plain map are no part of a name.
        let below = name.map(|name| format!("{name}.{key}"));
        written.insert(
            key.to_owned(),
            value.written(below.as_deref().or(expected))?,
        );
    }
    Ok(written.into())
}
