//! The string formats of OpenAPI, as loosely as the server checks them.
//!
//! Follows `k8s.io/kube-openapi/pkg/validation/strfmt`.

use super::strconv::is_digits;
use super::time::{self, HOUR, MILLISECOND, MINUTE, SECOND, numbers, parse_date};

/// Each dash is optional.
pub(in crate::cel) fn is_uuid(text: &str) -> bool {
    let Some(mut rest) = after_hex(text, 8) else {
        return false;
    };
    for width in [4, 4, 4, 12] {
        match after_hex(rest.strip_prefix('-').unwrap_or(rest), width) {
            Some(after) => rest = after,
            None => return false,
        }
    }
    rest.is_empty()
}

/// What follows the `width` hexadecimal digits that `text` starts with.
fn after_hex(text: &str, width: usize) -> Option<&str> {
    let (digits, rest) = text.split_at_checked(width)?;
    digits
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit())
        .then_some(rest)
}

pub(in crate::cel) fn is_base64(text: &str) -> bool {
    let unpadded = text.strip_suffix("==").or(text.strip_suffix('='));
    let mut digits = unpadded.unwrap_or(text).bytes();
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && digits.all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

pub(in crate::cel) fn is_date(text: &str) -> bool {
    parse_date(text).is_some()
}

/// Looser than RFC 3339: the server splits at each `t`, and ignores what follows a second one.
pub(in crate::cel) fn is_date_time(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut parts = text.split('t');
    parts.next().is_some_and(is_date) && parts.next().is_some_and(is_time)
}

fn is_time(text: &str) -> bool {
    let Some((clock, rest)) = text.split_at_checked(8) else {
        return false;
    };
    matches!(numbers(clock, ':', [2, 2, 2]), Some([..=23, ..=59, ..=59]))
        && before_zone(rest).is_some_and(is_fraction)
}

fn before_zone(text: &str) -> Option<&str> {
    if let Some(before) = text.strip_suffix('z') {
        return Some(before);
    }
    let (before, offset) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    numbers(offset.strip_prefix(['+', '-'])?, ':', [2, 2])?;
    Some(before)
}

/// The server's pattern does not escape its dot, so any character may start the fraction.
fn is_fraction(text: &str) -> bool {
    text.is_empty() || is_digits(&text[text.ceil_char_boundary(1)..])
}

/// The short names of each unit, the word that any longer name starts with, and its nanoseconds.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", MILLISECOND),
    (&["s"], "sec", SECOND),
    (&["m"], "min", MINUTE),
    (&["h", "hr"], "hour", HOUR),
    (&["d"], "day", 24 * HOUR),
    (&["w", "wk"], "week", 7 * 24 * HOUR),
];

/// In nanoseconds. Besides Go's own form, any text will do that holds a count and a unit somewhere.
pub(in crate::cel) fn parse_duration(text: &str) -> Option<i64> {
    if let Some(exact) = time::parse_duration(text) {
        return Some(exact);
    }
    let (mut total, mut rest) = (None, text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (count, after) = split_while(&rest[start..], |c| c.is_ascii_digit());
        let (unit, after) = split_while(after.trim_ascii_start(), |c| {
            c.is_ascii_alphabetic() || c == 'µ'
        });
        rest = after;
        if unit.is_empty() {
            continue;
        }
        let count: i64 = count.parse().ok()?;
        if let Some(length) = length_of(&unit.to_lowercase()) {
            total = Some(count.wrapping_mul(length).wrapping_add(total.unwrap_or(0)));
        }
    }
    total
}

fn split_while(text: &str, holds: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !holds(c)).unwrap_or(text.len()))
}

fn length_of(unit: &str) -> Option<i64> {
    let mut units = UNITS.iter();
    let found = units.find(|(short, word, _)| short.contains(&unit) || unit.starts_with(word));
    found.map(|(.., length)| *length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checks_are_as_loose_as_the_servers() {
        assert!(is_uuid("0123abcd0123-abcd0123-0123456789AB"));
        assert!(!is_uuid("-0123abcd-0123-abcd-0123-0123456789ab"));
        assert!(is_date_time("2024-02-29t23:59:59x5+99:00"));
        assert!(!is_date_time("2023-02-29T00:00:00Z"));
        assert!(!is_date_time("2024-01-01T24:00:00Z"));
        assert!(is_base64("YQ==") && !is_base64("YQ") && !is_base64(""));
    }
}
