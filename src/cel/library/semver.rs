//! Semantic versions.

use semver::Version;

use super::Shape::{Bool, Int, Named, Text};
use super::{Cost, Function, Run, Signature, function, method, scan_first, time};
use crate::cel::error::Error;
use crate::cel::value::{Value, Value as V};

pub(in crate::cel) const TYPE: &str = "kubernetes.Semver";
const SINCE: u32 = 34;
const SEMVER: super::Shape = Named(TYPE);
const COMPARE: &[Signature] = &[(&[SEMVER, SEMVER], Bool)];
const PART: &[Signature] = &[(&[SEMVER], Int)];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "semver",
        &[(&[Text], SEMVER), (&[Text, Bool], SEMVER)],
        |arguments| {
            Ok(V::Semver(
                parse(arguments)?
                    .ok_or_else(|| Error::bad_argument("not a semantic version"))?
                    .into(),
            ))
        },
    )
    .since(SINCE)
    .cost(Cost::Library(scan_first)),
    function(
        "isSemver",
        &[(&[Text], Bool), (&[Text, Bool], Bool)],
        |arguments| Ok(parse(arguments)?.is_some().into()),
    )
    .since(SINCE)
    .cost(Cost::Library(scan_first)),
    of_version(
        "isGreaterThan",
        COMPARE,
        run!([V::Semver(a), V::Semver(b)] => a.cmp_precedence(b).is_gt()),
    ),
    of_version(
        "isLessThan",
        COMPARE,
        run!([V::Semver(a), V::Semver(b)] => a.cmp_precedence(b).is_lt()),
    ),
    of_version(
        "compareTo",
        &[(&[SEMVER, SEMVER], Int)],
        run!([V::Semver(a), V::Semver(b)] => a.cmp_precedence(b) as i64),
    ),
    of_version(
        "major",
        PART,
        run!([V::Semver(version)] => version.major as i64),
    ),
    of_version(
        "minor",
        PART,
        run!([V::Semver(version)] => version.minor as i64),
    ),
    of_version(
        "patch",
        PART,
        run!([V::Semver(version)] => version.patch as i64),
    ),
];

const fn of_version(name: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    method(name, signatures, run).since(SINCE)
}

fn parse(arguments: &[Value<'_>]) -> Result<Option<Version>, Error> {
    let version = match arguments {
        [V::String(text)] | [V::String(text), V::Bool(false)] => Version::parse(text).ok(),
        [V::String(text), V::Bool(true)] => {
            normalized(text).and_then(|text| Version::parse(&text).ok())
        }
        _ => return Err(Error::no_such_overload()),
    };
    // Go holds a numeric part of a pre-release in 64 bits.
    Ok(version.filter(|version| {
        version
            .pre
            .split('.')
            .all(|part| !time::digits(part) || part.parse::<u64>().is_ok())
    }))
}

/// Without a leading `v` or leading zeros, and with a minor and a patch number.
fn normalized(text: &str) -> Option<String> {
    let trimmed = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.to_owned(),
        rest if rest.starts_with(|first: char| first.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> = text
        .strip_prefix('v')
        .unwrap_or(text)
        .splitn(3, '.')
        .map(trimmed)
        .collect();
    if parts.len() < 3 && parts.last()?.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".to_owned());
    Some(parts.join("."))
}
