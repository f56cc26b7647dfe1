//! URLs as Go reads them. The `url` crate follows browsers, which normalise and accept other
//! things.
//!
//! Follows `net/url/url.go` of Go. An error is Go's text, which `format.uri()` shows to policies.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use super::fmt::go_quote;
use super::strconv::parse_uint;

/// The fields that have no method are here because `==` compares them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Url {
    pub(in crate::cel) scheme: String,
    opaque: String,
    user: Option<Vec<u8>>,
    has_authority: bool,
    /// With its port.
    pub(in crate::cel) host: String,
    pub(in crate::cel) escaped_path: String,
    pub(in crate::cel) query: Option<String>,
    fragment: String,
}

/// Go's two ways to read a URL.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// `ParseRequestURI`, to which `//a` is a path.
    RequestUri,
    /// `Parse`, to which `//a` is a host.
    Reference,
}

/// An absolute URL or an absolute path, with no fragment split off.
pub(in crate::cel) fn check_request_uri(text: &str) -> Result<(), String> {
    match Url::read(text, Reading::RequestUri) {
        Ok(_) => Ok(()),
        Err(why) => Err(format!("parse {}: {why}", go_quote(text))),
    }
}

impl Url {
    /// The server reads the text twice: once to refuse a relative URL, once to find the fragment.
    pub(in crate::cel) fn parse(text: &str) -> Result<Self, String> {
        check_request_uri(text)?;
        let (before, fragment) = text.split_once('#').unwrap_or((text, ""));
        Ok(Self {
            fragment: escaped(fragment, b"?")?,
            ..Self::read(before, Reading::Reference)?
        })
    }

    fn read(text: &str, reading: Reading) -> Result<Self, String> {
        if text.contains(|character: char| character.is_ascii_control()) {
            return Err("net/url: invalid control character in URL".into());
        }
        if text.is_empty() && reading == Reading::RequestUri {
            return Err("empty url".into());
        }
        let mut url = Self::default();
        if text == "*" {
            url.escaped_path = "*".into();
            return Ok(url);
        }
        let (scheme, mut rest) = split_scheme(text)?;
        url.scheme = scheme.to_ascii_lowercase();
        if let Some((before, query)) = rest.split_once('?') {
            url.query = Some(query.into());
            rest = before;
        }
        if !rest.starts_with('/') {
            if scheme.is_empty() {
                return Err("invalid URI for request".into());
            }
            url.opaque = rest.into();
            return Ok(url);
        }
        let may_have_authority =
            !scheme.is_empty() || reading == Reading::Reference && !rest.starts_with("///");
        if may_have_authority && let Some(after) = rest.strip_prefix("//") {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            url.read_authority(authority)?;
            rest = path;
        }
        url.escaped_path = escaped(rest, b"")?;
        Ok(url)
    }

    fn read_authority(&mut self, authority: &str) -> Result<(), String> {
        self.has_authority = true;
        let Some((user, host)) = authority.rsplit_once('@') else {
            self.host = read_host(authority)?;
            return Ok(());
        };
        self.host = read_host(host)?;
        if !user
            .bytes()
            .all(|byte| is_alphanumeric_or(byte, b"-._:~!$&'()*+,;=%@"))
        {
            return Err("net/url: invalid userinfo".into());
        }
        self.user = Some(unescape(user)?);
        Ok(())
    }

    /// Without the port, or the brackets of an IPv6 address.
    pub(in crate::cel) fn hostname(&self) -> &str {
        let (host, _) = split_port(&self.host);
        let inside = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        inside.unwrap_or(host)
    }

    pub(in crate::cel) fn port(&self) -> &str {
        let (_, port) = split_port(&self.host);
        port
    }

    /// Go drops a pair that holds `;` or a bad escape, and says nothing.
    pub(in crate::cel) fn query_values(&self) -> BTreeMap<String, Vec<String>> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for pair in self.query.as_deref().unwrap_or_default().split('&') {
            if pair.is_empty() || pair.contains(';') {
                continue;
            }
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let (Ok(key), Ok(value)) = (unescape_query(key), unescape_query(value)) {
                grouped.entry(key).or_default().push(value);
            }
        }
        grouped
    }
}

fn is_alphanumeric_or(byte: u8, others: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || others.contains(&byte)
}

/// The scheme, which may be empty, and the rest.
fn split_scheme(text: &str) -> Result<(&str, &str), String> {
    match text.split_once(':') {
        Some(("", _)) => Err("missing protocol scheme".into()),
        Some((scheme, rest)) if is_scheme(scheme) => Ok((scheme, rest)),
        _ => Ok(("", text)),
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| is_alphanumeric_or(byte, b"+-."))
}

fn split_port(host: &str) -> (&str, &str) {
    match host.rsplit_once(':') {
        Some((name, port)) if is_port(port) => (name, port),
        _ => (host, ""),
    }
}

/// It may be empty, as in `http://a:/`.
fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn read_host(host: &str) -> Result<String, String> {
    if let Some(bracketed) = host.strip_prefix('[') {
        let (address, after) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
        check_port(after)?;
        check_ipv6(address)?;
    } else if let Some(colon) = host.rfind(':') {
        check_port(&host[colon..])?;
    }
    check_host_characters(host)?;
    Ok(String::from_utf8_lossy(&unescape(host)?).into_owned())
}

fn check_port(after_host: &str) -> Result<(), String> {
    if after_host.is_empty() || after_host.strip_prefix(':').is_some_and(is_port) {
        return Ok(());
    }
    Err(format!("invalid port {} after host", go_quote(after_host)))
}

fn check_ipv6(text: &str) -> Result<(), String> {
    let (address, _zone) = text.split_once("%25").unwrap_or((text, ""));
    match address.parse::<Ipv6Addr>() {
        Ok(_) => Ok(()),
        Err(_) => Err("invalid host".into()),
    }
}

/// In a host only what is not ASCII may be escaped, and the `%` before a zone.
fn check_host_characters(host: &str) -> Result<(), String> {
    for byte in host.bytes().filter(u8::is_ascii) {
        if !is_alphanumeric_or(byte, b"-_.~!$&'()*+,;=:[]<>\"%") {
            let shown = go_quote(&char::from(byte).to_string());
            return Err(format!("invalid character {shown} in host name"));
        }
    }
    for (at, _) in host.match_indices('%') {
        if let Some(escape) = host.get(at..at + 3)
            && escape < "%8"
            && escape != "%25"
        {
            return Err(bad_escape(escape));
        }
    }
    Ok(())
}

fn bad_escape(escape: &str) -> String {
    format!("invalid URL escape {}", go_quote(escape))
}

fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some(at) = rest.find('%') {
        let (plain, escape) = rest.split_at(at);
        let Some(byte) = escape.get(1..3).and_then(|hex| parse_uint(hex, 16)) else {
            return Err(bad_escape(&escape[..escape.floor_char_boundary(3)]));
        };
        bytes.extend(plain.bytes());
        bytes.push(byte as u8);
        rest = &escape[3..];
    }
    bytes.extend(rest.bytes());
    Ok(bytes)
}

fn unescape_query(text: &str) -> Result<String, String> {
    let bytes = unescape(&text.replace('+', " "))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// As written where that is a valid encoding, else encoded afresh.
fn escaped(text: &str, also_plain: &[u8]) -> Result<String, String> {
    let decoded = unescape(text)?;
    let plain = [b"-_.~$&+,/:;=@", also_plain].concat();
    // Go would escape these itself, but lets a writer leave them.
    let tolerated = b"!'()*[]%";
    if text
        .bytes()
        .all(|byte| is_alphanumeric_or(byte, &plain) || tolerated.contains(&byte))
    {
        return Ok(text.to_owned());
    }
    let mut encoded = String::new();
    for byte in decoded {
        if is_alphanumeric_or(byte, &plain) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    Ok(encoded)
}
