//! The schema of one value.
//!
//! Follows `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/structural.go`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::constraints::{Constraints, Rule};
use crate::document::{Json, KeyPath, did_you_mean};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server) enum Type {
    Any,
    Boolean,
    Integer,
    Number,
    String,
    IntOrString,
    Quantity,
    Array,
    /// With `properties`, or a map of `additional_properties`.
    Object,
    /// A built-in struct, which the profile has under this name. Some hold themselves, so it cannot
    /// be written out.
    Go(&'static str),
}

#[derive(Clone, Debug)]
pub(in crate::server) struct Schema {
    pub(in crate::server) of: Type,
    pub(in crate::server) properties: BTreeMap<String, Schema>,
    pub(in crate::server) additional_properties: Option<Box<Schema>>,
    pub(in crate::server) items: Option<Box<Schema>>,
    /// What an absent field becomes.
    pub(in crate::server) default: Option<Json>,
    pub(in crate::server) is_nullable: bool,
    pub(in crate::server) preserves_unknown_fields: bool,
    /// It has `apiVersion`, `kind` and `metadata` of its own.
    pub(in crate::server) is_embedded_resource: bool,
    /// Go's `omitempty` on a field that is no pointer: `0`, `false` and `""` read as absent.
    pub(in crate::server) omits_zero: bool,
    /// As OpenAPI names it, such as `date-time` or `int32`.
    pub(in crate::server) format: Cow<'static, str>,
    pub(in crate::server) topology: Topology,
    pub(in crate::server) patching: Patching,
    pub(in crate::server) constraints: Option<Box<Constraints>>,
    pub(in crate::server) rules: Vec<Rule>,
}

/// Whether the parts of a list or a map are owned, merged and compared one by one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::server) enum Topology {
    /// A list is one whole, and a map is not.
    Usual,
    Atomic,
    Set,
    /// A list of maps, told apart by these fields.
    Keyed(Vec<String>),
}

/// What a strategic patch does with a field of a built-in type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server) enum Patching {
    /// A list is replaced, and a map is merged.
    Usual,
    Replace,
    /// A list is merged by this field, or by value if it is empty.
    MergeBy(&'static str),
}

pub(super) static UNSPECIFIED: Schema = Schema::new(Type::Any);

impl Schema {
    pub(in crate::server) const fn new(of: Type) -> Self {
        Self {
            of,
            properties: BTreeMap::new(),
            additional_properties: None,
            items: None,
            default: None,
            is_nullable: false,
            preserves_unknown_fields: false,
            is_embedded_resource: false,
            omits_zero: false,
            format: Cow::Borrowed(""),
            topology: Topology::Usual,
            patching: Patching::Usual,
            constraints: None,
            rules: Vec::new(),
        }
    }

    /// For an object with no schema, of which everything is kept.
    pub(in crate::server) fn open() -> Self {
        Self {
            preserves_unknown_fields: true,
            ..Self::new(Type::Object)
        }
    }

    pub(in crate::server) fn item(&self) -> &Self {
        self.items.as_deref().unwrap_or(&UNSPECIFIED)
    }

    /// `None` for a field that the schema has no place for.
    pub(in crate::server) fn field(&self, name: &str) -> Option<&Self> {
        self.properties
            .get(name)
            .or(self.additional_properties.as_deref())
    }

    pub(in crate::server) fn unknown_field(&self, name: &str, path: KeyPath) -> Misfit {
        let known: Vec<_> = self.properties.keys().map(String::as_str).collect();
        Misfit {
            message: format!("unknown field `{path}`"),
            path,
            is_unknown: true,
            help: did_you_mean(name, &known),
        }
    }
}

/// Something in an object that its schema has no place for.
#[derive(Debug)]
pub(crate) struct Misfit {
    pub(crate) path: KeyPath,
    /// An unknown field, which the server drops unless asked to be strict. Anything else it
    /// refuses.
    pub(crate) is_unknown: bool,
    pub(crate) message: String,
    pub(crate) help: String,
}
