//! Named formats, as in `format.dns1123Label().validate(name)`.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/format.go`.

use super::cost::{matching_cost, size_of};
use crate::cel::error::Error;
use crate::cel::function::Shape::{self, List, Named, Optional, Text};
use crate::cel::function::{Cost, Function, function, method};
use crate::cel::go::{strfmt, url};
use crate::cel::value::{Format, Outcome, Value, Value as V};
use crate::cel::{names, type_names};

const FORMAT: Shape = Named(type_names::FORMAT);

const SINCE: u32 = 32;

/// Declares each format once, for `format.named('uri')` and for `format.uri()`.
macro_rules! formats {
    ($($name:literal, $size:literal => $complaints:expr;)+) => {
        const FORMATS: &[Format] = &[
            $(Format { name: $name, pattern_size: $size, complaints: $complaints }),+
        ];

        pub(super) const FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), &[(&[], FORMAT)], |_| {
                named($name).ok_or_else(Error::no_such_overload)
            })
            .since(SINCE),)+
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
    "uuid", 70 => |text| unless(strfmt::is_uuid(text), "does not match the UUID format");
    "byte", 84 => |text| unless(strfmt::is_base64(text), "invalid base64");
    "date", 71 => |text| unless(strfmt::is_date(text), "invalid date");
    "datetime", 71 => |text| unless(strfmt::is_date_time(text), "invalid datetime");
}

const NAMED: Function = function(
    "format.named",
    &[(&[Text], Optional(&FORMAT))],
    run!([V::String(name)] => V::optional(named(name))),
)
.since(SINCE);

const VALIDATE: Function = method(
    "validate",
    &[(&[FORMAT, Text], Optional(&List(&Text)))],
    run!([V::Format(format), V::String(text)] => validate(format, text)),
)
.since(SINCE)
.cost(Cost::Library(validation_cost));

fn validate(format: &Format, text: &str) -> Value<'static> {
    let complaints = (format.complaints)(text);
    if complaints.is_empty() {
        return V::Optional(None);
    }
    V::optional(Some(complaints.into_iter().map(V::from).collect()))
}

fn validation_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    match arguments {
        [V::Format(format), _] => matching_cost(size_of(arguments, 1), format.pattern_size),
        _ => 1,
    }
}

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

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn a_format_gives_its_complaints_or_none() {
        assert_answers(&[
            (
                "format.dns1123Label().validate('a.b')",
                "optional.of(['must not contain dots'])",
            ),
            (
                "format.dns1123LabelPrefix().validate('pump-')",
                "optional.none()",
            ),
            (
                "format.qualifiedName().validate('/a')",
                "optional.of(['prefix part must be non-empty'])",
            ),
            ("format.named('absent')", "optional.none()"),
        ]);
    }
}
