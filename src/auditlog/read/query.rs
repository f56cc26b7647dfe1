//! The query of a request's URI.
//!
//! Follows `ParseQuery` in Go's `net/url`. A looser reading would take a real write for a dry run.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// The first value of each of the parameters `names`.
pub(super) fn parameters<const N: usize>(uri: &str, names: [&str; N]) -> [Option<String>; N] {
    let mut values = [const { None }; N];
    let query = uri.split_once('?').map_or("", |(_, query)| query);
    for pair in query.split('&').filter(|pair| is_well_formed(pair)) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let key = decoded(key);
        if let Some(place) = names.iter().position(|name| *name == key) {
            values[place].get_or_insert_with(|| decoded(&value.replace('+', " ")).into_owned());
        }
    }
    values
}

/// Go drops a pair that has a semicolon or a broken escape.
fn is_well_formed(pair: &str) -> bool {
    !pair.contains(';') && pair.split('%').skip(1).all(starts_with_hex_byte)
}

fn starts_with_hex_byte(text: &str) -> bool {
    text.as_bytes()
        .first_chunk::<2>()
        .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
}

fn decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameter(uri: &str, name: &str) -> Option<String> {
        let [value] = parameters(uri, [name]);
        value
    }

    #[test]
    fn a_parameter_is_what_go_would_find() {
        for (uri, found) in [
            ("/a?force=true&dryRun=All", Some("All")),
            ("/a?dry%52un=%41+b", Some("A b")),
            ("/a?x=?dryRun=All", None),
            ("/a?dryRun=All;x=1", None),
            ("/a?dryRun=All%zz", None),
            ("/a&dryRun=All", None),
        ] {
            assert_eq!(parameter(uri, "dryRun").as_deref(), found, "{uri}");
        }
    }
}
