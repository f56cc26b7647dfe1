//! How Helm puts one layer of values over another.

use crate::document::{Json, JsonMap, number_from_float};

/// Maps merge; anything else replaces.
pub(super) fn overlay(base: &mut JsonMap, layer: &JsonMap) {
    for (key, value) in layer {
        match (base.get_mut(key), value) {
            (Some(Json::Object(base)), Json::Object(layer)) => overlay(base, layer),
            _ => drop(base.insert(key.clone(), through_floats(value))),
        }
    }
}

/// Helm holds every number of a file or of JSON as a float.
pub(super) fn through_floats(value: &Json) -> Json {
    match value {
        Json::Number(number) => number_from_float(number.as_f64().unwrap_or_default()),
        Json::Array(items) => items.iter().map(through_floats).collect(),
        Json::Object(map) => map
            .iter()
            .map(|(key, item)| (key.as_str(), through_floats(item)))
            .collect(),
        other => other.clone(),
    }
}

/// A null deletes its default.
pub(super) fn fill_defaults(values: &mut Json, defaults: &Json) {
    let (Json::Object(values), Json::Object(defaults)) = (values, defaults) else {
        return;
    };
    for (key, default) in defaults {
        match values.get_mut(key) {
            None => drop(values.insert(key.clone(), default.clone())),
            Some(Json::Null) => drop(values.remove(key)),
            Some(given) => fill_defaults(given, default),
        }
    }
}
