//! The fields that an object sets, and the object without some of them.
//!
//! Follows `typed/tofieldset.go` and `typed/remove.go` of structured-merge-diff.

use std::collections::HashMap;

use super::field_set::{Element, FieldSet, Path, has_below};
use super::parts::{Form, assemble, form_of, parts};
use crate::document::{Json, JsonMap};
use crate::server::schema::{Topology, Type, View};

/// What a manager owns by applying `object`.
pub(super) fn fields_of(object: &Json, view: View<'_>) -> FieldSet {
    let mut set = FieldSet::new();
    collect(object, view, &mut Vec::new(), &mut set);
    set
}

fn collect(value: &Json, view: View<'_>, path: &mut Path, set: &mut FieldSet) {
    let form = form_of(value, view);
    if form == Form::Leaf {
        set.insert(path.clone());
    }
    let parts = parts(Some(value), form, view);
    let mut counts = HashMap::<_, usize>::new();
    for part in &parts {
        *counts.entry(&part.element).or_default() += 1;
    }
    for part in &parts {
        path.push(part.element.clone());
        if counts[&part.element] == 1 {
            collect(part.value, part.view, path, set);
        }
        // A named field that holds something is owned only through its parts.
        let is_empty =
            part.value.is_null() || part.value.as_object().is_some_and(JsonMap::is_empty);
        if is_empty || !is_named(&part.element, view) {
            set.insert(path.clone());
        }
        path.pop();
    }
}

fn is_named(element: &Element, within: View<'_>) -> bool {
    matches!(element, Element::Field(name) if within.property(name).is_some())
}

/// `set`, and each named field on the way to one of its members.
pub(super) fn with_named_parents(set: &FieldSet, root: View<'_>) -> FieldSet {
    let mut whole = set.clone();
    for path in set {
        let mut view = root;
        for (depth, element) in path.iter().enumerate() {
            if is_named(element, view) && !whole.contains(&path[..=depth]) {
                whole.insert(path[..=depth].to_vec());
            }
            view = step(view, element);
        }
    }
    whole
}

/// `path`, or as much of it as leads to what the schema has since made atomic.
pub(super) fn up_to_an_atom(path: &[Element], root: View<'_>) -> Path {
    let mut view = root;
    for (depth, element) in path.iter().enumerate() {
        let is_whole = view.of() == Type::Array && *view.topology() == Topology::Usual;
        if is_whole || *view.topology() == Topology::Atomic {
            return path[..depth].to_vec();
        }
        view = step(view, element);
    }
    path.to_vec()
}

fn step<'s>(view: View<'s>, element: &Element) -> View<'s> {
    match element {
        Element::Field(name) => view.entry_or_any(name),
        Element::Key(_) | Element::Value(_) => view.item(),
    }
}

pub(super) fn without(object: &Json, unwanted: &FieldSet, view: View<'_>) -> Json {
    remove(object, unwanted, view, &mut Vec::new())
}

/// What is left with no part becomes null.
fn remove(value: &Json, unwanted: &FieldSet, view: View<'_>, path: &mut Path) -> Json {
    if !has_below(unwanted, path) {
        return value.clone();
    }
    let (form, mut kept) = (form_of(value, view), Vec::new());
    for part in parts(Some(value), form, view) {
        path.push(part.element.clone());
        if !unwanted.contains(path) {
            kept.push((part.element, remove(part.value, unwanted, part.view, path)));
        }
        path.pop();
    }
    match value {
        Json::Array(_) | Json::Object(_) if kept.is_empty() => Json::Null,
        Json::Array(_) | Json::Object(_) => assemble(form, kept),
        scalar => scalar.clone(),
    }
}
