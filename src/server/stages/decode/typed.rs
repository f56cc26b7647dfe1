//! What decoding into a Go struct does to a built-in object: unknown and empty fields go, and
//! defaults come.
//!
//! Follows `k8s.io/apimachinery/pkg/runtime/serializer/json/json.go` and
//! `serializer/versioning/versioning.go`.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::defaults;
use crate::document::{Json, JsonExt, JsonMap, KeyPath};
use crate::server::profile::BuiltIn;
use crate::server::schema::{Misfit, Schema, Type};
use crate::server::stages::pods::parse_quantity;

/// As Go decodes it.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// `value`, which stands at `path`, is of the built-in type `go_type`.
pub(in crate::server) fn decode(
    value: &mut Json,
    go_type: &'static str,
    path: &KeyPath,
    built_in: &BuiltIn,
) -> Vec<Misfit> {
    let mut decoder = Decoder {
        built_in,
        misfits: Vec::new(),
    };
    decoder.value(value, &Schema::new(Type::Go(go_type)), &|| path.clone());
    decoder.misfits
}

/// A path is built only when there is something to report.
pub(super) type LazyPath<'p> = &'p dyn Fn() -> KeyPath;

struct Decoder<'b> {
    built_in: &'b BuiltIn,
    misfits: Vec<Misfit>,
}

impl Decoder<'_> {
    fn value(&mut self, value: &mut Json, schema: &Schema, path: LazyPath<'_>) {
        if value.is_null() {
            *value = zero(schema.of);
        }
        match (schema.of, &mut *value) {
            (Type::Any, _)
            | (_, Json::Null)
            | (Type::Boolean, Json::Bool(_))
            | (Type::Number, Json::Number(_)) => {}
            (Type::String, Json::String(text)) if !schema.format.is_empty() => {
                self.formatted(text, &schema.format, path)
            }
            (Type::String | Type::IntOrString, Json::String(_)) => {}
            (_, Json::Number(number)) if overflows(number, schema) => {
                self.refuse(
                    path,
                    "does not fit in 32 bits",
                    "write a smaller number".into(),
                );
            }
            (Type::Integer | Type::IntOrString, Json::Number(number)) if number.is_i64() => {}
            (Type::Quantity, Json::String(_) | Json::Number(_)) => self.quantity(value, path),
            (Type::Array, Json::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, schema.item(), &|| path().index(index));
                }
            }
            (Type::Object, Json::Object(map)) => self.entries(map, schema, path),
            (Type::Go(name), Json::Object(_)) => self.go_struct(value, name, path),
            _ => self.wrong_type(value, schema.of, path),
        }
    }

    fn entries(&mut self, map: &mut JsonMap, schema: &Schema, path: LazyPath<'_>) {
        let Some(of_values) = &schema.additional_properties else {
            return;
        };
        for (key, value) in map {
            self.value(value, of_values, &|| path().key(key));
        }
    }

    fn go_struct(&mut self, value: &mut Json, name: &str, path: LazyPath<'_>) {
        let Some(go_type) = self.built_in.go_type(name) else {
            return;
        };
        self.fields(value.map_at(&[]), &go_type.schema, path);
        for rule in &go_type.defaults {
            rule.apply(value);
        }
        defaults::compute(name, value);
    }

    fn fields(&mut self, map: &mut JsonMap, schema: &Schema, path: LazyPath<'_>) {
        let mut given = std::mem::take(map);
        for (name, field) in &schema.properties {
            let kept = given.remove(name).filter(|value| !is_omitted(value, field));
            let Some(mut value) = kept.or_else(|| field.default.clone()) else {
                continue;
            };
            if !value.is_null() {
                self.value(&mut value, field, &|| path().key(name));
            }
            map.insert(name.clone(), value);
        }
        for name in given.keys() {
            self.misfits
                .push(schema.unknown_field(name, path().key(name)));
        }
    }

    fn formatted(&mut self, text: &mut String, format: &str, path: LazyPath<'_>) {
        if format == "byte" && BASE64.decode(text.replace(['\r', '\n'], "")).is_err() {
            self.refuse(
                path,
                "is not base64",
                "encode it; a Secret takes plain text under `stringData`".into(),
            );
        }
        if format != "date-time" || text.is_empty() {
            return;
        }
        match text.parse::<jiff::Timestamp>() {
            // A time with a fraction may be one of the few that keep it.
            Ok(_) if text.contains('.') => {}
            Ok(time) => *text = time.to_string(),
            Err(_) => self.refuse(
                path,
                "is not a time",
                "write it like `2026-01-31T08:00:00Z`".into(),
            ),
        }
    }

    /// The server writes a quantity back in its canonical form, so `1000m` becomes `1`.
    fn quantity(&mut self, value: &mut Json, path: LazyPath<'_>) {
        match parse_quantity(value) {
            Some(quantity) => *value = quantity.to_string().into(),
            None => self.refuse(
                path,
                "is not a quantity",
                "write it like `500m`, `2` or `8Gi`".into(),
            ),
        }
    }

    fn wrong_type(&mut self, value: &Json, of: Type, path: LazyPath<'_>) {
        let wanted = match of {
            Type::Integer | Type::IntOrString => "a whole number",
            Type::Array => "a list",
            Type::Object => "a map",
            other => zero(other).described(),
        };
        let help = match of {
            Type::String | Type::Quantity => "put it in quotes".to_owned(),
            _ => format!("write {wanted} here"),
        };
        self.refuse(
            path,
            &format!("must be {wanted}, not {}", value.described()),
            help,
        );
    }

    fn refuse(&mut self, path: LazyPath<'_>, what: &str, help: String) {
        self.misfits.push(Misfit {
            message: format!("`{}` {what}", path()),
            path: path(),
            is_unknown: false,
            help,
        });
    }
}

fn overflows(number: &serde_json::Number, schema: &Schema) -> bool {
    let is_narrow = schema.format == "int32" || schema.of == Type::IntOrString;
    is_narrow
        && number
            .as_i64()
            .is_some_and(|whole| i32::try_from(whole).is_err())
}

/// A struct of this type as Go makes it, before any default.
pub(in crate::server) fn zero_struct(go_type: &str, built_in: &BuiltIn) -> Json {
    let mut fields = JsonMap::new();
    for (name, field) in built_in
        .go_type(go_type)
        .iter()
        .flat_map(|found| &found.schema.properties)
    {
        match (field.of, &field.default) {
            (Type::Go(inner), Some(Json::Object(_))) => {
                fields.insert(name.clone(), zero_struct(inner, built_in))
            }
            (of, Some(default)) if default.is_null() || *default == zero(of) => {
                fields.insert(name.clone(), default.clone())
            }
            _ => None,
        };
    }
    fields.into()
}

/// Go omits an empty list or map, unless it shows the field as null when absent.
fn is_omitted(value: &Json, field: &Schema) -> bool {
    match value {
        Json::Null => true,
        Json::Array(items) => {
            items.is_empty() && field.of == Type::Array && field.default != Some(Json::Null)
        }
        Json::Object(map) => map.is_empty() && field.of == Type::Object,
        scalar => field.omits_zero && *scalar == zero(field.of),
    }
}

/// What Go makes of a null inside a list or a map.
fn zero(of: Type) -> Json {
    match of {
        Type::String => "".into(),
        Type::Quantity => "0".into(),
        Type::Integer | Type::Number | Type::IntOrString => 0.into(),
        Type::Boolean => false.into(),
        Type::Array | Type::Object | Type::Any => Json::Null,
        Type::Go(_) => JsonMap::new().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Profile;
    use crate::server::stages::testing::value;

    fn decoded(go_type: &'static str, yaml: &str) -> (Json, Vec<String>) {
        let (mut object, profile) = (value(yaml), <&Profile>::default());
        let misfits = decode(&mut object, go_type, &KeyPath::ROOT, profile.built_in);
        let messages = misfits.into_iter().map(|misfit| misfit.message);
        (object, messages.collect())
    }

    #[test]
    fn unknown_and_empty_fields_go_and_defaults_come() {
        let (port, misfits) = decoded(
            "core.v1.ContainerPort",
            "{containerPort: 80, name: '', nam: a}",
        );
        assert_eq!(port, value("{containerPort: 80, protocol: TCP}"));
        assert_eq!(misfits, ["unknown field `nam`"]);
    }

    #[test]
    fn a_quantity_becomes_canonical_or_is_refused() {
        let (resources, misfits) = decoded(
            "core.v1.ResourceRequirements",
            "limits: {cpu: 0.5, memory: 1GB}",
        );
        assert_eq!(resources["limits"]["cpu"], "500m");
        assert_eq!(misfits, ["`limits.memory` is not a quantity"]);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused_at_its_path() {
        let (_, misfits) = decoded("core.v1.Container", "env: [{name: a, value: 1}]");
        assert_eq!(misfits, ["`env[0].value` must be text, not a number"]);
    }
}
