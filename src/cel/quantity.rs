//! Quantities such as `500m` and `8Gi`.
//!
//! Follows `k8s.io/apimachinery/pkg/api/resource/quantity.go` and `amount.go`.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use super::error::Error;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANO: i32 = -9;
/// The server would spend minutes on longer numbers.
const MAX_DIGITS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Notation {
    Decimal,
    Exponent,
    Binary,
}

/// `units` times ten to the power `scale`.
#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    units: BigInt,
    scale: i32,
    notation: Notation,
    /// Go holds it in an int64. Only then can it be an integer.
    is_compact: bool,
    /// It came from `add` or `sub`, which `==` cannot take on its right.
    is_computed: bool,
    /// Go keeps the text when it takes it to be canonical already.
    written: Option<String>,
}

fn ten_to(power: i32) -> BigInt {
    BigInt::from(10).pow(power.unsigned_abs())
}

impl Quantity {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let spelling = Spelling::read(text).ok_or_else(malformed)?;
        if text.len() > MAX_DIGITS || spelling.exponent.unsigned_abs() as usize > MAX_DIGITS {
            return Err(Error::unsupported(format!(
                "a quantity of more than {MAX_DIGITS} digits is not supported"
            )));
        }
        let mut quantity = spelling.magnitude(text)?;
        if !quantity.is_compact {
            // Only Go's fast path reads a bare suffix, such as `k`, as zero.
            if spelling.whole.is_empty() && spelling.fraction.is_empty() {
                return Err(malformed());
            }
            quantity.settle();
        }
        if text.starts_with('-') {
            quantity.units = -quantity.units;
        }
        Ok(quantity)
    }

    /// What Go does to a magnitude too precise or too large for an int64.
    fn settle(&mut self) {
        if self.units != BigInt::ZERO {
            self.round_up_to(NANO);
        }
        if self.notation == Notation::Binary && self.compare(&Self::integer(i64::MAX)).is_gt() {
            (self.units, self.scale) = (i64::MAX.into(), 0);
        }
    }

    /// Away from zero.
    fn round_up_to(&mut self, scale: i32) {
        let factor = ten_to(self.scale - scale);
        self.units = match self.units.sign() {
            _ if self.scale >= scale => &self.units * factor,
            Sign::Minus => (&self.units - &factor + 1) / factor,
            _ => (&self.units + &factor - 1) / factor,
        };
        self.scale = scale;
    }

    /// As the server stores a resource request or limit.
    pub(crate) fn rounded_up_to_milli(mut self) -> Self {
        if self.scale < -3 {
            self.round_up_to(-3);
            self.written = None;
        }
        self
    }

    pub(super) fn integer(value: i64) -> Self {
        Self {
            units: value.into(),
            scale: 0,
            notation: Notation::Exponent,
            is_compact: true,
            is_computed: false,
            written: None,
        }
    }

    pub(crate) fn sign(&self) -> Ordering {
        self.units.cmp(&BigInt::ZERO)
    }

    pub(super) fn is_computed(&self) -> bool {
        self.is_computed
    }

    /// Both numbers of units at the finer scale, and that scale.
    fn aligned(&self, other: &Self) -> (BigInt, BigInt, i32) {
        let scale = self.scale.min(other.scale);
        (
            &self.units * ten_to(self.scale - scale),
            &other.units * ten_to(other.scale - scale),
            scale,
        )
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let (own, others, _) = self.aligned(other);
        own.cmp(&others)
    }

    /// Go looks at how it is held, so `1000m` is no integer.
    pub(super) fn as_integer(&self) -> Option<i64> {
        if !self.is_compact || self.scale < 0 {
            return None;
        }
        i64::try_from(&self.units * ten_to(self.scale)).ok()
    }

    pub(super) fn as_float(&self) -> f64 {
        // Go's `math.Pow10` multiplies or divides two table entries, and rounds twice.
        let coarse = nearest_float(&format!("1e{}", self.scale / 32 * 32));
        let fine = nearest_float(&format!("1e{}", (self.scale % 32).abs()));
        let factor = if self.scale >= 0 {
            coarse * fine
        } else {
            coarse / fine
        };
        nearest_float(&self.units.to_string()) * factor
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.combine(other, 1)
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.combine(other, -1)
    }

    fn combine(&self, other: &Self, sign: i8) -> Self {
        let both_compact = self.is_compact && other.is_compact;
        // Go does not align with a zero, so the other side keeps its scale.
        let (own, others, scale) = if both_compact && other.sign().is_eq() {
            (self.units.clone(), BigInt::ZERO, self.scale)
        } else if both_compact && self.sign().is_eq() {
            (BigInt::ZERO, other.units.clone(), other.scale)
        } else {
            self.aligned(other)
        };
        let units = &own + &others * sign;
        Self {
            is_compact: both_compact && [&own, &others, &units].into_iter().all(fits_int64),
            units,
            scale,
            notation: self.notation,
            is_computed: true,
            written: None,
        }
    }
}

/// The parts of a quantity's text, after its sign.
struct Spelling<'t> {
    whole: &'t str,
    fraction: &'t str,
    notation: Notation,
    /// The power of ten or, in binary notation, of two.
    exponent: i32,
}

impl<'t> Spelling<'t> {
    fn read(text: &'t str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, exponent) = read_suffix(suffix)?;
        Some(Self {
            whole,
            fraction,
            notation,
            exponent,
        })
    }

    /// Go chooses its fast path, and whether to keep `text`, by these rules of thumb.
    fn magnitude(&self, text: &str) -> Result<Quantity, Error> {
        let significant = match self.whole.trim_start_matches('0') {
            "" => "0",
            digits => digits,
        };
        let digits = [significant, self.fraction].concat();
        let mut units: BigInt = digits.parse().map_err(|_| malformed())?;
        let mut scale = -(self.fraction.len() as i32);
        let (is_compact, is_canonical);
        if self.notation == Notation::Binary {
            let decimal_digits = digits.len() as i32 + self.exponent * 3 / 10;
            is_compact = self.fraction.is_empty() && decimal_digits < 15;
            is_canonical = &units % 8 != BigInt::ZERO;
            units <<= self.exponent;
        } else {
            scale += self.exponent;
            is_compact = digits.len() <= 18 && scale >= NANO;
            is_canonical = scale % 3 == 0 && !digits.ends_with("000") && !digits.starts_with('0');
        }
        Ok(Quantity {
            units,
            scale,
            notation: self.notation,
            is_compact,
            is_computed: false,
            written: (is_compact && is_canonical).then(|| text.to_owned()),
        })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    let end = text.find(|next: char| !next.is_ascii_digit());
    text.split_at(end.unwrap_or(text.len()))
}

/// The notation, and the power of ten or of two.
fn read_suffix(suffix: &str) -> Option<(Notation, i32)> {
    if let Some(steps) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, NANO + 3 * steps as i32));
    }
    if let Some(steps) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 10 * steps as i32));
    }
    let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    // Go reads 64 bits and keeps the lower 32.
    Some((Notation::Exponent, exponent as i32))
}

fn malformed() -> Error {
    const PATTERN: &str = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$";
    Error::bad_argument(format!(
        "quantities must match the regular expression '{PATTERN}'"
    ))
}

fn fits_int64(units: &BigInt) -> bool {
    i64::try_from(units).is_ok()
}

/// `number` is our own text, which always parses.
fn nearest_float(number: &str) -> f64 {
    number.parse().unwrap_or(f64::NAN)
}

/// The canonical form, in which the server stores it.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(written) = &self.written {
            return f.write_str(written);
        }
        if self.units == BigInt::ZERO {
            return f.write_str("0");
        }
        let (mut units, mut scale) = (self.units.clone(), self.scale);
        while &units % 10 == BigInt::ZERO {
            (units, scale) = (units / 10, scale + 1);
        }
        if self.notation == Notation::Binary && scale >= 0 {
            let whole = &units * ten_to(scale);
            // Go writes a fraction, and anything below 1Ki, in decimal.
            if whole.bits() > 10 {
                return write_binary(f, &whole);
            }
        }
        // The exponent is always a multiple of three.
        let excess = scale.rem_euclid(3);
        let (units, scale) = (units * ten_to(excess), scale - excess);
        if self.notation == Notation::Exponent && scale != 0 {
            return write!(f, "{units}e{scale}");
        }
        // Past `E` Go has no suffix, and writes none.
        let suffix = DECIMAL_SUFFIXES.get(((scale - NANO) / 3) as usize);
        write!(f, "{units}{}", suffix.unwrap_or(&""))
    }
}

/// With the largest suffix that leaves a whole number.
fn write_binary(f: &mut fmt::Formatter<'_>, whole: &BigInt) -> fmt::Result {
    let twos = whole.trailing_zeros().unwrap_or(0) as usize;
    let steps = (twos / 10).min(BINARY_SUFFIXES.len() - 1);
    write!(f, "{}{}", whole >> (10 * steps), BINARY_SUFFIXES[steps])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_is_stored_in_its_canonical_form() {
        for (written, stored) in [
            ("1000m", "1"),
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("0.5Ki", "512"),
            ("2048Mi", "2Gi"),
            ("12e2", "1200"),
            ("-0.0000000001", "-1n"),
            ("+1", "+1"),
            ("16Ei", "9223372036854775807"),
        ] {
            assert_eq!(Quantity::parse(written).unwrap().to_string(), stored);
        }
    }

    #[test]
    fn a_resource_is_rounded_up_to_a_thousandth() {
        let rounded = Quantity::parse("1001u").unwrap().rounded_up_to_milli();
        assert_eq!(rounded.to_string(), "2m");
    }
}
