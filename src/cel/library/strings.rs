//! The string methods of the core language and of the strings library, version 2. Positions count characters.

use super::Shape::{Bool, Dyn, Int, List, Text};
use super::{
    Cost, Function, ITEM_BYTES, Run, Signature, byte_length, function, int, interpolation,
    item_count, lists, method, scan, scan_first, scan_first_twice, size_of, text_bytes,
    whole_weight,
};
use crate::cel::error::Error;
use crate::cel::value::{self, Outcome, Value, Value as V};

const TEST: &[Signature] = &[(&[Text, Text], Bool)];
const CHANGE: &[Signature] = &[(&[Text], Text)];
const FIND: &[Signature] = &[(&[Text, Text], Int)];
const FIND_FROM: &[Signature] = &[(&[Text, Text, Int], Int)];

pub(super) const FUNCTIONS: &[Function] = &[
    method("startsWith", TEST, run!([V::String(text), V::String(part)] => text.starts_with(&**part)))
        .cost(Cost::WhenResolved(scan_first)),
    method("endsWith", TEST, run!([V::String(text), V::String(part)] => text.ends_with(&**part)))
        .cost(Cost::WhenResolved(scan_first)),
    method("contains", TEST, run!([V::String(text), V::String(part)] => text.contains(&**part)))
        .cost(Cost::WhenResolved(|arguments, _| scan(size_of(arguments, 0)) * scan(size_of(arguments, 1)))),
    method(
        "charAt",
        &[(&[Text, Int], Text)],
        run! {
            [V::String(text), V::Int(at)] => text[offset(text, *at)?..].chars().take(1).collect::<String>(),
        },
    ),
    finder("indexOf", FIND, run!([V::String(text), V::String(part)] => index_of(text, part, 0)?)).since(32),
    finder("indexOf", FIND, run!([V::String(text), V::String(part)] => index_of(text, part, inside(text, part, 0)?)?))
        .before(32),
    finder("indexOf", FIND_FROM, run!([V::String(text), V::String(part), V::Int(from)] => index_of(text, part, *from)?))
        .since(32),
    finder(
        "indexOf",
        FIND_FROM,
        run!([V::String(text), V::String(part), V::Int(from)] => index_of(text, part, inside(text, part, *from)?)?),
    )
    .before(32),
    finder("lastIndexOf", FIND, run!([V::String(text), V::String(part)] => position(text, text.rfind(&**part))))
        .since(34),
    finder(
        "lastIndexOf",
        FIND,
        run! {
            [V::String(text), V::String(part)] if text.is_empty() && !part.is_empty() => Err::<i64, _>(out_of_range(-1))?,
            [V::String(text), V::String(part)] => position(text, text.rfind(&**part)),
        },
    )
    .before(34),
    finder(
        "lastIndexOf",
        FIND_FROM,
        run!([V::String(text), V::String(part), V::Int(from)] => last_index_of(text, part, *from)?),
    )
    .since(32),
    finder(
        "lastIndexOf",
        FIND_FROM,
        run!([V::String(text), V::String(part), V::Int(at)] => last_index_of(text, part, inside(text, part, *at)?)?),
    )
    .before(32),
    method("lowerAscii", CHANGE, run!([V::String(text)] => text.to_ascii_lowercase())).cost(Cost::Library(scan_first)),
    method("upperAscii", CHANGE, run!([V::String(text)] => text.to_ascii_uppercase())).cost(Cost::Library(scan_first)),
    method("trim", CHANGE, run!([V::String(text)] => V::text(text.trim()))).cost(Cost::Library(scan_first)),
    method(
        "substring",
        &[(&[Text, Int], Text), (&[Text, Int, Int], Text)],
        run! {
            [V::String(text), V::Int(start)] => V::text(&text[offset(text, *start)?..]),
            [V::String(text), V::Int(start), V::Int(end)] => substring(text, *start, *end)?,
        },
    )
    .cost(Cost::Library(scan_first)),
    method(
        "replace",
        &[(&[Text, Text, Text], Text), (&[Text, Text, Text, Int], Text)],
        run! {
            [V::String(text), V::String(old), V::String(new)] => text.replace(&**old, new),
            [V::String(text), V::String(old), V::String(new), V::Int(most)] => text.replacen(&**old, new, limit(*most)),
        },
    )
    .cost(Cost::Library(scan_first_twice))
    .effort(|arguments| text_bytes(arguments) + 2 * occurrences(arguments) * byte_length(&arguments[2])),
    method(
        "split",
        &[(&[Text, Text], List(&Text)), (&[Text, Text, Int], List(&Text))],
        run! {
            [V::String(text), V::String(separator)] => split(text, separator, usize::MAX),
            [V::String(text), V::String(separator), V::Int(most)] => split(text, separator, limit(*most)),
        },
    )
    .cost(Cost::Library(scan_first_twice))
    .effort(|arguments| text_bytes(arguments) + 2 * occurrences(arguments) * ITEM_BYTES),
    method(
        "join",
        &[(&[List(&Text)], Text), (&[List(&Text), Text], Text)],
        run! {
            [V::List(parts)] => join(parts, "")?,
            [V::List(parts), V::String(separator)] => join(parts, separator)?,
        },
    )
    .cost(Cost::Library(|_, joined| scan(2 * size_of(joined.as_ref().map_or(&[], std::slice::from_ref), 0))))
    .reading_items().effort(|arguments| 8 * whole_weight(arguments) + item_count(&arguments[0]) * text_bytes(arguments)),
    method(
        "format",
        &[(&[Text, List(&Dyn)], Text)],
        run! {
            [V::String(template), V::List(values)] => interpolation::interpolate(template, values)?,
        },
    )
    .cost(Cost::WhenResolved(scan_first))
    .reading_items().effort(|arguments| 16 * whole_weight(arguments) + 256 * item_count(&arguments[1])),
    function("strings.quote", CHANGE, run!([V::String(text)] => quote(text))).cost(Cost::WhenResolved(scan_first)),
];

const fn finder(name: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    method(name, signatures, run).cost(Cost::Library(lists::traversal_cost))
}

/// A negative count means no limit.
pub(super) fn limit(most: i64) -> usize {
    usize::try_from(most).unwrap_or(usize::MAX)
}

fn occurrences(arguments: &[Value<'_>]) -> u64 {
    if let [V::String(text), V::String(part), ..] = arguments {
        text.matches(&**part).count() as u64
    } else {
        0
    }
}

/// The byte at which character number `index` starts; the end counts.
fn offset(text: &str, index: i64) -> Result<usize, Error> {
    let mut starts = text
        .char_indices()
        .map(|(start, _)| start)
        .chain([text.len()]);
    usize::try_from(index)
        .ok()
        .and_then(|index| starts.nth(index))
        .ok_or_else(|| out_of_range(index))
}

fn out_of_range(index: i64) -> Error {
    Error::bad_argument(format!("index out of range: {index}"))
}

fn position(text: &str, found: Option<usize>) -> i64 {
    found.map_or(-1, |offset| int(text[..offset].chars().count()))
}

/// Searches from character `from`, as cel-go does: past the end finds nothing, and nothing is found anywhere.
fn search(
    text: &str,
    part: &str,
    from: i64,
    find: impl Fn(usize) -> Option<usize>,
) -> Result<i64, Error> {
    match offset(text, from) {
        _ if part.is_empty() => Ok(from),
        Ok(start) if start < text.len() => Ok(position(text, find(start))),
        _ if from < 0 => Err(out_of_range(from)),
        _ => Ok(-1),
    }
}

/// Before 1.32, a search that starts at or past the end fails.
fn inside(text: &str, part: &str, from: i64) -> Result<i64, Error> {
    if part.is_empty() || from < int(text.chars().count()) {
        Ok(from)
    } else {
        Err(out_of_range(from))
    }
}

fn index_of(text: &str, part: &str, from: i64) -> Result<i64, Error> {
    search(text, part, from, |start| {
        text[start..].find(part).map(|found| start + found)
    })
}

fn last_index_of(text: &str, part: &str, from: i64) -> Result<i64, Error> {
    search(text, part, from, |start| {
        text[..text.floor_char_boundary(start + part.len())].rfind(part)
    })
}

fn substring(text: &str, start: i64, end: i64) -> Outcome<'static> {
    if start > end {
        return Err(Error::bad_argument(format!(
            "invalid substring range. start: {start}, end: {end}"
        )));
    }
    Ok(V::text(&text[offset(text, start)?..offset(text, end)?]))
}

fn split(text: &str, separator: &str, most: usize) -> Value<'static> {
    if !separator.is_empty() {
        return text.splitn(most, separator).map(V::text).collect();
    }
    let characters = text.char_indices().take(most).enumerate();
    let piece = |(count, (start, character)): (usize, (usize, char))| {
        V::text(if count + 1 == most {
            &text[start..]
        } else {
            &text[start..start + character.len_utf8()]
        })
    };
    characters.map(piece).collect()
}

fn join(parts: &value::List<'_>, separator: &str) -> Result<String, Error> {
    let mut joined = String::new();
    for (position, part) in parts.iter().enumerate() {
        joined.push_str(if position == 0 { "" } else { separator });
        joined.push_str(part.as_str().ok_or_else(|| {
            Error::bad_argument(format!("join: invalid input: {}", part.brief()))
        })?);
    }
    Ok(joined)
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match "\x07\x08\t\n\x0b\x0c\r\\\"".find(character) {
            Some(at) => quoted.extend(['\\', char::from(b"abtnvfr\\\""[at])]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
