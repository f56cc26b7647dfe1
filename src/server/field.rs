//! What is wrong with one field of an object, in the server's words.
//!
//! Follows `k8s.io/apimachinery/pkg/util/validation/field`.

use std::fmt;

use serde::Serialize;

use crate::cel::{go_float, go_quote};
use crate::document::{Json, KeyPath};

/// The way to a value. It lives on the stack, and costs nothing until there is an error.
#[derive(Clone, Copy)]
pub(super) enum Field<'f> {
    Root,
    Child(&'f Field<'f>, &'f str),
    /// In a map with any keys.
    Key(&'f Field<'f>, &'f str),
    Index(&'f Field<'f>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Flaw {
    #[serde(rename = "FieldValueRequired")]
    Required,
    #[serde(rename = "FieldValueDuplicate")]
    Duplicate,
    #[serde(rename = "FieldValueInvalid")]
    Invalid,
    #[serde(rename = "FieldValueTypeInvalid")]
    WrongType,
    #[serde(rename = "FieldValueNotSupported")]
    NotSupported,
    #[serde(rename = "FieldValueForbidden")]
    Forbidden,
    #[serde(rename = "FieldValueTooLong")]
    TooLong,
    #[serde(rename = "FieldValueTooMany")]
    TooMany,
    #[serde(rename = "FieldManagerConflict")]
    OwnedByAnother,
}

#[derive(Clone, Debug)]
pub(super) struct FieldError {
    pub(super) flaw: Flaw,
    pub(super) field: String,
    pub(super) body: String,
    /// Where to point in the manifest.
    pub(super) path: Option<KeyPath>,
    pub(super) help: Option<String>,
}

impl<'f> Field<'f> {
    pub(super) fn child(&'f self, name: &'f str) -> Self {
        Self::Child(self, name)
    }

    pub(super) fn index(&'f self, index: usize) -> Self {
        Self::Index(self, index)
    }

    pub(super) fn path(&self) -> KeyPath {
        match *self {
            Self::Root => KeyPath::ROOT,
            Self::Child(parent, name) | Self::Key(parent, name) => parent.path().key(name),
            Self::Index(parent, index) => parent.path().index(index),
        }
    }

    /// Empty at the root.
    pub(super) fn name(&self) -> String {
        match *self {
            Self::Root => String::new(),
            Self::Child(Self::Root, name) => name.to_owned(),
            Self::Child(parent, name) => format!("{}.{name}", parent.name()),
            Self::Key(parent, key) => format!("{}[{key}]", parent.name()),
            Self::Index(parent, index) => format!("{}[{index}]", parent.name()),
        }
    }

    /// The server shows `value` only for some flaws.
    pub(super) fn error(&self, flaw: Flaw, value: &Json, detail: &str) -> FieldError {
        let mut body = match flaw {
            Flaw::Required => "Required value".to_owned(),
            Flaw::Forbidden | Flaw::OwnedByAnother => "Forbidden".to_owned(),
            Flaw::TooLong => "Too long".to_owned(),
            Flaw::Duplicate => format!("Duplicate value: {}", shown(value)),
            Flaw::Invalid | Flaw::WrongType => format!("Invalid value: {}", shown(value)),
            Flaw::NotSupported => format!("Unsupported value: {}", shown(value)),
            Flaw::TooMany => format!("Too many: {}", shown(value)),
        };
        if !detail.is_empty() {
            body = format!("{body}: {detail}");
        }
        let field = if matches!(self, Self::Root) {
            "<nil>".to_owned()
        } else {
            self.name()
        };
        FieldError {
            flaw,
            field,
            body,
            path: Some(self.path()),
            help: None,
        }
    }

    pub(super) fn invalid(&self, value: impl Into<Json>, detail: &str) -> FieldError {
        self.error(Flaw::Invalid, &value.into(), detail)
    }

    pub(super) fn required(&self, detail: &str) -> FieldError {
        self.error(Flaw::Required, &Json::Null, detail)
    }

    pub(super) fn too_long(&self, most: usize) -> FieldError {
        let unit = if most == 1 { "byte" } else { "bytes" };
        self.error(
            Flaw::TooLong,
            &Json::Null,
            &format!("may not be more than {most} {unit}"),
        )
    }

    pub(super) fn too_many(&self, count: usize, most: usize) -> FieldError {
        let unit = if most == 1 { "item" } else { "items" };
        self.error(
            Flaw::TooMany,
            &count.into(),
            &format!("must have at most {most} {unit}"),
        )
    }
}

impl FieldError {
    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// For an error that was found with `key` as the root.
    pub(super) fn below(self, key: &str) -> Self {
        let field = if self.field == "<nil>" {
            key.to_owned()
        } else {
            format!("{key}.{}", self.field)
        };
        let path = self
            .path
            .map(|path| KeyPath::from([key]).then(path.steps()));
        Self {
            field,
            path,
            ..self
        }
    }

    /// The server blames a whole map, where a person wants the entry.
    pub(super) fn at_key(self, key: &str) -> Self {
        Self {
            path: self.path.map(|path| path.key(key)),
            ..self
        }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.body)
    }
}

/// As Go shows a value in a message.
pub(super) fn shown(value: &Json) -> String {
    match value {
        Json::String(text) => go_quote(text),
        Json::Number(number) if !number.is_i64() => go_float(number.as_f64().unwrap_or_default()),
        other => escaped_for_html(other.to_string()),
    }
}

/// Go's `%T`, of decoded JSON.
pub(super) fn go_type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "<nil>",
        Json::Bool(_) => "bool",
        Json::Number(number) if number.is_i64() => "int64",
        Json::Number(_) => "float64",
        Json::String(_) => "string",
        Json::Array(_) => "[]interface {}",
        Json::Object(_) => "map[string]interface {}",
    }
}

/// `json` as Go's encoder leaves it.
pub(super) fn escaped_for_html(mut json: String) -> String {
    if json.is_ascii() && memchr::memchr3(b'<', b'>', b'&', json.as_bytes()).is_none() {
        return json;
    }
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    json
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_reads_as_the_servers() {
        let spec = Field::Root.child("spec");
        let tag = Field::Key(&spec, "a.b");
        assert_eq!(
            tag.index(1).invalid(1e21, "no").to_string(),
            "spec[a.b][1]: Invalid value: 1e+21: no"
        );
        assert_eq!(
            Field::Root.invalid(json!(["<"]), "").to_string(),
            r#"<nil>: Invalid value: ["\u003c"]"#
        );
        assert_eq!(tag.path(), ["spec", "a.b"].into());
    }
}
