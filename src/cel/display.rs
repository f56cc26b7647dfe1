//! Values as text: CEL literals for people, and Go's spellings where the server shows them.

use std::fmt::{self, Write};

use super::library::conversions;
use super::value::Value;

/// `text` as a CEL string literal on one line, in printable characters only.
pub(crate) fn quote(text: &str) -> String {
    let delimiter = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    escape(text, delimiter)
}

/// Go's `%q`.
pub(super) fn go_quote(text: &str) -> String {
    escape(text, '"')
}

fn escape(text: &str, delimiter: char) -> String {
    let mut quoted = String::from(delimiter);
    for character in text.chars() {
        let code = u32::from(character);
        let _ = match "\x07\x08\t\n\x0b\x0c\r"
            .find(character)
            .and_then(|at| "abtnvfr".get(at..=at))
        {
            Some(letter) => write!(quoted, "\\{letter}"),
            None if character == delimiter || character == '\\' => write!(quoted, "\\{character}"),
            None if is_printable(character) => write!(quoted, "{character}"),
            None if code < 0x80 => write!(quoted, "\\x{code:02x}"),
            None if code <= 0xffff => write!(quoted, "\\u{code:04x}"),
            None => write!(quoted, "\\U{code:08x}"),
        };
    }
    quoted.push(delimiter);
    quoted
}

fn is_printable(character: char) -> bool {
    // After a letter, `escape_debug` leaves a combining mark alone and escapes only what cannot be seen.
    character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}

/// Go's `%g`.
pub(super) fn go_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        Some(_) => value.to_string(),
        None if value.is_nan() => "NaN".to_owned(),
        None => if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}

impl Value<'_> {
    /// The value as a literal, cut short to fit on a line.
    pub(crate) fn brief(&self) -> String {
        let mut clipped = Clipped(String::new());
        if self.write(&mut clipped).is_err() {
            clipped.0.push('…');
        }
        clipped.0
    }

    fn write(&self, out: &mut Clipped) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::String(text) => {
                out.write_str(&quote(&text[..text.ceil_char_boundary(Clipped::BYTES)]))
            }
            Self::Bytes(bytes) => write!(out, "b'{}'", bytes.escape_ascii()),
            Self::Double(number) => write!(out, "{number:?}"),
            Self::Uint(number) => write!(out, "{number}u"),
            Self::List(list) => {
                out.write_char('[')?;
                for (position, item) in list.iter().enumerate() {
                    out.write_str(if position == 0 { "" } else { ", " })?;
                    item.write(out)?;
                }
                out.write_char(']')
            }
            Self::Map(map) => {
                out.write_char('{')?;
                for (position, (key, item)) in map.iter().enumerate() {
                    out.write_str(if position == 0 { "" } else { ", " })?;
                    key.write(out)?;
                    out.write_str(": ")?;
                    item.write(out)?;
                }
                out.write_char('}')
            }
            Self::Optional(None) => out.write_str("optional.none()"),
            Self::Optional(Some(value)) => {
                out.write_str("optional.of(")?;
                value.write(out)?;
                out.write_char(')')
            }
            Self::Quantity(quantity) => write!(out, "quantity('{quantity}')"),
            Self::Semver(version) => write!(out, "semver('{version}')"),
            Self::Unseen(..) => out.write_str("(not known)"),
            other => out.write_str(
                &conversions::to_string(other)
                    .unwrap_or_else(|_| format!("<{}>", other.type_name())),
            ),
        }
    }
}

/// Fails once full, which ends the walk over a large value.
struct Clipped(String);

impl Clipped {
    const BYTES: usize = 120;
}

impl Write for Clipped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(Self::BYTES - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
