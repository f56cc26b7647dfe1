//! What a CRD's schema demands of a value, beyond its type.
//!
//! Follows `ValueValidation` in `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/structural.go`,
//! and `ValidationRule` in `pkg/apis/apiextensions/v1/types_jsonschema.go`.

use std::sync::{Arc, OnceLock};

use super::structural::Schema;
use crate::cel::{CompileError, Program};
use crate::document::{Json, JsonExt};

#[derive(Clone, Debug, Default)]
pub(in crate::server) struct Constraints {
    pub(in crate::server) one_of_values: Vec<Json>,
    pub(in crate::server) minimum: Option<Bound>,
    pub(in crate::server) maximum: Option<Bound>,
    pub(in crate::server) multiple_of: Option<f64>,
    pub(in crate::server) length: Count,
    pub(in crate::server) pattern: Option<String>,
    pub(in crate::server) items: Count,
    pub(in crate::server) properties: Count,
    pub(in crate::server) required: Vec<String>,
    /// `additionalProperties: false`.
    pub(in crate::server) is_closed: bool,
    pub(in crate::server) any_of: Vec<Schema>,
    pub(in crate::server) one_of: Vec<Schema>,
    pub(in crate::server) all_of: Vec<Schema>,
    pub(in crate::server) not: Option<Schema>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::server) struct Bound {
    pub(in crate::server) limit: f64,
    pub(in crate::server) is_exclusive: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::server) struct Count {
    pub(in crate::server) least: Option<usize>,
    pub(in crate::server) most: Option<usize>,
}

/// One entry of `x-kubernetes-validations`. What is not given is empty.
#[derive(Clone, Debug)]
pub(in crate::server) struct Rule {
    pub(in crate::server) source: String,
    pub(in crate::server) message: String,
    pub(in crate::server) message_source: String,
    pub(in crate::server) reason: String,
    pub(in crate::server) field_path: String,
    pub(in crate::server) has_optional_old: bool,
    /// Only a rule that an object reaches is compiled.
    pub(in crate::server) compiled: OnceLock<Result<Arc<Programs>, Vec<CompileError>>>,
}

#[derive(Debug)]
pub(in crate::server) struct Programs {
    pub(in crate::server) test: Program,
    pub(in crate::server) message: Option<Program>,
    /// It reads `oldSelf`.
    pub(in crate::server) is_transition: bool,
}

/// The keys of a schema that are read here.
const KEYS: [&str; 17] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "enum",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "required",
];

impl Constraints {
    /// `None` if it demands nothing, as most do.
    pub(super) fn from_open_api(written: &Json) -> Option<Self> {
        if !written
            .entries_at(&[])
            .any(|(key, _)| KEYS.contains(&key.as_str()))
        {
            return None;
        }
        Some(Self {
            one_of_values: written.items_at(&["enum"]).to_vec(),
            minimum: bound(written, "minimum", "exclusiveMinimum"),
            maximum: bound(written, "maximum", "exclusiveMaximum"),
            multiple_of: written.at(&["multipleOf"]).as_f64(),
            length: count(written, "minLength", "maxLength"),
            pattern: written.at(&["pattern"]).as_str().map(String::from),
            items: count(written, "minItems", "maxItems"),
            properties: count(written, "minProperties", "maxProperties"),
            required: written.texts_at(&["required"]).map(String::from).collect(),
            is_closed: written.at(&["additionalProperties"]) == false,
            any_of: schemas(written, "anyOf"),
            one_of: schemas(written, "oneOf"),
            all_of: schemas(written, "allOf"),
            not: written.get("not").map(Schema::from_open_api),
        })
    }
}

fn bound(written: &Json, limit: &str, exclusive: &str) -> Option<Bound> {
    Some(Bound {
        limit: written.at(&[limit]).as_f64()?,
        is_exclusive: written.at(&[exclusive]) == true,
    })
}

fn count(written: &Json, least: &str, most: &str) -> Count {
    let [least, most] = [least, most].map(|key| written.at(&[key]).as_u64()?.try_into().ok());
    Count { least, most }
}

fn schemas(written: &Json, key: &str) -> Vec<Schema> {
    written
        .items_at(&[key])
        .iter()
        .map(Schema::from_open_api)
        .collect()
}

impl Rule {
    pub(super) fn from_open_api(written: &Json) -> Self {
        Self {
            source: written.text_at(&["rule"]).to_owned(),
            message: written.text_at(&["message"]).to_owned(),
            message_source: written.text_at(&["messageExpression"]).to_owned(),
            reason: written.text_at(&["reason"]).to_owned(),
            field_path: written.text_at(&["fieldPath"]).to_owned(),
            has_optional_old: written.at(&["optionalOldSelf"]) == true,
            compiled: OnceLock::new(),
        }
    }
}
