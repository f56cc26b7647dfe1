//! Pruning and defaulting of a custom resource, by the schema in its CRD.

use crate::document::{Json, JsonExt, KeyPath, did_you_mean};
use crate::kubernetes::fields::{self, Misfit};

/// `version` is an entry of the CRD's `spec.versions`. With no schema, only the metadata is touched.
pub(super) fn decode(object: &mut Json, version: &Json) -> Vec<Misfit> {
    let mut misfits = Vec::new();
    let schema = version.at(&["schema", "openAPIV3Schema"]);
    walk(object, schema, &|| KeyPath::ROOT, Within { is_resource: true, preserves: schema.is_null() }, &mut misfits);
    misfits
}

#[derive(Clone, Copy, Default)]
struct Within {
    /// It has `apiVersion`, `kind` and `metadata` of its own.
    is_resource: bool,
    /// It is an item of a list that preserves unknown fields.
    preserves: bool,
}

fn walk(value: &mut Json, schema: &Json, path: &dyn Fn() -> KeyPath, within: Within, misfits: &mut Vec<Misfit>) {
    let preserves = within.preserves || schema.at(&["x-kubernetes-preserve-unknown-fields"]) == true;
    let is_resource = within.is_resource || schema.at(&["x-kubernetes-embedded-resource"]) == true;
    if let Json::Array(items) = value {
        for (index, item) in items.iter_mut().enumerate() {
            replace_null(item, schema.at(&["items"]));
            walk(
                item,
                schema.at(&["items"]),
                &|| path().index(index),
                Within { is_resource: false, preserves },
                misfits,
            );
        }
    }
    let Json::Object(map) = value else { return };
    let properties = schema.at(&["properties"]).as_object();
    for (key, default) in properties.into_iter().flatten().filter_map(|(key, of)| Some((key, of.get("default")?))) {
        map.entry(key).or_insert_with(|| default.clone());
    }
    map.retain(|key, field| {
        let path = || path().key(key);
        match schema.at(&["properties"]).get(key).or(schema.get("additionalProperties")) {
            _ if is_resource && key == "metadata" => {
                misfits.extend(fields::decode(field, "meta.v1.ObjectMeta", &path(), |_, _| {}))
            }
            _ if is_resource && (key == "apiVersion" || key == "kind") => {}
            Some(of) => {
                replace_null(field, of);
                walk(field, of, &path, Within::default(), misfits);
                return !field.is_null() || !of.is_object() || of.at(&["nullable"]) == true;
            }
            None if preserves => {}
            None => {
                let known: Vec<_> = properties.into_iter().flatten().map(|(key, _)| key.as_str()).collect();
                let message = format!("unknown field `{}`", path());
                misfits.push(Misfit { path: path(), is_unknown: true, message, help: did_you_mean(key, &known) });
                return false;
            }
        }
        true
    });
}

fn replace_null(value: &mut Json, schema: &Json) {
    if value.is_null() && schema.at(&["nullable"]) != true {
        *value = schema.at(&["default"]).clone();
    }
}
