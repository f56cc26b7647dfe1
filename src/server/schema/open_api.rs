//! A schema from the `openAPIV3Schema` of a CRD.
//!
//! Follows `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/convert.go`.

use super::constraints::{Constraints, Rule};
use super::structural::{Schema, Topology, Type};
use crate::document::{Json, JsonExt};

impl Schema {
    pub(in crate::server) fn from_open_api(written: &Json) -> Self {
        // `additionalProperties: true` says nothing of the values, so a null among them stays.
        if written.is_boolean() {
            return Self {
                is_nullable: true,
                ..Self::new(Type::Any)
            };
        }
        let properties = written
            .at(&["properties"])
            .as_object()
            .into_iter()
            .flatten();
        Self {
            of: type_of(written),
            properties: properties
                .map(|(name, property)| (name.clone(), Self::from_open_api(property)))
                .collect(),
            additional_properties: written
                .get("additionalProperties")
                .map(Self::from_open_api)
                .map(Box::new),
            items: written.get("items").map(Self::from_open_api).map(Box::new),
            default: written.get("default").cloned(),
            is_nullable: written.at(&["nullable"]) == true,
            preserves_unknown_fields: written.at(&["x-kubernetes-preserve-unknown-fields"]) == true,
            is_embedded_resource: written.at(&["x-kubernetes-embedded-resource"]) == true,
            format: written.text_at(&["format"]).to_owned().into(),
            topology: topology_of(written),
            constraints: Constraints::from_open_api(written).map(Box::new),
            rules: written
                .items_at(&["x-kubernetes-validations"])
                .iter()
                .map(Rule::from_open_api)
                .collect(),
            ..Self::new(Type::Any)
        }
    }
}

fn topology_of(written: &Json) -> Topology {
    match written.text_at(&["x-kubernetes-list-type"]) {
        "set" => Topology::Set,
        "map" => Topology::Keyed(
            written
                .texts_at(&["x-kubernetes-list-map-keys"])
                .map(String::from)
                .collect(),
        ),
        _ if written.text_at(&["x-kubernetes-map-type"]) == "atomic" => Topology::Atomic,
        _ => Topology::Usual,
    }
}

fn type_of(written: &Json) -> Type {
    match written.text_at(&["type"]) {
        "boolean" => Type::Boolean,
        "integer" => Type::Integer,
        "number" => Type::Number,
        "string" => Type::String,
        "array" => Type::Array,
        "object" => Type::Object,
        _ if written.at(&["x-kubernetes-int-or-string"]) == true => Type::IntOrString,
        _ => Type::Any,
    }
}
