//! A schema as a CEL type, and data as a value of that type, for the rules of a CRD.
//!
//! Follows `schemas.go` and `valuesunstructured.go` in `k8s.io/apiserver/pkg/cel/common`.

use crate::cel::{self, Record, Value, field_names};
use crate::document::{Json, JsonMap};
use crate::server::field::go_type_of;
use crate::server::schema::{Schema, Topology, Type};

/// `is_resource` adds the fields that every resource has.
pub(super) fn type_of(schema: &Schema, is_resource: bool) -> cel::Type {
    match (schema.of, &schema.additional_properties) {
        (Type::Boolean, _) => cel::Type::Bool,
        (Type::Integer, _) => cel::Type::Int,
        (Type::Number, _) => cel::Type::Double,
        (Type::String, _) => cel::Type::of_format(&schema.format),
        (Type::Array, _) => cel::Type::list(type_of(schema.item(), false)),
        (Type::Object, Some(values)) => cel::Type::map(cel::Type::String, type_of(values, false)),
        (Type::Object, None) => record(schema, is_resource || schema.is_embedded_resource),
        _ => cel::Type::Dyn,
    }
}

fn record(schema: &Schema, is_resource: bool) -> cel::Type {
    let mut fields = Vec::new();
    for (name, property) in &schema.properties {
        let of = type_of(property, false);
        fields.extend(field_names(name).into_iter().map(|name| (name, of.clone())));
    }
    if is_resource {
        const TEXT: cel::Type = cel::Type::String;
        let metadata = cel::Type::record("metadata", [("name", TEXT), ("generateName", TEXT)]);
        let own = [("apiVersion", TEXT), ("kind", TEXT), ("metadata", metadata)];
        fields.extend(own.map(|(name, of)| (name.to_owned(), of)));
    }
    cel::Type::Record(
        Record {
            name: "object",
            fields,
        }
        .into(),
    )
}

pub(super) fn value_of<'a>(json: &'a Json, schema: &Schema) -> Value<'a> {
    match (schema.of, json) {
        (_, Json::Null) if !schema.is_nullable => {
            invalid("got null for schema with nullable=false")
        }
        (Type::Number, Json::Number(number)) => Value::Double(number.as_f64().unwrap_or_default()),
        (Type::String, Json::String(text)) => Value::of_format(&schema.format, text),
        (Type::Array, Json::Array(items)) => list(items, schema),
        (Type::Object, Json::Object(map)) => object(map, schema),
        (Type::Integer | Type::IntOrString, Json::Number(number)) if number.is_i64() => json.into(),
        (Type::Any, _)
        | (_, Json::Null)
        | (Type::Boolean, Json::Bool(_))
        | (Type::IntOrString, Json::String(_)) => json.into(),
        (Type::IntOrString, _) => {
            invalid("expected XIntOrString value to be either a string or integer")
        }
        (Type::Array, _) => invalid("expected an array for the provided schema with type=array"),
        (Type::Boolean, _) => expected("bool", json),
        (Type::Integer, _) => expected("int", json),
        (Type::Number, _) => expected("float", json),
        (Type::String | Type::Quantity, _) => expected("string", json),
        (Type::Object | Type::Go(_), _) => {
            invalid("expected a map for the provided schema with type=object")
        }
    }
}

fn invalid(why: &str) -> Value<'static> {
    Value::Invalid(format!("invalid data, {why}").into())
}

fn expected(wanted: &str, found: &Json) -> Value<'static> {
    invalid(&format!("expected {wanted}, got {}", go_type_of(found)))
}

fn list<'a>(items: &'a [Json], schema: &Schema) -> Value<'a> {
    let items = items.iter().map(|item| value_of(item, schema.item()));
    match &schema.topology {
        Topology::Set => Value::unordered(items.collect(), Vec::new()),
        Topology::Keyed(keys) => Value::unordered(
            items.collect(),
            keys.iter().flat_map(|key| field_names(key)).collect(),
        ),
        Topology::Usual | Topology::Atomic => items.collect(),
    }
}

/// What a rule cannot select still counts when two objects are compared, so it stays under a name of its own.
fn object<'a>(map: &'a JsonMap, schema: &Schema) -> Value<'a> {
    if let Some(of_values) = &schema.additional_properties {
        return Value::of_entries(
            map.iter()
                .map(|(key, value)| (key.as_str(), value_of(value, of_values))),
        );
    }
    let mut entries = Vec::new();
    for (name, json) in map {
        let value = schema
            .properties
            .get(name)
            .map_or_else(|| json.into(), |property| value_of(json, property));
        let names = field_names(name);
        if json.is_null() || names.is_empty() {
            entries.push((format!("({name})"), value));
        } else {
            entries.extend(names.into_iter().map(|name| (name, value.clone())));
        }
    }
    Value::of_entries(entries.into_iter())
}
