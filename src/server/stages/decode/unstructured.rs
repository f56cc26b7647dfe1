//! Pruning and defaulting of a custom resource, by the schema in its CRD.
//!
//! Follows `pruning/algorithm.go`, `defaulting/algorithm.go` and `objectmeta/algorithm.go` in
//! `k8s.io/apiextensions-apiserver/pkg/apiserver/schema`.

use super::typed::{self, LazyPath};
use crate::document::{Json, JsonMap, KeyPath};
use crate::server::profile::BuiltIn;
use crate::server::schema::{Misfit, Schema};

pub(super) fn decode(object: &mut Json, schema: &Schema, built_in: &BuiltIn) -> Vec<Misfit> {
    let mut pruner = Pruner {
        built_in,
        misfits: Vec::new(),
    };
    let root = Position {
        is_resource: true,
        preserves: false,
    };
    pruner.value(object, schema, &|| KeyPath::ROOT, root);
    pruner.misfits
}

/// What holds for a value because of where it stands.
#[derive(Clone, Copy, Default)]
struct Position {
    /// It has `apiVersion`, `kind` and `metadata` of its own.
    is_resource: bool,
    /// Its unknown fields stay. A list hands this on to its items, and a map does not to its
    /// fields.
    preserves: bool,
}

struct Pruner<'b> {
    built_in: &'b BuiltIn,
    misfits: Vec<Misfit>,
}

impl Pruner<'_> {
    fn value(&mut self, value: &mut Json, schema: &Schema, path: LazyPath<'_>, position: Position) {
        let position = Position {
            is_resource: position.is_resource || schema.is_embedded_resource,
            preserves: position.preserves || schema.preserves_unknown_fields,
        };
        match value {
            Json::Array(items) => {
                let inside = Position {
                    is_resource: false,
                    ..position
                };
                for (index, item) in items.iter_mut().enumerate() {
                    default_if_null(item, schema.item());
                    self.value(item, schema.item(), &|| path().index(index), inside);
                }
            }
            Json::Object(map) => {
                add_defaults(map, schema);
                map.retain(|name, field| {
                    self.keeps_field(name, field, schema, &|| path().key(name), position)
                });
            }
            _ => {}
        }
    }

    /// Decodes a field of `parent`, and says whether it stays.
    fn keeps_field(
        &mut self,
        name: &str,
        field: &mut Json,
        parent: &Schema,
        path: LazyPath<'_>,
        position: Position,
    ) -> bool {
        if position.is_resource && name == "metadata" {
            self.misfits.extend(typed::decode(
                field,
                "meta.v1.ObjectMeta",
                &path(),
                self.built_in,
            ));
            return true;
        }
        if position.is_resource && (name == "apiVersion" || name == "kind") {
            if !field.is_string() {
                let (message, help) = (
                    format!("`{}` must be text", path()),
                    "put it in quotes".to_owned(),
                );
                self.misfits.push(Misfit {
                    path: path(),
                    is_unknown: false,
                    message,
                    help,
                });
            }
            return true;
        }
        let Some(schema) = parent.field(name) else {
            if !position.preserves {
                self.misfits.push(parent.unknown_field(name, path()));
            }
            return position.preserves;
        };
        default_if_null(field, schema);
        self.value(field, schema, path, Position::default());
        !field.is_null() || schema.is_nullable
    }
}

/// The defaults alone.
pub(super) fn default(value: &mut Json, schema: &Schema) {
    default_if_null(value, schema);
    match value {
        Json::Array(items) => items
            .iter_mut()
            .for_each(|item| default(item, schema.item())),
        Json::Object(map) => {
            add_defaults(map, schema);
            for (name, field) in map {
                if let Some(schema) = schema.field(name) {
                    default(field, schema);
                }
            }
        }
        _ => {}
    }
}

fn add_defaults(map: &mut JsonMap, schema: &Schema) {
    for (name, property) in &schema.properties {
        if let Some(default) = &property.default {
            map.entry(name).or_insert_with(|| default.clone());
        }
    }
}

fn default_if_null(value: &mut Json, schema: &Schema) {
    if value.is_null() && !schema.is_nullable {
        *value = schema.default.clone().unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use crate::server::stages::testing::{created, pump, value};

    #[test]
    fn unknown_fields_go_unless_the_schema_keeps_them() {
        let object = created(&pump(
            "{extra: 1, spec: {count: 2, extra: 1, free: {a: {b: 1}}}}",
        ));
        assert_eq!(object.get("extra"), None);
        assert_eq!(object["spec"], value("{count: 2, free: {a: {b: 1}}}"));
    }

    #[test]
    fn a_null_stays_where_it_may_and_otherwise_is_defaulted_or_dropped() {
        let object = created(&pump("spec: {count: null, note: null, mode: null}"));
        assert_eq!(object["spec"], value("{count: 1, note: null}"));
    }

    #[test]
    fn a_default_does_not_create_its_parent() {
        assert_eq!(created(&pump("{}")).get("spec"), None);
    }
}
