//! A strategic merge patch, which `kubectl patch`, `kubectl edit` and a client-side apply send for a built-in kind.
//!
//! Follows `k8s.io/apimachinery/pkg/util/strategicpatch/patch.go`.

use std::collections::{HashMap, HashSet};

use crate::document::{Json, JsonExt, JsonMap};
use crate::server::schema::{Patching, View};
use crate::server::status::Reason;

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

type Merged<T = Json> = Result<T, (Reason, String)>;

pub(super) fn merge_map(mut stored: Json, patch: &Json, view: View<'_>) -> Merged {
    match patch.get(DIRECTIVE) {
        None => {}
        Some(directive) if directive == "delete" => return Ok(JsonMap::new().into()),
        Some(directive) if directive == "replace" => {
            let mut whole = patch.clone();
            whole.map_at(&[]).remove(DIRECTIVE);
            return Ok(whole);
        }
        Some(other) => return Err(unknown_directive(other)),
    }
    let fields = stored.map_at(&[]);
    retain_keys(fields, patch)?;
    let before = fields
        .iter()
        .filter(|(name, _)| patch.get(format!("{SET_ORDER}{name}")).is_some());
    let before: JsonMap = before
        .map(|(name, list)| (name.clone(), list.clone()))
        .collect();
    for (name, value) in patch.entries_at(&[]) {
        if name == RETAIN_KEYS || name.starts_with(SET_ORDER) {
            continue;
        }
        if let Some(list) = name.strip_prefix(DELETE_FROM) {
            delete_from(fields.get_mut(list), value);
        } else if let Some(merged) =
            merge_field(fields.remove(name), value, view.entry_or_any(name))?
        {
            fields.insert(name.clone(), merged);
        }
    }
    for (name, order) in patch.entries_at(&[]) {
        if let Some(name) = name.strip_prefix(SET_ORDER)
            && let Some(Json::Array(items)) = fields.get_mut(name)
            && let Patching::MergeBy(key) = view.entry_or_any(name).patching()
        {
            let stored = before.get(name).map_or(&[][..], |list| list.items_at(&[]));
            *items = ordered(std::mem::take(items), order.items_at(&[]), stored, key);
        }
    }
    Ok(stored)
}

fn unknown_directive(directive: &Json) -> (Reason, String) {
    (
        Reason::InternalError,
        format!("unknown patch type: {}", directive.text_at(&[])),
    )
}

fn retain_keys(fields: &mut JsonMap, patch: &Json) -> Merged<()> {
    if patch.get(RETAIN_KEYS).is_none() {
        return Ok(());
    }
    let kept: HashSet<_> = patch.texts_at(&[RETAIN_KEYS]).collect();
    let mut set = patch
        .entries_at(&[])
        .filter(|(name, value)| !value.is_null() && !name.starts_with('$'));
    if let Some((name, _)) = set.find(|(name, _)| !kept.contains(name.as_str())) {
        return Err((
            Reason::BadRequest,
            format!("the patch sets `{name}`, which `{RETAIN_KEYS}` does not list"),
        ));
    }
    fields.retain(|name, _| kept.contains(name.as_str()));
    Ok(())
}

fn delete_from(list: Option<&mut Json>, unwanted: &Json) {
    if let Some(Json::Array(items)) = list {
        let unwanted: HashSet<_> = unwanted.items_at(&[]).iter().collect();
        items.retain(|item| !unwanted.contains(item));
    }
}

/// `None` for a field that goes.
fn merge_field(stored: Option<Json>, patch: &Json, view: View<'_>) -> Merged<Option<Json>> {
    Ok(Some(match (stored, patch, view.patching()) {
        (_, Json::Null, _) => return Ok(None),
        (Some(Json::Object(_)), Json::Object(_), Patching::Replace) => patch.clone(),
        (Some(stored @ Json::Object(_)), Json::Object(_), _) => merge_map(stored, patch, view)?,
        (Some(Json::Array(stored)), Json::Array(patch), Patching::MergeBy(key)) => {
            merge_list(stored, patch, key, view.item())?.into()
        }
        (Some(Json::Array(_)), Json::Array(_), _) => patch.clone(),
        _ => return Ok(as_new(patch)),
    }))
}

/// With nothing stored to act on, a map that holds a directive goes, and so does a null.
fn as_new(patch: &Json) -> Option<Json> {
    match patch {
        Json::Object(map) if map.contains_key(DIRECTIVE) => None,
        Json::Object(map) => {
            let set = map.iter().filter(|(_, value)| !value.is_null());
            Some(
                set.filter_map(|(name, value)| Some((name, as_new(value)?)))
                    .collect(),
            )
        }
        Json::Array(items) => Some(items.iter().filter_map(as_new).collect()),
        scalar => Some(scalar.clone()),
    }
}

/// With no `key`, an item is its own identity.
fn identity<'i>(item: &'i Json, key: &str) -> &'i Json {
    if key.is_empty() {
        item
    } else {
        item.at(&[key])
    }
}

fn merge_list(
    mut stored: Vec<Json>,
    patch: &[Json],
    key: &str,
    view: View<'_>,
) -> Merged<Vec<Json>> {
    let (directives, plain): (Vec<_>, Vec<_>) = patch
        .iter()
        .cloned()
        .partition(|item| item.get(DIRECTIVE).is_some());
    let is_replaced = directives.iter().any(|item| item[DIRECTIVE] == "replace");
    let mut keyed = patch
        .iter()
        .filter(|item| item.at(&[DIRECTIVE]) != "replace");
    if !is_replaced && keyed.any(|item| identity(item, key).is_null()) {
        return Err((
            Reason::InternalError,
            format!("an item does not contain declared merge key: {key}"),
        ));
    }
    for item in &directives {
        match item.text_at(&[DIRECTIVE]) {
            "delete" => stored.retain(|own| identity(own, key) != identity(item, key)),
            "replace" => return Ok(plain),
            _ => return Err(unknown_directive(&item[DIRECTIVE])),
        }
    }
    let (mut merged, mut places) = (stored.clone(), positions(&stored, key));
    for item in &plain {
        let place = *places.entry(identity(item, key)).or_insert(merged.len());
        match merged.get_mut(place) {
            None => merged.push(item.clone()),
            Some(_) if key.is_empty() => {}
            Some(twin) => *twin = merge_map(twin.take(), item, view)?,
        }
    }
    Ok(ordered(merged, &plain, &stored, key))
}

/// The first place of each identity.
fn positions<'l>(list: &'l [Json], key: &str) -> HashMap<&'l Json, usize> {
    list.iter()
        .enumerate()
        .rev()
        .map(|(index, item)| (identity(item, key), index))
        .collect()
}

/// The items that `wanted` names come in its order. Another goes before one of them only if it did in `stored`.
fn ordered(items: Vec<Json>, wanted: &[Json], stored: &[Json], key: &str) -> Vec<Json> {
    let (wanted, stored) = (positions(wanted, key), positions(stored, key));
    let (mut named, others): (Vec<_>, Vec<_>) = items
        .into_iter()
        .partition(|item| wanted.contains_key(identity(item, key)));
    named.sort_by_key(|item| wanted.get(identity(item, key)).copied());
    let (mut all, mut others) = (Vec::new(), others.into_iter().peekable());
    for item in named {
        let own = stored.get(identity(&item, key));
        while let Some(other) = others.next_if(|other| {
            stored
                .get(identity(other, key))
                .zip(own)
                .is_some_and(|(a, b)| a < b)
        }) {
            all.push(other);
        }
        all.push(item);
    }
    all.extend(others);
    all
}
