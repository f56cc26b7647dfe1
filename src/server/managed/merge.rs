//! Lays an applied object over the stored one. Nothing is removed here.
//!
//! Follows `typed/merge.go` of structured-merge-diff.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::field_set::Element;
use super::parts::{Form, Part, assemble, form_of, parts};
use crate::document::Json;
use crate::server::schema::View;

pub(in crate::server) fn merge(stored: Option<&Json>, applied: &Json, view: View<'_>) -> Json {
    let form = form_of(applied, view);
    let (stored, given) = (parts(stored, form, view), parts(Some(applied), form, view));
    if stored.is_empty() && given.is_empty() {
        return applied.clone();
    }
    if form == Form::List {
        return assemble(form, interleave(&stored, &given));
    }
    let mut fields: BTreeMap<_, _> = stored
        .iter()
        .map(|part| (&part.element, part.value))
        .collect();
    let mut merged = Vec::new();
    for part in &given {
        merged.push((
            part.element.clone(),
            merge(fields.remove(&part.element), part.value, part.view),
        ));
    }
    merged.extend(
        fields
            .into_iter()
            .map(|(element, kept)| (element.clone(), kept.clone())),
    );
    assemble(form, merged)
}

/// The applied items come in their own order, and the others stay near the items that they followed.
fn interleave(stored: &[Part<'_, '_>], applied: &[Part<'_, '_>]) -> Vec<(Element, Json)> {
    // An item that is stored twice is merged with neither copy.
    let mut twins: HashMap<&Element, Option<&Json>> = HashMap::new();
    for part in stored {
        twins
            .entry(&part.element)
            .and_modify(|twin| *twin = None)
            .or_insert(Some(part.value));
    }
    let is_applied: HashSet<_> = applied.iter().map(|part| &part.element).collect();
    let shared = applied.iter().map(|part| &part.element);
    let mut shared = shared
        .filter(|element| twins.contains_key(element))
        .peekable();
    let (mut stored, mut applied) = (stored.iter().peekable(), applied.iter().peekable());
    let (mut merged, mut done) = (Vec::new(), HashSet::new());

    while stored.peek().is_some() || applied.peek().is_some() {
        if let Some(old) = stored.peek().copied() {
            let next = applied.peek().map(|part| &part.element);
            if !is_applied.contains(&old.element) {
                merged.push((old.element.clone(), old.value.clone()));
                stored.next();
                continue;
            }
            let is_out_of_turn = next.is_some_and(|next| *next != old.element)
                && shared
                    .peek()
                    .is_some_and(|element| **element != old.element);
            if is_out_of_turn {
                stored.next();
                continue;
            }
            if next == Some(&old.element) || done.contains(&old.element) {
                stored.next();
            }
        }
        if let Some(new) = applied.next() {
            let twin = twins.get(&new.element).copied().flatten();
            merged.push((new.element.clone(), merge(twin, new.value, new.view)));
            done.insert(&new.element);
            shared.next_if_eq(&&new.element);
        }
    }
    merged
}
