//! Takes a value apart into what can be owned and merged one by one.
//!
//! Follows `typed/helpers.go` of structured-merge-diff.

use super::field_set::Element;
use crate::document::{Json, JsonMap};
use crate::server::schema::{Topology, Type, View};

/// How a value is handled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// A scalar, or an atomic list or map.
    Leaf,
    List,
    Map,
}

pub(super) struct Part<'v, 's> {
    pub(super) element: Element,
    pub(super) value: &'v Json,
    pub(super) view: View<'s>,
}

/// Where the schema allows several, the value decides.
pub(super) fn form_of(value: &Json, view: View<'_>) -> Form {
    let is_map = match view.of() {
        Type::Any => value.is_object() || value.is_null(),
        other => other == Type::Object,
    };
    match view.topology() {
        Topology::Usual if is_map => Form::Map,
        Topology::Set | Topology::Keyed(_) => Form::List,
        Topology::Usual | Topology::Atomic => Form::Leaf,
    }
}

/// None if the value is not of that form. An item that has no identity is left out.
pub(super) fn parts<'v, 's>(
    value: Option<&'v Json>,
    form: Form,
    view: View<'s>,
) -> Vec<Part<'v, 's>> {
    let mut parts = Vec::new();
    match (form, value) {
        (Form::Map, Some(Json::Object(map))) => {
            for (name, value) in map {
                parts.push(Part {
                    element: Element::field(name),
                    value,
                    view: view.entry_or_any(name),
                });
            }
        }
        (Form::List, Some(Json::Array(items))) => {
            for value in items {
                if let Ok(element) = identity(value, view) {
                    parts.push(Part {
                        element,
                        value,
                        view: view.item(),
                    });
                }
            }
        }
        _ => {}
    }
    parts
}

/// The inverse of [`parts`].
pub(super) fn assemble(form: Form, parts: Vec<(Element, Json)>) -> Json {
    if form == Form::List {
        return parts.into_iter().map(|(_, item)| item).collect();
    }
    let mut map = JsonMap::new();
    for (element, value) in parts {
        if let Element::Field(name) = element {
            map.insert(name.to_string(), value);
        }
    }
    map.into()
}

/// What tells `item` from the others in the list, or the server's complaint.
pub(super) fn identity(item: &Json, list: View<'_>) -> Result<Element, String> {
    let Topology::Keyed(keys) = list.topology() else {
        return identity_in_set(item);
    };
    let Json::Object(fields) = item else {
        let what = if item.is_null() {
            "a null element"
        } else {
            "non-map elements"
        };
        return Err(format!("associative list with keys may not have {what}"));
    };
    let mut found = JsonMap::new();
    for key in keys {
        if let Some(value) = fields
            .get(key)
            .or_else(|| list.item().property(key)?.default())
        {
            found.insert(key.clone(), value.clone());
        }
    }
    if found.is_empty() {
        return Err(format!(
            "associative list with keys has an element that omits all key fields [\"{}\"] \
             (and doesn't have default values for any key fields)",
            keys.join("\" \"")
        ));
    }
    Ok(Element::Key(Json::from(found).to_string().into()))
}

fn identity_in_set(item: &Json) -> Result<Element, String> {
    let what = match item {
        Json::Object(_) => "a map type",
        Json::Null => "an explicit null",
        Json::Array(_) => {
            return Err("not supported: associative list with lists as elements".to_owned());
        }
        scalar => return Ok(Element::Value(scalar.to_string().into())),
    };
    Err(format!(
        "associative list without keys has an element that's {what}"
    ))
}
