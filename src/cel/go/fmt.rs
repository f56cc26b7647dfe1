//! Go's spellings of strings and floats, which the server's messages show.
//!
//! Follows `strconv/quote.go` and `strconv/ftoa.go` of Go.

/// Each control character that has a short escape, with the letter after the backslash.
const SHORT_ESCAPES: [(char, char); 7] = [
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\r', 'r'),
];

/// `n` for a line feed.
pub(in crate::cel) fn escape_letter(control: char) -> Option<char> {
    let (_, letter) = SHORT_ESCAPES.iter().find(|(known, _)| *known == control)?;
    Some(*letter)
}

/// A line feed for `n`.
pub(in crate::cel) fn control_character(letter: char) -> Option<char> {
    let (control, _) = SHORT_ESCAPES.iter().find(|(_, known)| *known == letter)?;
    Some(*control)
}

/// Go's `%q`.
pub(crate) fn go_quote(text: &str) -> String {
    quote_with(text, '"')
}

/// `text` between two `delimiter`s, on one line and in printable characters only.
pub(in crate::cel) fn quote_with(text: &str, delimiter: char) -> String {
    let mut quoted = String::from(delimiter);
    for character in text.chars() {
        if character == delimiter || character == '\\' {
            quoted.extend(['\\', character]);
        } else if is_printable(character) {
            quoted.push(character);
        } else {
            quoted.push_str(&escape(character));
        }
    }
    quoted.push(delimiter);
    quoted
}

fn escape(character: char) -> String {
    if let Some(letter) = escape_letter(character) {
        return format!("\\{letter}");
    }
    match u32::from(character) {
        code @ ..0x80 => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

fn is_printable(character: char) -> bool {
    // After a letter, `escape_debug` leaves a combining mark alone and escapes only what cannot be
    // seen.
    character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}

/// Go's `%g`.
pub(crate) fn go_float(value: f64) -> String {
    if value.is_nan() {
        return "NaN".to_owned();
    }
    if value.is_infinite() {
        return if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    if let Some((digits, power)) = format!("{value:e}").split_once('e')
        && let Ok(power) = power.parse::<i32>()
        && !(-4..6).contains(&power)
    {
        return format!("{digits}e{power:+03}");
    }
    value.to_string()
}
