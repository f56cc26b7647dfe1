//! The JSON Schema for editors and for Helm.

use serde_json::json;

use super::{Layered, ROOT_KEY, Values};
use crate::document::{self, Json, JsonExt, Result};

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
