//! `'%s has %d'.format([...])`, as version 2 of the strings library prints it in the `en_US`
//! locale.
//!
//! Follows `ext/formatting.go` of cel-go.

use std::iter::Peekable;
use std::str::Chars;

use crate::cel::display::to_string;
use crate::cel::error::Error;
use crate::cel::go::fmt::{go_float, go_quote};
use crate::cel::value::{List, Map, Value, Value as V};

const MAX_PRECISION: usize = 200;

pub(in crate::cel) struct Template {
    pub(in crate::cel) clauses: Vec<Clause>,
    /// What follows the last clause.
    tail: String,
}

/// Such as `%.2f`.
pub(in crate::cel) struct Clause {
    /// The plain text that leads up to it.
    lead: String,
    pub(in crate::cel) verb: char,
    precision: Option<usize>,
}

/// `%%` is a plain `%`.
pub(in crate::cel) fn parse(template: &str) -> Result<Template, Error> {
    let (mut text, mut clauses) = (String::new(), Vec::new());
    let mut characters = template.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '%' && characters.next_if_eq(&'%').is_none() {
            clauses.push(parse_clause(std::mem::take(&mut text), &mut characters)?);
        } else {
            text.push(character);
        }
    }
    Ok(Template {
        clauses,
        tail: text,
    })
}

/// From after its `%`.
fn parse_clause(lead: String, characters: &mut Peekable<Chars<'_>>) -> Result<Clause, Error> {
    let has_precision = characters.next_if_eq(&'.').is_some();
    let mut digits = String::new();
    while has_precision && let Some(digit) = characters.next_if(char::is_ascii_digit) {
        digits.push(digit);
    }
    let Some(verb) = characters.next() else {
        return Err(Error::bad_argument("unexpected end of string"));
    };
    if !"sdfebxXo".contains(verb) {
        return Err(bad_clause(&format!(
            "unrecognized formatting clause \"{verb}\""
        )));
    }
    let precision = digits.parse().ok();
    if has_precision && precision.is_none() {
        return Err(bad_clause("it has no precision after `.`"));
    }
    Ok(Clause {
        lead,
        verb,
        precision,
    })
}

fn bad_clause(why: &str) -> Error {
    Error::bad_argument(format!("could not parse formatting clause: {why}"))
}

pub(super) fn interpolate(template: &str, values: &List<'_>) -> Result<String, Error> {
    let template = parse(template)?;
    let mut result = String::new();
    for (index, clause) in template.clauses.iter().enumerate() {
        let Some(value) = values.get(index) else {
            return Err(Error::bad_argument(format!("index {index} out of range")));
        };
        result.push_str(&clause.lead);
        result.push_str(&clause.apply(&value)?);
    }
    Ok(result + &template.tail)
}

impl Clause {
    fn apply(&self, value: &Value<'_>) -> Result<String, Error> {
        let text = match (self.verb, value) {
            ('s', V::List(_) | V::Map(_) | V::Null) => nested(value)?,
            ('s', V::Ip(_) | V::Cidr(_)) => return Err(self.unfit(value)),
            ('s', _) => to_string(value).map_err(|_| self.unfit(value))?,
            ('d' | 'b' | 'o' | 'x' | 'X', V::Int(number)) => self.integer((*number).into()),
            ('d' | 'b' | 'o' | 'x' | 'X', V::Uint(number)) => self.integer((*number).into()),
            ('b', V::Bool(bit)) => u8::from(*bit).to_string(),
            ('x' | 'X', V::String(text)) => hex(text.as_bytes()),
            ('x' | 'X', V::Bytes(bytes)) => hex(bytes),
            ('f' | 'e', V::Double(number)) => self.float(*number)?,
            ('f' | 'e', V::String(word)) => match &**word {
                "NaN" => self.float(f64::NAN)?,
                "Infinity" => self.float(f64::INFINITY)?,
                "-Infinity" => self.float(f64::NEG_INFINITY)?,
                _ => return Err(self.unfit(value)),
            },
            _ => return Err(self.unfit(value)),
        };
        Ok(if self.verb == 'X' {
            text.to_ascii_uppercase()
        } else {
            text
        })
    }

    fn unfit(&self, value: &Value<'_>) -> Error {
        Error::bad_argument(format!(
            "error during formatting: %{} cannot be used on {}",
            self.verb,
            value.type_name()
        ))
    }

    fn integer(&self, number: i128) -> String {
        let (sign, magnitude) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
        match self.verb {
            'b' => format!("{sign}{magnitude:b}"),
            'o' => format!("{sign}{magnitude:o}"),
            'd' => number.to_string(),
            _ => format!("{sign}{magnitude:x}"),
        }
    }

    fn float(&self, number: f64) -> Result<String, Error> {
        let precision = self.precision.unwrap_or(6);
        if precision > MAX_PRECISION {
            return Err(Error::unsupported(format!(
                "a precision above {MAX_PRECISION} in `format` is not supported"
            )));
        }
        let sign = if number < 0.0 { "-" } else { "" };
        let text = match self.verb {
            _ if number.is_nan() => "NaN".to_owned(),
            _ if number.is_infinite() => format!("{sign}∞"),
            'f' => format!(
                "{sign}{}",
                grouped(&format!("{:.precision$}", number.abs()))
            ),
            _ => format!("{sign}{}", scientific(number.abs())),
        };
        // cel-go passes the precision of `%e` on as a width.
        Ok(if self.verb == 'e' {
            format!("{text:>precision$}")
        } else {
            text
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// With a comma between thousands.
fn grouped(decimal: &str) -> String {
    let whole_digits = decimal.find('.').unwrap_or(decimal.len());
    let mut result = String::new();
    for (index, digit) in decimal.chars().enumerate() {
        if (1..whole_digits).contains(&index) && (whole_digits - index).is_multiple_of(3) {
            result.push(',');
        }
        result.push(digit);
    }
    result
}

/// As the locale writes it: a times sign, and a raised exponent.
fn scientific(number: f64) -> String {
    let text = format!("{number:.6e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    let sign = if power.starts_with('-') { "⁻" } else { "" };
    let padded = format!("{:0>2}", power.trim_start_matches('-'));
    let raised: String = padded.chars().filter_map(superscript).collect();
    format!("{digits}×10{sign}{raised}")
}

fn superscript(digit: char) -> Option<char> {
    "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize)
}

/// A value as it appears inside a list or a map.
fn nested(value: &Value<'_>) -> Result<String, Error> {
    Ok(match value {
        V::Null => "null".to_owned(),
        V::String(text) => go_quote(text),
        V::Bytes(_) => format!("b{}", go_quote(&to_string(value)?)),
        V::Double(number) if number.is_finite() => format!("{number:.6}"),
        V::Double(number) => go_quote(&go_float(*number)),
        V::Timestamp(_) => format!("timestamp({})", go_quote(&to_string(value)?)),
        V::Duration(_) => format!("duration({})", go_quote(&to_string(value)?)),
        V::Bool(_) | V::Int(_) | V::Uint(_) | V::Type(_) => to_string(value)?,
        V::List(list) => nested_list(list)?,
        V::Map(map) => nested_map(map)?,
        other => {
            return Err(Error::bad_argument(format!(
                "no formatting function for {}",
                other.type_name()
            )));
        }
    })
}

fn nested_list(list: &List<'_>) -> Result<String, Error> {
    let items: Result<Vec<_>, _> = list.iter().map(|item| nested(&item)).collect();
    Ok(format!("[{}]", items?.join(", ")))
}

/// Sorted by how each key is written, so 10 comes before 2.
fn nested_map(map: &Map<'_>) -> Result<String, Error> {
    let mut entries = Vec::new();
    for (key, item) in map.iter() {
        if !matches!(key, V::String(_) | V::Bool(_) | V::Int(_) | V::Uint(_)) {
            return Err(Error::bad_argument(format!(
                "no formatting function for map key of type {}",
                key.type_name()
            )));
        }
        entries.push((nested(&key)?, nested(&item)?));
    }
    entries.sort();
    let entries: Vec<_> = entries
        .iter()
        .map(|(key, item)| format!("{key}:{item}"))
        .collect();
    Ok(format!("{{{}}}", entries.join(", ")))
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn clauses_print_as_the_locale_does() {
        assert_answers(&[
            (
                "'%d%% of %s'.format([object.size, object.name])",
                "'3% of pump'",
            ),
            ("'%.1f'.format([1234567.89])", "'1,234,567.9'"),
            ("'%e'.format([0.025])", "'2.500000×10⁻⁰²'"),
            ("'%X %b %o'.format([255, -5, 8])", "'FF -101 10'"),
            ("'%s'.format([{2: ['a'], 10: []}])", r#"'{10:[], 2:["a"]}'"#),
        ]);
    }

    #[test]
    fn a_template_that_is_not_checked_ahead_fails_when_it_runs() {
        assert_answers(&[
            (
                "'%d'.format([object.name])",
                "error: error during formatting…",
            ),
            ("'%s %s'.format(dyn([1]))", "error: index 1 out of range"),
            (
                "'%.f'.format(dyn([1.0]))",
                "error: could not parse formatting clause…",
            ),
        ]);
    }
}
