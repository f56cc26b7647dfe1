//! Instants and durations, and how they are read and written.
//!
//! Follows `time/format.go` of Go, and the bounds in `common/types/timestamp.go` of cel-go.

use std::fmt;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, tz};

use super::strconv::is_digits;
use crate::cel::error::Error;

// In nanoseconds.
pub(in crate::cel) const MILLISECOND: i64 = 1_000_000;
pub(in crate::cel) const SECOND: i64 = 1000 * MILLISECOND;
pub(in crate::cel) const MINUTE: i64 = 60 * SECOND;
pub(in crate::cel) const HOUR: i64 = 60 * MINUTE;

const FIRST_SECOND: i64 = -62_135_596_800;
const LAST_SECOND: i64 = 253_402_300_799;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// An instant in the years 1 to 9999. It keeps the offset it was written with, which `string()`
/// shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamp {
    seconds: i64,
    subsecond: i32,
    offset_seconds: i32,
}

impl Timestamp {
    fn new(nanoseconds: i128, offset_seconds: i32) -> Result<Self, Error> {
        let subsecond = nanoseconds.rem_euclid(SECOND.into()) as i32;
        match i64::try_from(nanoseconds.div_euclid(SECOND.into())) {
            Ok(seconds @ FIRST_SECOND..=LAST_SECOND) => Ok(Self {
                seconds,
                subsecond,
                offset_seconds,
            }),
            _ => Err(Error::bad_argument("timestamp overflow")),
        }
    }

    pub(in crate::cel) fn from_seconds(seconds: i64) -> Result<Self, Error> {
        Self::new(i128::from(seconds) * i128::from(SECOND), 0)
    }

    pub(in crate::cel) fn parse(text: &str) -> Result<Self, Error> {
        let Some((local, offset_seconds)) = parse_rfc_3339(text) else {
            return Err(Error::unreadable("google.protobuf.Timestamp"));
        };
        let offset = i128::from(offset_seconds) * i128::from(SECOND);
        Self::new(
            local.duration_since(EPOCH).as_nanos() - offset,
            offset_seconds,
        )
    }

    pub(in crate::cel) fn nanoseconds(self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.subsecond)
    }

    pub(in crate::cel) fn seconds(self) -> i64 {
        self.seconds
    }

    /// Go's zero time is the start of the year 1, not of 1970.
    pub(in crate::cel) fn is_zero(self) -> bool {
        self.seconds == FIRST_SECOND && self.subsecond == 0
    }

    pub(in crate::cel) fn shifted(self, nanoseconds: i128) -> Result<Self, Error> {
        Self::new(self.nanoseconds() + nanoseconds, self.offset_seconds)
    }

    /// What a calendar and a clock show at this offset from UTC.
    pub(in crate::cel) fn civil(self, offset_seconds: i64) -> Result<DateTime, Error> {
        let since_epoch = SignedDuration::new(self.seconds + offset_seconds, self.subsecond);
        EPOCH
            .checked_add(since_epoch)
            .map_err(|_| Error::unsupported("a year beyond 9999 is not supported"))
    }

    /// In seconds. `zone` is a name such as `Europe/Oslo`, or an offset such as `-08:00`.
    pub(in crate::cel) fn offset_in(self, zone: &str) -> Result<i64, Error> {
        let offset = match zone.split_once(':') {
            Some((hours, minutes)) => fixed_offset(hours, minutes),
            None => self.offset_in_named(zone),
        };
        offset.ok_or_else(|| Error::bad_argument(format!("unknown time zone {zone}")))
    }

    fn offset_in_named(self, name: &str) -> Option<i64> {
        // The server's own zone is taken to be UTC.
        if matches!(name, "" | "UTC" | "Local") {
            return Some(0);
        }
        let zone = tz::db().get(name).ok()?;
        // Go looks the name up as a file, so its case matters.
        if zone.iana_name() != Some(name) {
            return None;
        }
        // jiff's range ends about a day before ours.
        let instant = jiff::Timestamp::from_second(self.seconds).unwrap_or(jiff::Timestamp::MAX);
        Some(zone.to_offset(instant).seconds().into())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = self
            .civil(self.offset_seconds.into())
            .unwrap_or(DateTime::MAX);
        let minutes = self.offset_seconds.abs() / 60;
        if minutes == 0 {
            return write!(f, "{local}Z");
        }
        let sign = if self.offset_seconds < 0 { '-' } else { '+' };
        write!(f, "{local}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    }
}

/// cel-go reads any two integers here, with no bound on either.
fn fixed_offset(hours: &str, minutes: &str) -> Option<i64> {
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    let hours = i64::from(hours.parse::<i32>().ok()?);
    let minutes = i64::from(minutes.parse::<i32>().ok()?);
    Some(hours * 3600 + sign * minutes * 60)
}

/// The local time and its offset in seconds. Go wants an upper-case `T` and `Z`.
fn parse_rfc_3339(text: &str) -> Option<(DateTime, i32)> {
    let (day, rest) = text.split_once('T')?;
    let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let local = parse_date(day)?.to_datetime(parse_clock(clock)?);
    Some((local, parse_offset(zone)?))
}

pub(super) fn parse_date(text: &str) -> Option<Date> {
    let [year, month, day] = numbers(text, '-', [4, 2, 2])?;
    Date::new(year, month as i8, day as i8).ok()
}

/// Go takes an hour of one digit and a comma before the fraction, and no leap second.
fn parse_clock(text: &str) -> Option<Time> {
    let (clock, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    if !is_digits(fraction) {
        return None;
    }
    let [hour, minute, second] =
        numbers(clock, ':', [2, 2, 2]).or_else(|| numbers(clock, ':', [1, 2, 2]))?;
    let nanoseconds = format!("{fraction:0<9}")[..9].parse().ok()?;
    Time::new(hour as i8, minute as i8, second as i8, nanoseconds).ok()
}

/// Go allows 24 hours and 60 minutes.
fn parse_offset(text: &str) -> Option<i32> {
    if text == "Z" {
        return Some(0);
    }
    let [hours, minutes] = numbers(text.strip_prefix(['+', '-'])?, ':', [2, 2])?;
    if hours > 24 || minutes > 60 {
        return None;
    }
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Some(if text.starts_with('-') {
        -seconds
    } else {
        seconds
    })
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
        let part = parts.next()?;
        if part.len() != width || !is_digits(part) {
            return None;
        }
        *number = part.parse().ok()?;
    }
    parts.next().is_none().then_some(found)
}

/// As Go's `Duration.Seconds` rounds it.
pub(in crate::cel) fn in_seconds(nanoseconds: i64) -> f64 {
    (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / 1e9
}

/// Go's `ParseDuration`, in nanoseconds.
pub(in crate::cel) fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|next| !is_in_number(next))?);
        let (unit, after) = after.split_at(after.find(is_in_number).unwrap_or(after.len()));
        total = total.checked_add(times_unit(number, unit_length(unit)?)?)?;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    let signed = if text.starts_with('-') { -total } else { total };
    signed.try_into().ok()
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

fn unit_length(unit: &str) -> Option<i64> {
    match unit {
        "ns" => Some(1),
        // The micro sign, and the Greek letter.
        "us" | "\u{b5}s" | "\u{3bc}s" => Some(1000),
        "ms" => Some(MILLISECOND),
        "s" => Some(SECOND),
        "m" => Some(MINUTE),
        "h" => Some(HOUR),
        _ => None,
    }
}

/// The fraction goes through a float, as it does in Go.
fn times_unit(number: &str, unit: i64) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if !is_digits(&[whole, fraction].concat()) {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let last_digit = unit as f64 / 10_f64.powi(fraction.len() as i32);
    let part = zero_if_empty(fraction)? as f64 * last_digit;
    Some(i128::from(zero_if_empty(whole)?) * i128::from(unit) + part as i128)
}

fn zero_if_empty(digits: &str) -> Option<u64> {
    if digits.is_empty() {
        return Some(0);
    }
    digits.parse().ok()
}
