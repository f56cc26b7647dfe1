//! The JSON Schema of the values: a strict one for the merged layers, and one for editors and for Helm.

use std::sync::LazyLock;

use serde_json::json;

use super::{Layered, ROOT_KEY, Values};
use crate::document::{self, Json, JsonExt, Result};

/// That of [`Values`], written out, since deriving it takes a twentieth of a `render`.
#[expect(clippy::expect_used, reason = "a test reads it")]
pub(super) static STRICT: LazyLock<Json> =
    LazyLock::new(|| serde_json::from_str(include_str!("strict.schema.json")).expect("it is JSON"));

/// Any one layer must fit it, so it requires only what no other layer can supply.
pub(crate) fn published() -> Result<Json> {
    let mut schema = document::schema::of::<Values>();
    let dialect = schema.map_at(&[]).remove("$schema");
    schema.map_at(&[]).remove("title");
    relax(&mut schema, Layered::defaults()?.at(&[ROOT_KEY]));
    Ok(
        json!({"$schema": dialect, "title": "dcs-gitops values", "type": "object", "properties": {ROOT_KEY: schema}}),
    )
}

/// Maps merge across layers, and a null deletes. A list comes whole, so its items stay strict.
fn relax(schema: &mut Json, default: &Json) {
    let Some(map) = schema.as_object_mut() else {
        return;
    };
    map.remove("required");
    map.remove("default");
    if let Some(Json::String(only)) = map
        .get("type")
        .filter(|_| !default.is_boolean() && !default.is_string())
    {
        map.insert("type".to_owned(), json!([only, "null"]));
    }
    if !default.is_null() && !default.is_object() {
        map.insert("default".to_owned(), default.clone());
    }
    for (key, property) in map
        .get_mut("properties")
        .and_then(Json::as_object_mut)
        .into_iter()
        .flatten()
    {
        relax(property, default.at(&[key]));
    }
    if let Some(entries) = map.get_mut("additionalProperties") {
        relax(entries, &Json::Null);
    }
    if let Some(Json::Array(options)) = map.get_mut("anyOf") {
        options.push(json!({"type": "null"}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drop_descriptions(schema: &mut Json) {
        match schema {
            Json::Object(map) => {
                map.retain(|key, value| key != "description" || !value.is_string());
                map.values_mut().for_each(drop_descriptions);
            }
            Json::Array(items) => items.iter_mut().for_each(drop_descriptions),
            _ => {}
        }
    }

    #[test]
    fn the_strict_schema_is_that_of_the_types() {
        let mut derived = document::schema::of::<Values>();
        drop_descriptions(&mut derived);
        if std::env::var_os("RECORD").is_some() {
            let file = concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/src/enforcement/values/strict.schema.json"
            );
            return std::fs::write(file, format!("{derived}\n")).unwrap();
        }
        assert_eq!(*STRICT, derived, "run this test with RECORD=1");
    }
}
