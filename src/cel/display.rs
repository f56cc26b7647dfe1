//! Values as text: CEL literals for people, and the server's spellings where a policy sees them.
//!
//! The latter follow `ConvertToType` of each type in `common/types` of cel-go.

use std::fmt::{self, Write};

use super::error::Error;
use super::go::fmt::{go_float, quote_with};
use super::go::time::in_seconds;
use super::value::{List, Map, Value};

/// `text` as a CEL string literal on one line, in printable characters only.
pub(crate) fn quote(text: &str) -> String {
    let delimiter = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    quote_with(text, delimiter)
}

/// What `string()` gives.
pub(super) fn to_string(value: &Value<'_>) -> Result<String, Error> {
    Ok(match value {
        Value::String(text) => str::to_owned(text),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Uint(value) => value.to_string(),
        Value::Double(value) => go_float(*value),
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec())
            .map_err(|_| Error::bad_argument("invalid UTF-8 in bytes, cannot convert to string"))?,
        Value::Duration(nanoseconds) => format!("{}s", in_seconds(*nanoseconds)),
        Value::Timestamp(at) => at.to_string(),
        Value::Type(name) => (*name).to_owned(),
        Value::Ip(address) => address.to_string(),
        Value::Cidr(cidr) => cidr.to_string(),
        _ => return Err(Error::no_such_overload()),
    })
}

/// A key as Go prints it in an error.
pub(super) fn bare(key: &Value<'_>) -> String {
    match key {
        Value::String(text) => str::to_owned(text),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) => go_float(*number),
        other => other.brief(),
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
            Self::List(list) => write_list(list, out),
            Self::Map(map) => write_map(map, out),
            Self::Optional(None) => out.write_str("optional.none()"),
            Self::Optional(Some(value)) => {
                out.write_str("optional.of(")?;
                value.write(out)?;
                out.write_char(')')
            }
            Self::Quantity(quantity) => write!(out, "quantity('{quantity}')"),
            Self::Semver(version) => write!(out, "semver('{version}')"),
            Self::Unseen(..) => out.write_str("(not known)"),
            other => match to_string(other) {
                Ok(text) => out.write_str(&text),
                Err(_) => write!(out, "<{}>", other.type_name()),
            },
        }
    }
}

fn write_list(list: &List<'_>, out: &mut Clipped) -> fmt::Result {
    out.write_char('[')?;
    for (position, item) in list.iter().enumerate() {
        if position > 0 {
            out.write_str(", ")?;
        }
        item.write(out)?;
    }
    out.write_char(']')
}

fn write_map(map: &Map<'_>, out: &mut Clipped) -> fmt::Result {
    out.write_char('{')?;
    for (position, (key, item)) in map.iter().enumerate() {
        if position > 0 {
            out.write_str(", ")?;
        }
        key.write(out)?;
        out.write_str(": ")?;
        item.write(out)?;
    }
    out.write_char('}')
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cel::testing::answer;

    #[test]
    fn quoted_text_reads_back_as_itself() {
        assert_eq!(quote("it's"), "\"it's\"");
        let quoted = quote("'\"\\\n\u{1b}\u{202e}é");
        assert_eq!(quoted, r#"'\'"\\\n\x1b\u202eé'"#);
        assert_eq!(answer(&quoted), quoted);
    }

    #[test]
    fn a_long_value_is_cut_between_characters() {
        let brief = Value::from("é".repeat(100)).brief();
        assert_eq!(brief, format!("'{}…", "é".repeat(59)));
    }
}
