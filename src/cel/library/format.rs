//! Named formats, as in `format.dns1123Label().validate(name)`.

use super::Shape::{List, Named, Optional, Text};
use super::{Cost, Function, function, method, regex, size_of, time, url};
use crate::cel::names;
use crate::cel::value::Value as V;

pub(in crate::cel) const TYPE: &str = "kubernetes.NamedFormat";
const SINCE: u32 = 32;

#[derive(Debug)]
pub(crate) struct Format {
    pub(in crate::cel) name: &'static str,
    /// What the server charges for, as if it were a regular expression of this length.
    pattern_size: u64,
    complaints: fn(&str) -> Vec<String>,
}

macro_rules! formats {
    ($($name:literal, $size:literal => $complaints:expr;)+) => {
        const FORMATS: &[Format] = &[$(Format { name: $name, pattern_size: $size, complaints: $complaints }),+];

        pub(super) const FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), &[(&[], Named(TYPE))], run!([] => named($name).unwrap_or(V::Null))).since(SINCE),)+
            NAMED,
            VALIDATE,
        ];
    };
}

formats! {
    "dns1123Label", 30 => names::dns_label;
    "dns1123Subdomain", 60 => names::dns_subdomain;
    "dns1035Label", 30 => names::dns_1035_label;
    "qualifiedName", 60 => names::qualified_name;
    "dns1123LabelPrefix", 30 => |text| names::dns_label(&completed(text));
    "dns1123SubdomainPrefix", 60 => |text| names::dns_subdomain(&completed(text));
    "dns1035LabelPrefix", 30 => |text| names::dns_1035_label(&completed(text));
    "labelValue", 40 => names::label_value;
    "uri", 1103 => |text| url::check_request_uri(text).err().into_iter().collect();
    "uuid", 70 => |text| unless(is_uuid(text), "does not match the UUID format");
    "byte", 84 => |text| unless(is_base64(text), "invalid base64");
    "date", 71 => |text| unless(time::parse_date(text).is_some(), "invalid date");
    "datetime", 71 => |text| unless(is_date_time(text).is_some(), "invalid datetime");
}

const NAMED: Function = function(
    "format.named",
    &[(&[Text], Optional(&Named(TYPE)))],
    run!([V::String(name)] => V::optional(named(name))),
)
.since(SINCE);

const VALIDATE: Function = method(
    "validate",
    &[(&[Named(TYPE), Text], Optional(&List(&Text)))],
    run! {
        [V::Format(format), V::String(text)] => {
            let complaints = (format.complaints)(text);
            V::optional((!complaints.is_empty()).then(|| complaints.into_iter().map(V::from).collect()))
        },
    },
)
.since(SINCE)
.cost(Cost::Library(|arguments, _| match arguments {
    [V::Format(format), _] => regex::matching_cost(size_of(arguments, 1), format.pattern_size),
    _ => 1,
}));

fn named(name: &str) -> Option<V<'static>> {
    FORMATS
        .iter()
        .find(|format| format.name == name)
        .map(V::Format)
}

fn unless(is_valid: bool, complaint: &str) -> Vec<String> {
    if is_valid {
        Vec::new()
    } else {
        vec![complaint.to_owned()]
    }
}

/// A prefix may end in a dash. The server replaces the last two bytes, not one.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|rest| !rest.is_empty()) {
        Some(rest) => {
            String::from_utf8_lossy(&rest.as_bytes()[..rest.len() - 1]).into_owned() + "a"
        }
        None => prefix.to_owned(),
    }
}

/// Each dash is optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, width| {
        let rest = rest
            .strip_prefix('-')
            .filter(|_| width != 8)
            .unwrap_or(rest);
        rest.split_at_checked(width)
            .filter(|(hex, _)| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map(|(_, rest)| rest)
    });
    rest == Some("")
}

fn is_base64(text: &str) -> bool {
    let digits = text
        .strip_suffix("==")
        .or(text.strip_suffix('='))
        .unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// Looser than RFC 3339, as the server's is: any character may start the fraction.
fn is_date_time(text: &str) -> Option<()> {
    let text = text.to_lowercase();
    let mut parts = text.split('t');
    time::parse_date(parts.next()?)?;
    let (clock, rest) = parts.next()?.split_at_checked(8)?;
    time::numbers(clock, ':', [2, 2, 2])
        .filter(|[hour, minute, second]| *hour <= 23 && *minute <= 59 && *second <= 59)?;
    let fraction = rest.strip_suffix('z').or_else(|| {
        let (fraction, offset) = rest.split_at_checked(rest.len().checked_sub(6)?)?;
        time::numbers(offset.strip_prefix(['+', '-'])?, ':', [2, 2]).map(|_| fraction)
    })?;
    (fraction.is_empty() || time::digits(&fraction[fraction.ceil_char_boundary(1)..])).then_some(())
}
