//! Numbers from text, where Rust's `parse` takes more or less than Go does.
//!
//! Follows `strconv/atoi.go` and `strconv/atof.go` of Go.

use crate::cel::error::Error;

pub(in crate::cel) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Digits with no leading zero.
pub(in crate::cel) fn is_plain_number(text: &str) -> bool {
    is_digits(text) && (text == "0" || !text.starts_with('0'))
}

/// Go's `ParseUint`, which takes no `+`.
pub(in crate::cel) fn parse_uint(digits: &str, radix: u32) -> Option<u64> {
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

/// Go's `ParseFloat`, which takes `1_000`, and refuses a signed NaN and a number too large to hold.
pub(in crate::cel) fn parse_float(text: &str) -> Result<f64, Error> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with("0x") && unsigned.contains(['p', 'P']) {
        return Err(Error::unsupported(
            "a hexadecimal float in `double()` is not supported",
        ));
    }
    if !has_underscores_only_between_digits(text) {
        return Err(Error::unreadable("double"));
    }
    let is_inf_or_nan = unsigned.starts_with(['i', 'I']) || text.starts_with(['n', 'N']);
    match text.replace('_', "").parse::<f64>() {
        Ok(value) if value.is_finite() || is_inf_or_nan => Ok(value),
        _ => Err(Error::unreadable("double")),
    }
}

fn has_underscores_only_between_digits(text: &str) -> bool {
    text.match_indices('_').all(|(at, _)| {
        text[..at].ends_with(|before: char| before.is_ascii_digit())
            && text[at + 1..].starts_with(|after: char| after.is_ascii_digit())
    })
}
