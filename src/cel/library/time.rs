//! Timestamps and durations.

use std::fmt;

use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, tz};

use super::Shape::{self, Duration, Int, Text};
use super::conversions::unreadable;
use super::{Function, Run, Signature, function, method};
use crate::cel::error::Error;
use crate::cel::value::{Outcome, Value, Value as V};

const SECOND: i64 = 1_000_000_000;
const FIRST_SECOND: i64 = -62_135_596_800;
const LAST_SECOND: i64 = 253_402_300_799;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "timestamp",
        &[
            (&[Shape::Timestamp], Shape::Timestamp),
            (&[Int], Shape::Timestamp),
            (&[Text], Shape::Timestamp),
        ],
        run! {
            [at @ V::Timestamp(_)] => at.clone(),
            [V::Int(seconds)] => Timestamp::at(i128::from(*seconds) * i128::from(SECOND), 0)?,
            [V::String(text)] => Timestamp::parse(text).ok_or_else(|| unreadable("google.protobuf.Timestamp"))??,
        },
    ),
    // `duration(int)` is declared and never works.
    function(
        "duration",
        &[
            (&[Duration], Duration),
            (&[Int], Duration),
            (&[Text], Duration),
        ],
        run! {
            [length @ V::Duration(_)] => length.clone(),
            [V::String(text)] => V::Duration(parse_duration(text).ok_or_else(|| unreadable("google.protobuf.Duration"))?),
        },
    ),
    calendar("getFullYear", |arguments| {
        field(arguments, |at| at.year().into())
    }),
    calendar("getMonth", |arguments| {
        field(arguments, |at| i64::from(at.month()) - 1)
    }),
    calendar("getDayOfYear", |arguments| {
        field(arguments, |at| i64::from(at.day_of_year()) - 1)
    }),
    calendar("getDayOfMonth", |arguments| {
        field(arguments, |at| i64::from(at.day()) - 1)
    }),
    calendar("getDate", |arguments| {
        field(arguments, |at| at.day().into())
    }),
    calendar("getDayOfWeek", |arguments| {
        field(arguments, |at| at.weekday().to_sunday_zero_offset().into())
    }),
    calendar("getHours", |arguments| {
        field(arguments, |at| at.hour().into())
    }),
    calendar("getMinutes", |arguments| {
        field(arguments, |at| at.minute().into())
    }),
    calendar("getSeconds", |arguments| {
        field(arguments, |at| at.second().into())
    }),
    calendar("getMilliseconds", |arguments| {
        field(arguments, |at| at.millisecond().into())
    }),
    method(
        "getHours",
        LENGTH,
        run!([V::Duration(length)] => length / (3600 * SECOND)),
    ),
    method(
        "getMinutes",
        LENGTH,
        run!([V::Duration(length)] => length / (60 * SECOND)),
    ),
    method(
        "getSeconds",
        LENGTH,
        run!([V::Duration(length)] => length / SECOND),
    ),
    method(
        "getMilliseconds",
        LENGTH,
        run!([V::Duration(length)] => length / 1_000_000),
    ),
];

const LENGTH: &[Signature] = &[(&[Duration], Int)];

const fn calendar(name: &'static str, run: Run) -> Function {
    method(
        name,
        &[(&[Shape::Timestamp], Int), (&[Shape::Timestamp, Text], Int)],
        run,
    )
}

/// An instant in the years 1 to 9999. It keeps the offset it was written with, which `string()` shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamp {
    seconds: i64,
    subsecond: i32,
    offset_seconds: i32,
}

impl Timestamp {
    fn at(nanoseconds: i128, offset_seconds: i32) -> Outcome<'static> {
        let seconds = i64::try_from(nanoseconds.div_euclid(SECOND.into())).ok();
        let seconds = seconds.filter(|seconds| (FIRST_SECOND..=LAST_SECOND).contains(seconds));
        let seconds = seconds.ok_or_else(|| Error::bad_argument("timestamp overflow"))?;
        Ok(V::Timestamp(Self {
            seconds,
            subsecond: nanoseconds.rem_euclid(SECOND.into()) as i32,
            offset_seconds,
        }))
    }

    pub(in crate::cel) fn nanoseconds(self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.subsecond)
    }

    pub(super) fn seconds(self) -> i64 {
        self.seconds
    }

    pub(super) fn is_zero(self) -> bool {
        self.seconds == FIRST_SECOND && self.subsecond == 0
    }

    pub(super) fn shifted(self, nanoseconds: i128) -> Outcome<'static> {
        Self::at(self.nanoseconds() + nanoseconds, self.offset_seconds)
    }

    /// RFC 3339 as Go reads it: an upper-case `T` and `Z`, no leap second, and an hour of one or two digits.
    fn parse(text: &str) -> Option<Outcome<'static>> {
        let (day, rest) = text.split_once('T')?;
        let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
        let [hour, minute, second] =
            numbers(clock, ':', [2, 2, 2]).or_else(|| numbers(clock, ':', [1, 2, 2]))?;
        let subsecond = digits(fraction).then(|| format!("{fraction:0<9}")[..9].parse().ok())??;
        let local = parse_date(day)?.to_datetime(
            jiff::civil::Time::new(hour as i8, minute as i8, second as i8, subsecond).ok()?,
        );
        let offset = match zone.split_at(1) {
            ("Z", "") => 0,
            ("Z", _) => return None,
            (sign, offset) => {
                let [hours, minutes] =
                    numbers(offset, ':', [2, 2]).filter(|[h, m]| *h <= 24 && *m <= 60)?;
                (i32::from(hours) * 3600 + i32::from(minutes) * 60)
                    * if sign == "-" { -1 } else { 1 }
            }
        };
        Some(Self::at(
            local.duration_since(EPOCH).as_nanos() - i128::from(offset) * i128::from(SECOND),
            offset,
        ))
    }

    fn civil(self, offset_seconds: i64) -> Result<DateTime, Error> {
        let since_epoch = SignedDuration::new(self.seconds + offset_seconds, self.subsecond);
        EPOCH
            .checked_add(since_epoch)
            .map_err(|_| Error::unsupported("a year beyond 9999 is not supported".to_owned()))
    }

    fn offset_in(self, zone: &str) -> Result<i64, Error> {
        let unknown = || Error::bad_argument(format!("unknown time zone {zone}"));
        if let Some((hours, minutes)) = zone.split_once(':') {
            let number = |text: &str| text.parse::<i32>().map(i64::from).map_err(|_| unknown());
            return Ok(number(hours)? * 3600
                + number(minutes)? * if zone.starts_with('-') { -60 } else { 60 });
        }
        if matches!(zone, "" | "UTC" | "Local") {
            return Ok(0);
        }
        // Go looks the name up as a file, so its case matters.
        let found = tz::db()
            .get(zone)
            .ok()
            .filter(|found| found.iana_name() == Some(zone))
            .ok_or_else(unknown)?;
        Ok(found
            .to_offset(jiff::Timestamp::from_second(self.seconds).unwrap_or(jiff::Timestamp::MAX))
            .seconds()
            .into())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}",
            self.civil(self.offset_seconds.into())
                .unwrap_or(DateTime::MAX)
        )?;
        let (sign, minutes) = (
            if self.offset_seconds < 0 { '-' } else { '+' },
            self.offset_seconds.abs() / 60,
        );
        if minutes == 0 {
            f.write_str("Z")
        } else {
            write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
    }
}

fn field<'a>(arguments: &[Value<'a>], read: fn(DateTime) -> i64) -> Outcome<'a> {
    let local = match arguments {
        [V::Timestamp(at)] => at.civil(0),
        [V::Timestamp(at), V::String(zone)] => at.civil(at.offset_in(zone)?),
        _ => Err(Error::no_such_overload()),
    };
    Ok(read(local?).into())
}

pub(super) fn digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Numbers of exactly these widths, between separators.
pub(super) fn numbers<const N: usize>(
    text: &str,
    separator: char,
    widths: [usize; N],
) -> Option<[i16; N]> {
    let mut parts = text.split(separator);
    let mut found = [0; N];
    for (number, width) in found.iter_mut().zip(widths) {
        *number = parts
            .next()
            .filter(|part| part.len() == width && digits(part))?
            .parse()
            .ok()?;
    }
    parts.next().is_none().then_some(found)
}

pub(super) fn parse_date(text: &str) -> Option<jiff::civil::Date> {
    let [year, month, day] = numbers(text, '-', [4, 2, 2])?;
    jiff::civil::Date::new(year, month as i8, day as i8).ok()
}

/// As Go's `Duration.Seconds` rounds it.
pub(super) fn in_seconds(nanoseconds: i64) -> f64 {
    (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / 1e9
}

/// Go's `ParseDuration`, in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_number = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_number(character))?);
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if !digits(&[whole, fraction].concat()) {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(18)];
        let part = fraction.parse::<u64>().unwrap_or(0) as f64
            * (unit as f64 / 10_f64.powi(fraction.len() as i32));
        let whole = if whole.is_empty() {
            0
        } else {
            whole.parse::<u64>().ok()?
        };
        total = total.checked_add(i128::from(whole) * i128::from(unit) + part as i128)?;
        rest = after;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total })
                .try_into()
                .ok();
        }
    }
}
