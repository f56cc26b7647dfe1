//! URLs as Go's `net/url` reads them. The `url` crate follows browsers, which normalise and accept other things.

use std::collections::BTreeMap;

use super::Shape::{Bool, List, Map, Named, Text};
use super::{Cost, Function, Signature, function, method, scan_first};
use crate::cel::display::go_quote;
use crate::cel::error::Error;
use crate::cel::value::{Entries, Outcome, Value as V};

pub(in crate::cel) const TYPE: &str = "kubernetes.URL";
const PART: &[Signature] = &[(&[Named(TYPE)], Text)];

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "url",
        &[(&[Text], Named(TYPE))],
        run! {
            [V::String(text)] => V::Url(Url::parse(text).map_err(|why| {
                Error::bad_argument(format!("URL parse error during conversion from string: {why}"))
            })?.into()),
        },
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
        run!([V::Url(url)] => V::text(url.host_and_port().0)),
    ),
    method(
        "getPort",
        PART,
        run!([V::Url(url)] => V::text(url.host_and_port().1)),
    ),
    method(
        "getEscapedPath",
        PART,
        run!([V::Url(url)] => V::text(&url.escaped_path)),
    ),
    method(
        "getQuery",
        &[(&[Named(TYPE)], Map(&Text, &List(&Text)))],
        run!([V::Url(url)] => url.query_values()?),
    )
    .effort(|arguments| {
        if let [V::Url(url)] = arguments {
            32 * url.query.as_ref().map_or(0, String::len) as u64
        } else {
            0
        }
    }),
];

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Url {
    scheme: String,
    opaque: String,
    user: Option<Vec<u8>>,
    has_authority: bool,
    host: String,
    escaped_path: String,
    query: Option<String>,
    fragment: String,
}

/// An absolute URL or an absolute path, with no fragment split off.
pub(super) fn check_request_uri(text: &str) -> Result<(), String> {
    Url::read(text, true)
        .map(drop)
        .map_err(|why| format!("parse {}: {why}", go_quote(text)))
}

impl Url {
    fn parse(text: &str) -> Result<Self, String> {
        check_request_uri(text)?;
        let (before, fragment) = text.split_once('#').unwrap_or((text, ""));
        Ok(Self {
            fragment: escaped(fragment, b"?")?,
            ..Self::read(before, false)?
        })
    }

    fn read(text: &str, as_request: bool) -> Result<Self, String> {
        match text {
            _ if text.contains(|character: char| character.is_ascii_control()) => {
                return Err("net/url: invalid control character in URL".into());
            }
            "" if as_request => return Err("empty url".into()),
            "*" => {
                return Ok(Self {
                    escaped_path: "*".into(),
                    ..Self::default()
                });
            }
            _ if text.starts_with(':') => return Err("missing protocol scheme".into()),
            _ => {}
        }
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        };
        let (scheme, rest) = text
            .split_once(':')
            .filter(|(scheme, _)| is_scheme(scheme))
            .unwrap_or(("", text));
        let (mut path, query) = rest
            .split_once('?')
            .map_or((rest, None), |(path, query)| (path, Some(query.into())));
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            query,
            ..Self::default()
        };
        if !path.starts_with('/') {
            return if scheme.is_empty() {
                Err("invalid URI for request".into())
            } else {
                Ok(Self {
                    opaque: path.into(),
                    ..url
                })
            };
        }
        let may_have_authority = !scheme.is_empty() || !as_request && !path.starts_with("///");
        if let Some(rest) = path.strip_prefix("//").filter(|_| may_have_authority) {
            let (authority, after) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            url.read_authority(authority)?;
            path = after;
        }
        Ok(Self {
            escaped_path: escaped(path, b"")?,
            ..url
        })
    }

    fn read_authority(&mut self, authority: &str) -> Result<(), String> {
        let (user, host) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(user, host)| (Some(user), host));
        self.has_authority = true;
        self.host = read_host(host)?;
        if let Some(user) = user {
            if !user
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(&byte))
            {
                return Err("net/url: invalid userinfo".into());
            }
            self.user = Some(unescape(user)?);
        }
        Ok(())
    }

    fn host_and_port(&self) -> (&str, &str) {
        let split = self
            .host
            .rsplit_once(':')
            .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
        let (host, port) = split.unwrap_or((&self.host, ""));
        (
            host.strip_prefix('[')
                .and_then(|host| host.strip_suffix(']'))
                .unwrap_or(host),
            port,
        )
    }

    /// A pair that holds `;` or a bad escape is dropped.
    fn query_values(&self) -> Outcome<'static> {
        let decode = |text: &str| {
            unescape(&text.replace('+', " "))
                .ok()
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let mut grouped = BTreeMap::<String, Vec<V<'static>>>::new();
        for pair in self
            .query
            .as_deref()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty() && !pair.contains(';'))
        {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let Some((key, value)) = decode(key).zip(decode(value)) {
                grouped.entry(key).or_default().push(value.into());
            }
        }
        let mut entries = Entries::default();
        grouped.into_iter().try_for_each(|(key, values)| {
            entries.insert(&key.into(), values.into_iter().collect())
        })?;
        Ok(entries.into())
    }
}

fn read_host(host: &str) -> Result<String, String> {
    let bracketed = host
        .strip_prefix('[')
        .map(|rest| rest.rsplit_once(']').ok_or("missing ']' in host"))
        .transpose()?;
    let port = bracketed.map_or_else(
        || host.rfind(':').map_or("", |colon| &host[colon..]),
        |(_, port)| port,
    );
    if !port.is_empty()
        && !port
            .strip_prefix(':')
            .is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Err(format!("invalid port {} after host", go_quote(port)));
    }
    let address = bracketed.map(|(address, _)| {
        address
            .split_once("%25")
            .map_or(address, |(address, _zone)| address)
    });
    if address.is_some_and(|address| address.parse::<std::net::Ipv6Addr>().is_err()) {
        return Err("invalid host".into());
    }
    let allowed = |byte: &u8| {
        !byte.is_ascii()
            || byte.is_ascii_alphanumeric()
            || b"-_.~!$&'()*+,;=:[]<>\"%".contains(byte)
    };
    if let Some(byte) = host.bytes().find(|byte| !allowed(byte)) {
        return Err(format!(
            "invalid character {} in host name",
            go_quote(&char::from(byte).to_string())
        ));
    }
    let escapes_ascii = |(at, _)| {
        host.get(at..at + 3)
            .filter(|escape| *escape < "%8" && *escape != "%25")
    };
    match host.match_indices('%').find_map(escapes_ascii) {
        Some(escape) => Err(format!("invalid URL escape {}", go_quote(escape))),
        None => Ok(String::from_utf8_lossy(&unescape(host)?).into_owned()),
    }
}

fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    let mut at = bytes.len();
    for part in parts {
        let byte = part
            .get(..2)
            .filter(|hex| !hex.starts_with('+'))
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(byte.ok_or_else(|| {
            format!(
                "invalid URL escape {}",
                go_quote(&text[at..text.floor_char_boundary(at + 3)])
            )
        })?);
        bytes.extend(&part.as_bytes()[2..]);
        at += 1 + part.len();
    }
    Ok(bytes)
}

/// As written where that is a valid encoding, else encoded afresh.
fn escaped(text: &str, also_plain: &[u8]) -> Result<String, String> {
    let decoded = unescape(text)?;
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || b"-_.~$&+,/:;=@".contains(&byte)
            || also_plain.contains(&byte)
    };
    if text
        .bytes()
        .all(|byte| is_plain(byte) || b"!'()*[]%".contains(&byte))
    {
        return Ok(text.to_owned());
    }
    Ok(decoded
        .into_iter()
        .map(|byte| {
            if is_plain(byte) {
                char::from(byte).into()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect())
}
