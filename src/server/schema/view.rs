//! A schema as a merge or a survey walks it: built-in types looked up, and a resource's own fields added.
//!
//! Follows `k8s.io/kube-openapi/pkg/schemaconv/openapi.go`.

use super::structural::{Patching, Schema, Topology, Type, UNSPECIFIED};
use crate::cel::{Model, Outline, Plain};
use crate::document::Json;
use crate::server::profile::BuiltIn;

static TEXT: Schema = Schema::new(Type::String);
static METADATA: Schema = Schema::new(Type::Go("meta.v1.ObjectMeta"));
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

#[derive(Clone, Copy)]
pub(crate) struct View<'s> {
    /// As its parent declares it, which says how it merges.
    declared: &'s Schema,
    /// For a built-in type, that type's own. Otherwise the same.
    resolved: &'s Schema,
    is_resource: bool,
    /// It may hold fields that are not declared. A merge hands this down, as pruning does not.
    is_open: bool,
    built_in: &'static BuiltIn,
}

impl<'s> View<'s> {
    /// Of a whole object. With no schema, only its metadata is known.
    pub(in crate::server) fn of_resource(
        schema: Option<&'s Schema>,
        built_in: &'static BuiltIn,
    ) -> Self {
        let nothing = Self {
            declared: &UNSPECIFIED,
            resolved: &UNSPECIFIED,
            is_resource: false,
            is_open: false,
            built_in,
        };
        Self {
            is_resource: true,
            ..nothing.part(schema.unwrap_or(&UNSPECIFIED))
        }
    }

    fn part(self, declared: &'s Schema) -> Self {
        let go_type = match declared.of {
            Type::Go(name) => self.built_in.go_type(name),
            _ => None,
        };
        Self {
            declared,
            resolved: go_type.map_or(declared, |found| &found.schema),
            is_resource: declared.is_embedded_resource,
            is_open: go_type.is_none() && (self.is_open || declared.preserves_unknown_fields),
            built_in: self.built_in,
        }
    }

    pub(in crate::server) fn of(self) -> Type {
        self.resolved.of
    }

    pub(in crate::server) fn topology(self) -> &'s Topology {
        &self.declared.topology
    }

    pub(in crate::server) fn patching(self) -> Patching {
        self.declared.patching
    }

    pub(in crate::server) fn default(self) -> Option<&'s Json> {
        self.declared.default.as_ref()
    }

    pub(in crate::server) fn item(self) -> Self {
        self.part(self.resolved.item())
    }

    /// A field that the schema names, and not a key of a map.
    pub(in crate::server) fn property(self, name: &str) -> Option<Self> {
        let schema = match name {
            "metadata" if self.is_resource => &METADATA,
            "apiVersion" | "kind" if self.is_resource => &TEXT,
            _ => self.resolved.properties.get(name)?,
        };
        Some(self.part(schema))
    }

    /// `None` where there is no place for it.
    pub(in crate::server) fn entry(self, name: &str) -> Option<Self> {
        self.property(name).or_else(|| self.any_other())
    }

    /// The same, for a walk that goes on regardless.
    pub(in crate::server) fn entry_or_any(self, name: &str) -> Self {
        self.entry(name).unwrap_or_else(|| self.part(&UNSPECIFIED))
    }

    fn any_other(self) -> Option<Self> {
        if let Some(values) = &self.resolved.additional_properties {
            return Some(self.part(values));
        }
        (self.is_open || self.resolved.properties.is_empty()).then(|| self.part(&UNSPECIFIED))
    }

    pub(in crate::server) fn property_names(self) -> Vec<&'s str> {
        let mut names: Vec<_> = self
            .resolved
            .properties
            .keys()
            .map(String::as_str)
            .collect();
        names.extend(RESOURCE_FIELDS.iter().filter(|_| self.is_resource));
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// A policy gets plain JSON, so a time or a quantity is text to it.
impl Model for View<'_> {
    fn outline(&self) -> Outline<Self> {
        match self.of() {
            _ if self.is_resource => Outline::Struct,
            Type::Any => Outline::Any,
            Type::Boolean => Outline::OneOf(&[Plain::Bool]),
            Type::Integer | Type::Number => Outline::OneOf(&[Plain::Number]),
            Type::String | Type::Quantity => Outline::OneOf(&[Plain::Text]),
            Type::IntOrString => Outline::OneOf(&[Plain::Number, Plain::Text]),
            Type::Array => Outline::List(self.item()),
            Type::Object | Type::Go(_) => match &self.resolved.additional_properties {
                Some(values) => Outline::Map(self.part(values)),
                None => Outline::Struct,
            },
        }
    }

    fn field(&self, name: &str) -> Option<Self> {
        match self.outline() {
            Outline::OneOf(_) | Outline::List(_) => None,
            Outline::Any | Outline::Map(_) | Outline::Struct => self.entry(name),
        }
    }

    fn field_names(&self) -> Vec<&str> {
        self.property_names()
    }
}
