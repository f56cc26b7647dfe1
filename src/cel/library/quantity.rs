//! Quantities such as `500m` and `8Gi`, as `k8s.io/apimachinery/pkg/api/resource` holds them.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use super::Shape::{Bool, Double, Int, Named, Text};
use super::{Cost, Function, Signature, function, method, scan_first};
use crate::cel::error::Error;
use crate::cel::value::{Outcome, Value, Value as V};

pub(in crate::cel) const TYPE: &str = "kubernetes.Quantity";
const QUANTITY: super::Shape = Named(TYPE);
const COMPARE: &[Signature] = &[(&[QUANTITY, QUANTITY], Bool)];
const COMBINE: &[Signature] = &[
    (&[QUANTITY, QUANTITY], QUANTITY),
    (&[QUANTITY, Int], QUANTITY),
];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "quantity",
        &[(&[Text], QUANTITY)],
        run!([V::String(text)] => V::Quantity(Quantity::parse(text)?.into())),
    )
    .cost(Cost::Library(scan_first)),
    function(
        "isQuantity",
        &[(&[Text], Bool)],
        run! {
            [V::String(text)] => match Quantity::parse(text) {
                Err(unknown @ Error::Unknown(_)) => return Err(unknown),
                parsed => parsed.is_ok(),
            },
        },
    )
    .cost(Cost::Library(scan_first)),
    function(
        "sign",
        &[(&[QUANTITY], Int)],
        run!([V::Quantity(a)] => a.units.cmp(&BigInt::ZERO) as i64),
    ),
    method(
        "isGreaterThan",
        COMPARE,
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b).is_gt()),
    ),
    method(
        "isLessThan",
        COMPARE,
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b).is_lt()),
    ),
    method(
        "compareTo",
        &[(&[QUANTITY, QUANTITY], Int)],
        run!([V::Quantity(a), V::Quantity(b)] => a.compare(b) as i64),
    ),
    method(
        "isInteger",
        &[(&[QUANTITY], Bool)],
        run!([V::Quantity(a)] => a.as_integer().is_some()),
    ),
    method(
        "asInteger",
        &[(&[QUANTITY], Int)],
        run! {
            [V::Quantity(a)] => a.as_integer().ok_or_else(|| Error::bad_argument("cannot convert value to integer"))?,
        },
    ),
    method(
        "asApproximateFloat",
        &[(&[QUANTITY], Double)],
        run!([V::Quantity(a)] => V::Double(a.as_float())),
    ),
    method("add", COMBINE, run!([V::Quantity(a), b] => a.plus(b, 1)?)),
    method("sub", COMBINE, run!([V::Quantity(a), b] => a.plus(b, -1)?)),
];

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
    is_computed: bool,
    /// Go keeps the text when it takes it to be canonical already.
    written: Option<String>,
}

fn ten_to(power: i32) -> BigInt {
    BigInt::from(10).pow(power.unsigned_abs())
}

impl Quantity {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let malformed = || {
            Error::bad_argument(
                "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
            )
        };
        let digits_of = |text: &str| {
            text.find(|character: char| !character.is_ascii_digit())
                .unwrap_or(text.len())
        };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = unsigned.split_at(digits_of(unsigned));
        let (fraction, suffix) = rest
            .strip_prefix('.')
            .map_or(("", rest), |rest| rest.split_at(digits_of(rest)));
        let (notation, exponent) = read_suffix(suffix)
            .filter(|_| !text.is_empty())
            .ok_or_else(malformed)?;
        if text.len() > MAX_DIGITS || exponent.unsigned_abs() as usize > MAX_DIGITS {
            return Err(Error::unsupported(format!(
                "a quantity of more than {MAX_DIGITS} digits is not supported"
            )));
        }
        let significant = Some(whole.trim_start_matches('0'))
            .filter(|whole| !whole.is_empty())
            .unwrap_or("0");
        let digits = [significant, fraction].concat();
        let mut units: BigInt = digits.parse().map_err(|_| malformed())?;
        let mut scale = -(fraction.len() as i32);
        let (is_compact, is_canonical);
        if notation == Notation::Binary {
            is_compact = fraction.is_empty() && digits.len() as i32 + exponent * 3 / 10 < 15;
            is_canonical = &units % 8 != BigInt::ZERO;
            units <<= exponent;
        } else {
            scale += exponent;
            is_compact = digits.len() <= 18 && scale >= NANO;
            is_canonical = scale % 3 == 0 && !digits.ends_with("000") && !digits.starts_with('0');
        }
        if !is_compact && whole.is_empty() && fraction.is_empty() {
            return Err(malformed());
        }
        let written = (is_compact && is_canonical).then(|| text.to_owned());
        let mut quantity = Self {
            units,
            scale,
            notation,
            is_compact,
            is_computed: false,
            written,
        };
        if !is_compact {
            quantity.settle();
        }
        quantity.units *= if text.starts_with('-') { -1 } else { 1 };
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

    fn integer(value: i64) -> Self {
        Self {
            units: value.into(),
            scale: 0,
            notation: Notation::Exponent,
            is_compact: true,
            is_computed: false,
            written: None,
        }
    }

    pub(in crate::cel) fn is_computed(&self) -> bool {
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

    fn as_integer(&self) -> Option<i64> {
        (self.is_compact && self.scale >= 0)
            .then(|| i64::try_from(&self.units * ten_to(self.scale)).ok())?
    }

    fn as_float(&self) -> f64 {
        // Go's `math.Pow10` multiplies or divides two table entries.
        let power = |exponent: i32| format!("1e{exponent}").parse().unwrap_or(f64::NAN);
        let (coarse, fine) = (self.scale / 32 * 32, (self.scale % 32).abs());
        let factor = if self.scale >= 0 {
            power(coarse) * power(fine)
        } else {
            power(coarse) / power(fine)
        };
        self.units.to_string().parse().unwrap_or(f64::NAN) * factor
    }

    fn plus(&self, other: &Value<'_>, sign: i8) -> Outcome<'static> {
        let other = match other {
            V::Quantity(other) => Self::clone(other),
            V::Int(other) => Self::integer(*other),
            _ => return Err(Error::no_such_overload()),
        };
        let both_compact = self.is_compact && other.is_compact;
        let (own, others, scale) = match self.aligned(&other) {
            _ if both_compact && other.units == BigInt::ZERO => {
                (self.units.clone(), BigInt::ZERO, self.scale)
            }
            _ if both_compact && self.units == BigInt::ZERO => {
                (BigInt::ZERO, other.units, other.scale)
            }
            aligned => aligned,
        };
        let units = &own + &others * sign;
        let is_compact = both_compact
            && [&own, &others, &units]
                .iter()
                .all(|units| i64::try_from(*units).is_ok());
        Ok(V::Quantity(
            Self {
                units,
                scale,
                notation: self.notation,
                is_compact,
                is_computed: true,
                written: None,
            }
            .into(),
        ))
    }
}

/// The notation, and the power of ten or of two.
fn read_suffix(suffix: &str) -> Option<(Notation, i32)> {
    let index_in = |suffixes: &[&str]| {
        suffixes
            .iter()
            .position(|known| *known == suffix)
            .map(|index| index as i32)
    };
    index_in(&DECIMAL_SUFFIXES)
        .map(|index| (Notation::Decimal, NANO + 3 * index))
        .or_else(|| Some((Notation::Binary, 10 * index_in(&BINARY_SUFFIXES)?)))
        .or_else(|| {
            Some((
                Notation::Exponent,
                suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()? as i32,
            ))
        })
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
        let whole =
            (self.notation == Notation::Binary && scale >= 0).then(|| &units * ten_to(scale));
        if let Some(whole) = whole.filter(|whole| whole.bits() > 10) {
            let steps =
                (whole.trailing_zeros().unwrap_or(0) as usize / 10).min(BINARY_SUFFIXES.len() - 1);
            return write!(f, "{}{}", whole >> (10 * steps), BINARY_SUFFIXES[steps]);
        }
        let (units, scale) = (
            units * ten_to(scale.rem_euclid(3)),
            scale - scale.rem_euclid(3),
        );
        match self.notation {
            Notation::Exponent if scale != 0 => write!(f, "{units}e{scale}"),
            _ => write!(
                f,
                "{units}{}",
                DECIMAL_SUFFIXES
                    .get(((scale - NANO) / 3) as usize)
                    .unwrap_or(&"")
            ),
        }
    }
}
