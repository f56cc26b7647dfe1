//! The checks of an OpenAPI schema that look at one value, and at none inside it.
//!
//! Follows `type.go`, `validator.go` and `values.go` in `k8s.io/kube-openapi/pkg/validation/validate`.

use std::cmp::Ordering;

use serde_json::Number;

use crate::cel::{self, Unknown, formats, go_float, go_quote};
use crate::document::{Json, JsonExt, did_you_mean};
use crate::server::field::{Field, FieldError, Flaw};
use crate::server::schema::{Bound, Constraints, Schema, Type};

/// The largest whole number that a float holds exactly.
const MOST_EXACT: f64 = 9_007_199_254_740_991.0;

pub(super) fn in_body(at: &Field<'_>, complaint: &str) -> String {
    format!("{} in body {complaint}", at.name())
}

pub(super) fn format_of(schema: &Schema) -> Option<fn(&str) -> bool> {
    if schema.format.is_empty() {
        return None;
    }
    formats::check_of(&schema.format)
}

pub(super) fn type_name(of: Type) -> &'static str {
    match of {
        Type::Any => "",
        Type::Boolean => "boolean",
        Type::Integer => "integer",
        Type::Number => "number",
        Type::String | Type::Quantity => "string",
        Type::IntOrString => "integer,string",
        Type::Array => "array",
        Type::Object | Type::Go(_) => "object",
    }
}

pub(super) fn wrong_type(value: &Json, schema: &Schema, at: &Field<'_>) -> Option<FieldError> {
    let (found, go_format) = match value {
        Json::Null => ("null", ""),
        Json::Bool(_) => ("boolean", ""),
        Json::Number(number) if number.is_i64() => ("integer", "int64"),
        Json::Number(_) => ("number", "float64"),
        Json::String(_) => ("string", ""),
        Json::Array(_) => ("array", ""),
        Json::Object(_) => ("object", ""),
    };
    let wanted = type_name(schema.of);
    let takes_integers = wanted.starts_with("integer");
    let fits = match value {
        Json::Null => schema.is_nullable || schema.of == Type::Any,
        Json::Number(number) if takes_integers => {
            number.is_i64() || number.as_f64().is_some_and(is_whole)
        }
        Json::Number(_) => schema.of == Type::Number,
        _ => wanted.split(',').any(|one| one == found),
    };
    if fits {
        return None;
    }
    let help = mend(value, schema.of);
    match value {
        _ if value.is_null() || format_of(schema).is_none() => {
            (schema.of != Type::Any).then(|| not_of_type(at, wanted, found).help(help))
        }
        // With a format, the server takes a list for a string of bytes, and blames the format for the rest.
        Json::String(_) | Json::Array(_) if !takes_integers && schema.of != Type::Number => None,
        Json::String(_) | Json::Array(_) => Some(not_of_type(at, wanted, found).help(help)),
        _ => Some(not_of_type(at, &schema.format, go_format).help(help)),
    }
}

fn mend(value: &Json, of: Type) -> String {
    let wanted = match of {
        Type::String if value.is_number() || value.is_boolean() => {
            return "put it in quotes".to_owned();
        }
        Type::Boolean => "true or false",
        Type::Integer => "a whole number",
        Type::Number => "a number",
        Type::IntOrString => "a whole number or text",
        Type::Array => "a list",
        Type::Object | Type::Go(_) => "a map",
        Type::Any | Type::String | Type::Quantity => "text",
    };
    format!("write {wanted} here, not {}", value.described())
}

fn not_of_type(at: &Field<'_>, wanted: &str, found: &str) -> FieldError {
    let detail = in_body(
        at,
        &format!("must be of type {wanted}: {}", go_quote(found)),
    );
    at.error(Flaw::WrongType, &found.into(), &detail)
}

/// As loosely as `IsFloat64AJSONInteger` of go-openapi/swag.
fn is_whole(number: f64) -> bool {
    if number.abs() > MOST_EXACT {
        return false;
    }
    // Go's conversion of a negative float to an unsigned integer wraps, so only an exact one passes.
    let (whole, rest) = (number.trunc(), number.fract());
    rest == 0.0 || whole > 0.0 && rest / (number + whole) < 1e-9
}

pub(super) fn not_listed(value: &Json, schema: &Schema, at: &Field<'_>) -> Option<FieldError> {
    let allowed = &schema.constraints.as_ref()?.one_of_values;
    if allowed.is_empty() || allowed.iter().any(|one| converts_to(value, one)) {
        return None;
    }
    let texts: Vec<_> = allowed
        .iter()
        .map(|one| one.as_str().map_or_else(|| one.to_string(), String::from))
        .collect();
    let quoted: Vec<_> = texts.iter().map(|text| go_quote(text)).collect();
    let error = at.error(
        Flaw::NotSupported,
        value,
        &format!("supported values: {}", quoted.join(", ")),
    );
    let known: Vec<_> = texts.iter().map(String::as_str).collect();
    Some(error.help(did_you_mean(value.text_at(&[]), &known)))
}

/// Go converts the value to the type of the entry first: 1.5 passes for 1, and 65 for "A". A null never passes.
fn converts_to(value: &Json, entry: &Json) -> bool {
    match (value, entry) {
        (Json::Null, _) => false,
        (Json::Number(number), Json::Number(entry)) if !number.is_i64() && entry.is_i64() => {
            number.as_f64().map(f64::trunc) == entry.as_f64()
        }
        (Json::Number(number), Json::Number(entry)) if !entry.is_i64() => {
            number.as_f64() == entry.as_f64()
        }
        (Json::Number(number), Json::String(entry)) => {
            let code = number
                .as_u64()
                .and_then(|code| char::from_u32(code.try_into().ok()?));
            code.is_some_and(|character| character.to_string() == *entry)
        }
        _ => value == entry,
    }
}

pub(super) fn of_text(
    text: &str,
    schema: &Schema,
    at: &Field<'_>,
) -> Result<Vec<FieldError>, Unknown> {
    let mut errors = Vec::new();
    if let Some(constraints) = &schema.constraints {
        errors.extend(length_or_pattern(text, constraints, at)?);
    }
    if format_of(schema).is_some_and(|has_format| !has_format(text)) {
        errors.push(not_of_type(at, &schema.format, text));
    }
    Ok(errors)
}

fn length_or_pattern(
    text: &str,
    constraints: &Constraints,
    at: &Field<'_>,
) -> Result<Option<FieldError>, Unknown> {
    let length = text.chars().count();
    if let Some(most) = constraints.length.most.filter(|most| length > *most) {
        return Ok(Some(at.too_long(most)));
    }
    if let Some(least) = constraints.length.least.filter(|least| length < *least) {
        return Ok(Some(at.invalid(
            text,
            &in_body(at, &format!("should be at least {least} chars long")),
        )));
    }
    let Some(pattern) = &constraints.pattern else {
        return Ok(None);
    };
    match cel::is_match(pattern, text) {
        Ok(true) => Ok(None),
        Ok(false) => Ok(Some(
            at.invalid(text, &in_body(at, &format!("should match '{pattern}'"))),
        )),
        Err(error) => Err(Unknown::Unsupported(format!(
            "the pattern of `{}`: {error}",
            at.name()
        ))),
    }
}

pub(super) fn of_number(number: &Number, schema: &Schema, at: &Field<'_>) -> Vec<FieldError> {
    let Some(constraints) = &schema.constraints else {
        return Vec::new();
    };
    let mut errors = Vec::from_iter(
        constraints
            .multiple_of
            .and_then(|factor| not_a_multiple(number, factor, at)),
    );
    for (bound, wanted) in [
        (constraints.minimum, Ordering::Greater),
        (constraints.maximum, Ordering::Less),
    ] {
        if let Some(complaint) = bound.and_then(|bound| beyond(number, bound, wanted)) {
            errors.push(at.invalid(number.clone(), &in_body(at, &complaint)));
        }
    }
    errors
}

/// Against a whole number, the server cuts the fraction off the limit.
fn beyond(number: &Number, bound: Bound, wanted: Ordering) -> Option<String> {
    let (order, limit) = match number.as_i64() {
        Some(whole) => (
            whole.cmp(&go_integer(bound.limit)),
            go_integer(bound.limit).to_string(),
        ),
        None => (
            number.as_f64()?.partial_cmp(&bound.limit)?,
            go_float(bound.limit),
        ),
    };
    if order == wanted || order.is_eq() && !bound.is_exclusive {
        return None;
    }
    let side = if wanted.is_gt() { "greater" } else { "less" };
    let or_equal = if bound.is_exclusive {
        ""
    } else {
        " or equal to"
    };
    Some(format!("should be {side} than{or_equal} {limit}"))
}

/// On amd64, what does not fit becomes the least integer.
fn go_integer(float: f64) -> i64 {
    if float >= i64::MAX as f64 {
        i64::MIN
    } else {
        float as i64
    }
}

fn not_a_multiple(number: &Number, factor: f64, at: &Field<'_>) -> Option<FieldError> {
    let factor = if number.is_i64() {
        factor.trunc()
    } else {
        factor
    };
    let shown = if number.is_i64() {
        go_integer(factor).to_string()
    } else {
        go_float(factor)
    };
    if factor <= 0.0 {
        let detail = format!(
            "factor MultipleOf declared for {} must be positive: {shown}",
            at.name()
        );
        return Some(at.invalid(crate::document::number_from_float(factor), &detail));
    }
    let is_multiple = match number.as_i64() {
        Some(whole) => whole % go_integer(factor) == 0,
        None if factor < 1.0 => is_whole(1.0 / factor * number.as_f64()?),
        None => is_whole(number.as_f64()? / factor),
    };
    (!is_multiple).then(|| {
        at.invalid(
            number.clone(),
            &in_body(at, &format!("should be a multiple of {shown}")),
        )
    })
}
