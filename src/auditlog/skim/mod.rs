//! Takes some values from a JSON object, as text, and builds nothing.
//!
//! All of the object is checked, or a write could be lost unseen in a damaged line. `compact` does that quickly for
//! JSON as servers write it. Whatever that declines, serde_json decides.

mod compact;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

const BLANKS: [char; 4] = [' ', '\t', '\n', '\r'];

/// The values of the keys `names`. One that is absent is empty.
#[inline(always)]
pub(super) fn pick<'t, const N: usize>(object: &'t str, names: [&str; N]) -> Option<[&'t str; N]> {
    pick_by(object, |key| names.iter().position(|name| *name == key))
}

/// Puts each value where `place_of` its key says. `None` for anything but one object, or for a picked key twice.
pub(super) fn pick_by<const N: usize>(
    object: &str,
    place_of: impl Fn(&str) -> Option<usize>,
) -> Option<[&str; N]> {
    let mut values = [""; N];
    let read_as_compact = compact::each_member(object, |key, value| match place_of(key) {
        Some(place) => set_once(&mut values[place], value),
        // With an escape, it may be a picked key after all.
        None => (!has_escape(key)).then_some(()),
    });
    read_as_compact
        .map(|()| values)
        .or_else(|| pick_with_serde(object, place_of))
}

/// serde_json's `RawValue` would do this, but it scans each value twice.
fn pick_with_serde<const N: usize>(
    object: &str,
    place_of: impl Fn(&str) -> Option<usize>,
) -> Option<[&str; N]> {
    let mut values = [""; N];
    let mut rest = object.strip_prefix('{')?.trim_start_matches(BLANKS);
    while rest.trim_end_matches(BLANKS) != "}" {
        let (key, _) = take::<Cow<'_, str>>(&mut rest)?;
        rest = rest.strip_prefix(':')?.trim_start_matches(BLANKS);
        let (IgnoredAny, value) = take(&mut rest)?;
        if let Some(place) = place_of(&key) {
            set_once(&mut values[place], value)?;
        }
        if !rest.starts_with('}') {
            rest = rest
                .strip_prefix(',')
                .filter(|rest| !rest.trim_start_matches(BLANKS).starts_with('}'))?;
        }
    }
    Some(values)
}

/// Looking at every byte is quicker than stopping early, for so few.
#[inline(always)]
fn has_escape(text: &str) -> bool {
    text.bytes()
        .fold(false, |found, byte| found | (byte == b'\\'))
}

fn set_once<'t>(place: &mut &'t str, value: &'t str) -> Option<()> {
    std::mem::replace(place, value).is_empty().then_some(())
}

/// The JSON value that `rest` starts with, and its text. It takes the blanks after it too.
fn take<'t, T: Deserialize<'t>>(rest: &mut &'t str) -> Option<(T, &'t str)> {
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let value = values.next()?.ok()?;
    let (text, after) = rest.split_at(values.byte_offset());
    *rest = after.trim_start_matches(BLANKS);
    Some((value, text))
}

/// A picked value that is neither absent nor null.
pub(super) fn given(value: &str) -> Option<&str> {
    (!matches!(value, "" | "null")).then_some(value)
}

/// What `read` makes of a value, if that is given. The outer `None` is for one that it refuses.
#[inline(always)]
pub(super) fn optional<'t, T>(
    value: Option<&'t str>,
    read: impl FnOnce(&'t str) -> Option<T>,
) -> Option<Option<T>> {
    match value {
        Some(value) => read(value).map(Some),
        None => Some(None),
    }
}

/// A picked string, which is empty if it is not given. `None` for a value of another type.
#[inline]
pub(super) fn text(value: &str) -> Option<Cow<'_, str>> {
    let Some(value) = given(value) else {
        return Some(Cow::Borrowed(""));
    };
    let inside = value.strip_prefix('"')?.strip_suffix('"')?;
    if has_escape(inside) {
        return serde_json::from_str(value).ok();
    }
    Some(Cow::Borrowed(inside))
}
