//! `'%s has %d'.format([...])`, as version 2 of the strings library prints it in the `en_US` locale.

use super::conversions::to_string;
use crate::cel::display::{go_float, go_quote};
use crate::cel::error::Error;
use crate::cel::value::{List, Value, Value as V};

const MAX_PRECISION: usize = 200;

pub(in crate::cel) struct Clause {
    pub(in crate::cel) verb: char,
    precision: Option<usize>,
}

/// The texts around the clauses, one more than there are clauses.
pub(in crate::cel) fn parse(template: &str) -> Result<(Vec<String>, Vec<Clause>), Error> {
    let (mut texts, mut text, mut clauses) = (Vec::new(), String::new(), Vec::new());
    let mut characters = template.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '%' || characters.next_if_eq(&'%').is_some() {
            text.push(character);
            continue;
        }
        let precision = characters.next_if_eq(&'.').map(|_| {
            let digits: String =
                std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
            digits.parse().map_err(|_| {
                Error::bad_argument(
                    "could not parse formatting clause: it has no precision after `.`",
                )
            })
        });
        let verb = characters
            .next()
            .ok_or_else(|| Error::bad_argument("unexpected end of string"))?;
        if !"sdfebxXo".contains(verb) {
            return Err(Error::bad_argument(format!(
                "could not parse formatting clause: unrecognized formatting clause \"{verb}\""
            )));
        }
        clauses.push(Clause {
            verb,
            precision: precision.transpose()?,
        });
        texts.push(std::mem::take(&mut text));
    }
    texts.push(text);
    Ok((texts, clauses))
}

pub(super) fn interpolate(template: &str, values: &List<'_>) -> Result<String, Error> {
    let (texts, clauses) = parse(template)?;
    let mut result = String::new();
    for (index, text) in texts.iter().enumerate() {
        result.push_str(text);
        if let Some(clause) = clauses.get(index) {
            let value = values
                .get(index)
                .ok_or_else(|| Error::bad_argument(format!("index {index} out of range")))?;
            result.push_str(&clause.apply(&value)?);
        }
    }
    Ok(result)
}

impl Clause {
    fn apply(&self, value: &Value<'_>) -> Result<String, Error> {
        let hex = |bytes: &[u8]| {
            bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
        };
        let text = match (self.verb, value) {
            ('s', V::List(_) | V::Map(_) | V::Null) => nested(value)?,
            ('s', V::Ip(_) | V::Cidr(_)) => return Err(self.unfit(value)),
            ('s', _) => to_string(value).map_err(|_| self.unfit(value))?,
            ('d' | 'b' | 'o' | 'x' | 'X', V::Int(_) | V::Uint(_)) => {
                self.integer(value.whole_number().unwrap_or(0))
            }
            ('b', V::Bool(bit)) => u8::from(*bit).to_string(),
            ('x' | 'X', V::String(text)) => hex(text.as_bytes()),
            ('x' | 'X', V::Bytes(bytes)) => hex(bytes),
            ('f' | 'e', V::Double(number)) => self.float(*number)?,
            ('f' | 'e', V::String(word)) if ["NaN", "Infinity", "-Infinity"].contains(&&**word) => {
                self.float(word.parse().unwrap_or(f64::NAN))?
            }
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

fn grouped(decimal: &str) -> String {
    let whole_digits = decimal.find('.').unwrap_or(decimal.len());
    let mut result = String::new();
    for (index, digit) in decimal.chars().enumerate() {
        result.extend(
            (index > 0 && index < whole_digits && (whole_digits - index).is_multiple_of(3))
                .then_some(','),
        );
        result.push(digit);
    }
    result
}

fn scientific(number: f64) -> String {
    let text = format!("{number:.6e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    let (sign, power) = power
        .strip_prefix('-')
        .map_or(("", power), |power| ("⁻", power));
    let raised = |digit: char| {
        digit
            .to_digit(10)
            .and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize))
    };
    format!(
        "{digits}×10{sign}{}",
        format!("{power:0>2}")
            .chars()
            .filter_map(raised)
            .collect::<String>()
    )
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
        V::List(list) => {
            format!(
                "[{}]",
                list.iter()
                    .map(|item| nested(&item))
                    .collect::<Result<Vec<_>, _>>()?
                    .join(", ")
            )
        }
        V::Map(map) => {
            let mut entries = map
                .iter()
                .map(|(key, item)| entry(&key, &item))
                .collect::<Result<Vec<_>, _>>()?;
            entries.sort();
            format!(
                "{{{}}}",
                entries
                    .iter()
                    .map(|(key, item)| format!("{key}:{item}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        other => {
            return Err(Error::bad_argument(format!(
                "no formatting function for {}",
                other.type_name()
            )));
        }
    })
}

fn entry(key: &Value<'_>, item: &Value<'_>) -> Result<(String, String), Error> {
    match key {
        V::String(_) | V::Bool(_) | V::Int(_) | V::Uint(_) => Ok((nested(key)?, nested(item)?)),
        _ => Err(Error::bad_argument(format!(
            "no formatting function for map key of type {}",
            key.type_name()
        ))),
    }
}
