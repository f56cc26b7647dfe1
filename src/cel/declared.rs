//! Values as a CRD's schema declares them: text that stands for a time or for bytes, and lists whose
//! order does not count.
//!
//! Follows `k8s.io/apiserver/pkg/cel/common/valuesunstructured.go` and `pkg/cel/escaping.go`.

use std::collections::HashMap;
use std::sync::Arc;

use base64::engine::general_purpose::URL_SAFE;
use base64::{DecodeError, Engine};

use super::go::layout::{self, DATE, LOCAL_TIME};
use super::go::strfmt;
use super::go::time::Timestamp;
use super::syntax::is_identifier;
use super::types::Type;
use super::value::{List, Unordered, Value};

impl Type {
    /// Of a string with this OpenAPI format.
    pub(crate) fn of_format(format: &str) -> Self {
        match format {
            "byte" => Self::Bytes,
            "duration" => Self::Duration,
            "date" | "date-time" => Self::Timestamp,
            _ => Self::String,
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn of_format(format: &str, text: &'a str) -> Self {
        let read = match format {
            // Validation wants the standard alphabet and this the other, so `+` and `/` fail here.
            "byte" => match URL_SAFE.decode(text) {
                Ok(bytes) => Ok(Self::Bytes(bytes.into())),
                Err(DecodeError::InvalidByte(at, _)) => {
                    Err(format!("illegal base64 data at input byte {at}"))
                }
                Err(_) => Err(format!(
                    "illegal base64 data at input byte {}",
                    text.len() / 4 * 4
                )),
            },
            "duration" => match strfmt::parse_duration(text) {
                Some(length) => Ok(Self::Duration(length)),
                None => {
                    return Self::Invalid(
                        format!("Invalid duration {text}: unable to parse {text} as duration")
                            .into(),
                    );
                }
            },
            "date" => {
                timestamp(&format!("{text}T00:00:00Z")).ok_or_else(|| layout::complaint(text, DATE))
            }
            "date-time" if text.is_empty() => return Self::of_format("date", "1970-01-01"),
            "date-time" => {
                let found = timestamp(text).or_else(|| timestamp(&format!("{text}Z")));
                found.ok_or_else(|| layout::complaint(text, LOCAL_TIME))
            }
            _ => return text.into(),
        };
        read.unwrap_or_else(|why| {
            Self::Invalid(format!("Invalid {format} formatted string {text}: {why}").into())
        })
    }

    /// `keys` are the fields that tell the items apart; none for a set.
    pub(crate) fn unordered(items: Vec<Self>, keys: Vec<String>) -> Self {
        Self::List(List::Unordered(Arc::new(Unordered { items, keys })))
    }
}

fn timestamp(text: &str) -> Option<Value<'static>> {
    Timestamp::parse(text).ok().map(Value::Timestamp)
}

impl<'a> Unordered<'a> {
    /// What tells an item from the others, as text.
    fn identity(&self, item: &Value<'_>) -> String {
        let map = match item {
            Value::Map(map) if !self.keys.is_empty() => map,
            Value::String(_) | Value::Map(_) | Value::List(_) => return item.to_json().to_string(),
            other => return format!("{other:?}"),
        };
        let mut identity = String::new();
        for key in &self.keys {
            let part = map.get(&key.as_str().into()).unwrap_or(Value::Null);
            identity += &format!("{},", part.to_json());
        }
        identity
    }

    fn positions(&self) -> HashMap<String, usize> {
        let identities = self.items.iter().map(|item| self.identity(item));
        identities.zip(0..).collect()
    }

    pub(super) fn equals(&self, other: &List<'_>) -> bool {
        if self.items.len() != other.len() {
            return false;
        }
        let positions = self.positions();
        other.iter().all(|item| {
            let position = positions.get(&self.identity(&item));
            position.is_some_and(|position| self.items[*position].surely_equals(&item))
        })
    }

    /// `+`: an item that is there already keeps its place, and takes the new value.
    pub(super) fn union(&self, other: &List<'a>) -> Value<'a> {
        let (mut items, mut positions) = (self.items.clone(), self.positions());
        for item in other.iter() {
            let identity = self.identity(&item);
            if let Some(position) = positions.get(&identity) {
                items[*position] = item;
                continue;
            }
            // The server looks for repeats within the right side only in a set.
            if self.keys.is_empty() {
                positions.insert(identity, items.len());
            }
            items.push(item);
        }
        Value::unordered(items, self.keys.clone())
    }
}

/// The names by which a rule may select a property. One that cannot be escaped has none.
pub(crate) fn field_names(property: &str) -> Vec<String> {
    let escaped = property
        .replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__");
    if is_identifier(&escaped) {
        return vec![escaped];
    }
    let is_reserved = !property.is_empty() && property.bytes().all(|b| b.is_ascii_lowercase());
    if is_reserved {
        return vec![format!("__{property}__"), escaped];
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_property_is_selected_by_its_escaped_name() {
        assert_eq!(field_names("a-b.c"), ["a__dash__b__dot__c"]);
        assert_eq!(field_names("namespace"), ["__namespace__", "namespace"]);
        assert!(field_names("1st").is_empty() && field_names("a b").is_empty());
    }

    #[test]
    fn a_set_equals_a_list_in_any_order_but_a_list_does_not_equal_it() {
        let set = Value::unordered(vec!["a".into(), "b".into()], Vec::new());
        let list = Value::from_iter(["b".to_owned().into(), "a".into()]);
        assert_eq!(set.equals(&list), Some(true));
        assert_eq!(list.equals(&set), Some(false));
    }

    #[test]
    fn text_is_read_by_its_format() {
        assert!(matches!(
            Value::of_format("duration", "2 days"),
            Value::Duration(_)
        ));
        assert!(matches!(
            Value::of_format("date", "2026-01-01"),
            Value::Timestamp(_)
        ));
        assert!(Value::of_format("byte", "a+b/").read().is_err());
    }
}
