//! Lists and maps that are written out. The checker builds the constant ones with the same code.
//!
//! Follows `evalList` and `evalMap` in `interpreter/interpretable.go` of cel-go.

use crate::cel::error::Error;
use crate::cel::syntax::{Expr, Item};
use crate::cel::value::{Entries, Outcome, Value};

pub(in crate::cel) fn build_list<'e, 'a>(
    items: &'e [Item],
    mut evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Outcome<'a> {
    let mut list = Vec::new();
    for item in items {
        list.extend(item_value(item, evaluate(&item.value)?)?);
    }
    Ok(list.into_iter().collect())
}

pub(in crate::cel) fn build_map<'e, 'a>(
    entries: &'e [(Expr, Item)],
    evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Outcome<'a> {
    Ok(build_entries(entries, evaluate)?.into())
}

pub(super) fn build_message<'e, 'a>(
    name: &str,
    fields: &'e [(Expr, Item)],
    evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Outcome<'a> {
    let mut entries = build_entries(fields, evaluate)?;
    entries.message = Some(name.into());
    Ok(entries.into())
}

/// A later entry replaces one with the same key, and an absent optional removes it.
fn build_entries<'e, 'a>(
    entries: &'e [(Expr, Item)],
    mut evaluate: impl FnMut(&'e Expr) -> Outcome<'a>,
) -> Result<Entries<'a>, Error> {
    let mut map = Entries::default();
    for (key, item) in entries {
        let key = evaluate(key)?;
        match item_value(item, evaluate(&item.value)?)? {
            Some(value) => map.insert(&key, value)?,
            None => map.remove(&key),
        }
    }
    Ok(map)
}

/// `None` for an optional item that is left out.
fn item_value<'a>(item: &Item, value: Value<'a>) -> Result<Option<Value<'a>>, Error> {
    if !item.optional {
        return Ok(Some(value));
    }
    match value {
        Value::Optional(inner) => Ok(inner.as_deref().cloned()),
        _ => Err(Error::bad_argument(
            "cannot initialize an optional entry from a value that is not optional",
        )),
    }
}
