//! Semantic versions.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/semverlib.go`.

use semver::Version;

use super::cost::scan_first;
use crate::cel::error::Error;
use crate::cel::function::Shape::{self, Bool, Int, Named, Text};
use crate::cel::function::{Cost, Function, Run, Signature, function, method};
use crate::cel::go::strconv::is_digits;
use crate::cel::type_names;
use crate::cel::value::{Value, Value as V};

const SINCE: u32 = 34;
const SEMVER: Shape = Named(type_names::SEMVER);
const COMPARE: &[Signature] = &[(&[SEMVER, SEMVER], Bool)];
const PART: &[Signature] = &[(&[SEMVER], Int)];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "semver",
        &[(&[Text], SEMVER), (&[Text, Bool], SEMVER)],
        |arguments| match parse(arguments)? {
            Some(version) => Ok(V::Semver(version.into())),
            None => Err(Error::bad_argument("not a semantic version")),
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

/// `None` for text that is no version. A second argument asks to normalise it first.
fn parse(arguments: &[Value<'_>]) -> Result<Option<Version>, Error> {
    let version = match arguments {
        [V::String(text)] | [V::String(text), V::Bool(false)] => Version::parse(text).ok(),
        [V::String(text), V::Bool(true)] => {
            normalized(text).and_then(|text| Version::parse(&text).ok())
        }
        _ => return Err(Error::no_such_overload()),
    };
    Ok(version.filter(fits_go))
}

/// Go holds a numeric part of a pre-release in 64 bits.
fn fits_go(version: &Version) -> bool {
    let mut numbers = version.pre.split('.').filter(|part| is_digits(part));
    numbers.all(|number| number.parse::<u64>().is_ok())
}

/// Without a leading `v` or leading zeros, and with a minor and a patch number.
fn normalized(text: &str) -> Option<String> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let mut parts: Vec<_> = text.splitn(3, '.').map(without_leading_zeros).collect();
    // A short version may not have a pre-release or a build.
    if parts.len() < 3 && parts.last()?.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".to_owned());
    Some(parts.join("."))
}

/// The server puts a zero before whatever then starts with no digit, even if it took none away.
fn without_leading_zeros(part: &str) -> String {
    if part.len() <= 1 {
        return part.to_owned();
    }
    let rest = part.trim_start_matches('0');
    if rest.starts_with(|first: char| first.is_ascii_digit()) {
        rest.to_owned()
    } else {
        format!("0{rest}")
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn versions_go_by_precedence_and_are_normalised_on_request() {
        assert_answers(&[
            ("semver('1.0.0-2').isLessThan(semver('1.0.0-10'))", "true"),
            ("semver('1.0.0+a') == semver('1.0.0+b')", "true"),
            ("semver('v01.2', true)", "semver('1.2.0')"),
            (
                "[isSemver('v1.2.0'), isSemver('1.2-a', true)]",
                "[false, false]",
            ),
        ]);
    }
}
