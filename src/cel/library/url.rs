//! `url()`, `isURL()` and the parts of a URL.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/urls.go`.

use super::cost::scan_first;
use crate::cel::error::Error;
use crate::cel::function::Shape::{self, Bool, List, Map, Named, Text};
use crate::cel::function::{Cost, Function, Signature, function, method};
use crate::cel::go::url::{Url, check_request_uri};
use crate::cel::type_names;
use crate::cel::value::{Entries, Outcome, Value, Value as V};

const URL: Shape = Named(type_names::URL);

const PART: &[Signature] = &[(&[URL], Text)];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "url",
        &[(&[Text], URL)],
        run!([V::String(text)] => parse(text)?),
    )
    .cost(Cost::Library(scan_first)),
    function(
        "isURL",
        &[(&[Text], Bool)],
        run!([V::String(text)] => check_request_uri(text).is_ok()),
    ),
    method(
        "getScheme",
        PART,
        run!([V::Url(url)] => V::text(&url.scheme)),
    ),
    method("getHost", PART, run!([V::Url(url)] => V::text(&url.host))),
    method(
        "getHostname",
        PART,
        run!([V::Url(url)] => V::text(url.hostname())),
    ),
    method("getPort", PART, run!([V::Url(url)] => V::text(url.port()))),
    method(
        "getEscapedPath",
        PART,
        run!([V::Url(url)] => V::text(&url.escaped_path)),
    ),
    method(
        "getQuery",
        &[(&[URL], Map(&Text, &List(&Text)))],
        run!([V::Url(url)] => query(url)?),
    )
    .effort(query_effort),
];

fn parse(text: &str) -> Outcome<'static> {
    match Url::parse(text) {
        Ok(url) => Ok(V::Url(url.into())),
        Err(why) => Err(Error::bad_argument(format!(
            "URL parse error during conversion from string: {why}"
        ))),
    }
}

fn query(url: &Url) -> Outcome<'static> {
    let mut entries = Entries::default();
    for (key, values) in url.query_values() {
        entries.insert(&key.into(), values.into_iter().map(V::from).collect())?;
    }
    Ok(entries.into())
}

fn query_effort(arguments: &[Value<'_>]) -> u64 {
    match arguments {
        [V::Url(url)] => 32 * url.query.as_ref().map_or(0, String::len) as u64,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn a_url_is_taken_apart_and_not_normalised() {
        assert_answers(&[
            (
                "url('HTTPS://u@Plant.example:8443/a').getHost()",
                "'Plant.example:8443'",
            ),
            ("url('https://[::1]:80/').getHostname()", "'::1'"),
            (
                "url('https://a/b c/../%41').getEscapedPath()",
                "'/b%20c/../A'",
            ),
            (
                "url('/?a=1&a=x+y&b=%zz&c=1;d#e').getQuery()",
                "{'a': ['1', 'x y']}",
            ),
        ]);
    }

    #[test]
    fn only_an_absolute_url_or_path_is_one() {
        assert_answers(&[
            ("['/a', 'mailto:a', '*'].all(text, isURL(text))", "true"),
            (
                "['', 'a/b', 'http://a:b', 'http://%41', '/%4'].exists(text, isURL(text))",
                "false",
            ),
        ]);
    }
}
