//! Takes values from a JSON object, and passes over what is nested in it without parsing that.
//!
//! Most of a log is bodies that nobody asks for, and serde_json takes three times as long to ignore them. The object's
//! own members must be well formed. Of a nested value, only the quotes and brackets must pair up: that is enough to
//! tell a line that was cut, even when another was joined to it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x32;

const BLOCK_BYTES: usize = 32;

/// The values of the keys `names`, as JSON text. One that is absent is empty.
pub(super) fn pick<'t, const N: usize>(object: &'t str, names: [&str; N]) -> Option<[&'t str; N]> {
    pick_by(object, |key| names.iter().position(|name| *name == key))
}

/// Puts each value where `place_of` its key says. `None` for anything but one object, or for a picked key twice.
pub(super) fn pick_by<const N: usize>(
    object: &str,
    place_of: impl Fn(&str) -> Option<usize>,
) -> Option<[&str; N]> {
    let mut values = [""; N];
    let mut rest = Rest(object);
    rest.take_mark(b'{')?;
    let mut has_more = !rest.0.starts_with('}');
    while has_more {
        let place = place_of(&rest.take_text()?);
        rest.take_mark(b':')?;
        let value = rest.take_value()?;
        if place.is_some_and(|place| !std::mem::replace(&mut values[place], value).is_empty()) {
            return None;
        }
        has_more = rest.take_mark(b',').is_some();
    }
    rest.take_mark(b'}')?;
    rest.0.is_empty().then_some(values)
}

/// A picked value that is neither absent nor null.
pub(super) fn given(value: &str) -> Option<&str> {
    (!matches!(value, "" | "null")).then_some(value)
}

/// What `read` makes of a value, if that is given. The outer `None` is for one that it refuses.
pub(super) fn optional<'t, T>(
    value: Option<&'t str>,
    read: impl FnOnce(&'t str) -> Option<T>,
) -> Option<Option<T>> {
    value.map_or(Some(None), |value| read(value).map(Some))
}

/// A picked string, which is empty if it is not given. `None` for a value of another type.
pub(super) fn text(value: &str) -> Option<Cow<'_, str>> {
    let Some(value) = given(value) else {
        return Some(Cow::Borrowed(""));
    };
    let inside = value.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inside.as_bytes()).is_some() {
        return unescaped(value);
    }
    Some(Cow::Borrowed(inside))
}

#[cold]
fn unescaped(string: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str(string).ok()
}

/// What is still to be read. Each step takes the blanks after it too.
struct Rest<'t>(&'t str);

impl<'t> Rest<'t> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest.trim_ascii_start();
        taken
    }

    #[inline(always)]
    fn take_mark(&mut self, mark: u8) -> Option<&'t str> {
        (*self.0.as_bytes().first()? == mark).then(|| self.take(1))
    }

    #[inline(always)]
    fn take_text(&mut self) -> Option<Cow<'t, str>> {
        match plain_string_length(self.0.as_bytes()) {
            Some(length) => Some(Cow::Borrowed(&self.take(length)[1..length - 1])),
            None => unescaped(self.take(parsed_length(self.0)?)),
        }
    }

    #[inline(always)]
    fn take_value(&mut self) -> Option<&'t str> {
        let bytes = self.0.as_bytes();
        let length = match bytes.first()? {
            b'{' | b'[' => nested_length(bytes),
            _ => plain_string_length(bytes).or_else(|| parsed_length(self.0)),
        };
        Some(self.take(length?))
    }
}

fn parsed_length(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

/// `None` unless `bytes` start with a whole string that has no escape.
#[inline(always)]
fn plain_string_length(bytes: &[u8]) -> Option<usize> {
    let inside = bytes.strip_prefix(b"\"")?;
    let stop = first_quote_or_backslash(inside)?;
    (inside[stop] == b'"').then_some(stop + 2)
}

/// Calling `memchr2` for so few bytes takes twice as long.
#[inline(always)]
fn first_quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<BLOCK_BYTES>();
    for (index, block) in blocks.iter().enumerate() {
        let block = u8x32::from_array(*block);
        let stops = places(block, b'"') | places(block, b'\\');
        if stops != 0 {
            return Some(index * BLOCK_BYTES + stops.trailing_zeros() as usize);
        }
    }
    let stop = rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
    Some(blocks.len() * BLOCK_BYTES + stop)
}

/// Up to the bracket that closes the one that `bytes` start with.
fn nested_length(bytes: &[u8]) -> Option<usize> {
    let (mut strings, mut depth) = (Strings::default(), 0_usize);
    for start in (0..bytes.len()).step_by(BLOCK_BYTES) {
        let block = block_of(&bytes[start..]);
        let opening = places(block, b'{') | places(block, b'[');
        let closing = places(block, b'}') | places(block, b']');
        let mut brackets = (opening | closing) & !strings.within(block);
        while brackets != 0 {
            let place = brackets.trailing_zeros();
            depth = if opening >> place & 1 == 1 {
                depth + 1
            } else {
                depth - 1
            };
            if depth == 0 {
                return Some(start + place as usize + 1);
            }
            brackets &= brackets - 1;
        }
    }
    None
}

/// The first of `bytes`, with zeros past their end.
#[inline(always)]
fn block_of(bytes: &[u8]) -> u8x32 {
    u8x32::from_array(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK_BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}

/// A bit for each byte of `block` that is `byte`. The lowest is for the first.
#[inline(always)]
fn places(block: u8x32, byte: u8) -> u32 {
    block.simd_eq(u8x32::splat(byte)).to_bitmask()
}

/// Follows the strings from one block to the next.
#[derive(Default)]
struct Strings {
    is_open: bool,
    escapes_next: bool,
}

impl Strings {
    /// The places in `block` that are inside a string: those after an odd number of quotes.
    #[inline(always)]
    fn within(&mut self, block: u8x32) -> u32 {
        let mut within = places(block, b'"') & !self.escaped(places(block, b'\\'));
        for shift in [1, 2, 4, 8, 16] {
            within ^= within << shift;
        }
        if self.is_open {
            within = !within;
        }
        self.is_open = within >> (BLOCK_BYTES - 1) == 1;
        within
    }

    /// The places after a backslash that is not itself escaped.
    #[inline(always)]
    fn escaped(&mut self, mut backslashes: u32) -> u32 {
        let mut escaped = u64::from(self.escapes_next);
        while backslashes != 0 {
            let backslash = 1 << backslashes.trailing_zeros();
            escaped |= (backslash & !escaped) << 1;
            backslashes &= backslashes - 1;
        }
        self.escapes_next = escaped >> BLOCK_BYTES == 1;
        escaped as u32
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Full of what could mislead, and of lengths that put it on each side of a block's edge.
    fn any_text(random: &mut fastrand::Rng) -> String {
        let pieces = [
            "\"",
            "\\",
            "\\\\",
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            "é",
            "\n",
            "a",
            "a long stretch",
        ];
        (0..random.usize(..9))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    }

    fn any_value(random: &mut fastrand::Rng, depth: usize) -> Value {
        let count = random.usize(..4);
        match random.usize(..if depth == 0 { 3 } else { 7 }) {
            0 => [json!(null), json!(true), json!(-1.5e3), json!(7)][count].clone(),
            1 | 2 => any_text(random).into(),
            3 | 4 => (0..count).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..count)
                .map(|_| (any_text(random), any_value(random, depth - 1)))
                .collect(),
        }
    }

    fn any_object(random: &mut fastrand::Rng) -> Value {
        json!({"a": any_value(random, 3), "b": any_value(random, 3), "c\"": any_text(random)})
    }

    #[test]
    fn it_picks_what_serde_reads() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let object = any_object(random);
            for written in [format!("{object}"), format!("{object:#}")] {
                let [b, c, d] = pick(&written, ["b", "c\"", "d"]).unwrap();
                assert_eq!(serde_json::from_str::<Value>(b).unwrap(), object["b"]);
                assert_eq!(text(c).as_deref(), object["c\""].as_str());
                assert_eq!(d, "");
            }
        }
    }

    #[test]
    fn a_cut_object_is_refused_even_with_another_after_it() {
        let random = &mut fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let [first, second] = [(); 2].map(|()| any_object(random).to_string());
            for (at, _) in first.char_indices().skip(1) {
                for after in ["", &second] {
                    let joined = [&first[..at], after].concat();
                    assert_eq!(pick(&joined, []), None, "{joined}");
                }
                assert_eq!(pick(&first[at..], []), None, "{}", &first[at..]);
            }
        }
    }

    #[test]
    fn the_members_themselves_must_be_well_formed() {
        for bad in [
            r#"{"a":1 "b":2}"#,
            r#"{"a":1,}"#,
            r#"{"a" 1}"#,
            r#"{"a":}"#,
            r#"{"a":NaN}"#,
            r#"{"a":"\x"}"#,
            r#"{a:1}"#,
            r#"{1:1}"#,
            r#"{"a":1}{"b":2}"#,
            r#"{"b":1,"b":null}"#,
            r#"["a"]"#,
        ] {
            assert_eq!(pick(bad, ["b"]), None, "{bad}");
        }
        assert_eq!(pick("{ }", ["b"]), Some([""]));
    }

    #[test]
    fn only_a_string_is_text() {
        assert_eq!(text("null").as_deref(), Some(""));
        assert_eq!(text("1"), None);
        assert_eq!(text(r#"["a"]"#), None);
    }
}
