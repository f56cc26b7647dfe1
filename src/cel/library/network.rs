//! IP addresses and CIDR ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Shape::{Bool, Int, Named, Text};
use super::{
    Cost, Function, Run, Signature, function, method, scan, scan_first, scan_first_twice, size_of,
    time,
};
use crate::cel::display::go_quote;
use crate::cel::error::Error;
use crate::cel::value::{Value, Value as V};

pub(in crate::cel) const IP_TYPE: &str = "net.IP";
pub(in crate::cel) const CIDR_TYPE: &str = "net.CIDR";
pub(in crate::cel) const SINCE: u32 = 31;
const IP: super::Shape = Named(IP_TYPE);
const CIDR: super::Shape = Named(CIDR_TYPE);
const TEST_TEXT: &[Signature] = &[(&[Text], Bool)];

pub(super) const FUNCTIONS: &[Function] = &[
    parser(
        "ip",
        &[(&[Text], IP)],
        run!([V::String(text)] => V::Ip(parse_ip(text)?)),
    ),
    parser(
        "isIP",
        TEST_TEXT,
        run!([V::String(text)] => parse_ip(text).is_ok()),
    ),
    parser(
        "ip.isCanonical",
        TEST_TEXT,
        run!([V::String(text)] => parse_ip(text)?.to_string() == **text),
    )
    .cost(Cost::Library(scan_first_twice)),
    parser(
        "cidr",
        &[(&[Text], CIDR)],
        run!([V::String(text)] => V::Cidr(Cidr::parse(text)?)),
    ),
    parser(
        "isCIDR",
        TEST_TEXT,
        run!([V::String(text)] => Cidr::parse(text).is_ok()),
    ),
    function(
        "string",
        &[(&[IP], Text), (&[CIDR], Text)],
        run! {
            [V::Ip(address)] => address.to_string(),
            [V::Cidr(cidr)] => cidr.to_string(),
        },
    )
    .since(SINCE),
    method(
        "family",
        &[(&[IP], Int)],
        run!([V::Ip(address)] => V::Int(if address.is_ipv4() { 4 } else { 6 })),
    )
    .since(SINCE),
    test(
        "isUnspecified",
        run!([V::Ip(address)] => address.is_unspecified()),
    ),
    test(
        "isLoopback",
        run!([V::Ip(address)] => address.is_loopback()),
    ),
    test(
        "isLinkLocalUnicast",
        run!([V::Ip(address)] => is_link_local(*address)),
    ),
    test(
        "isLinkLocalMulticast",
        run! {
            [V::Ip(IpAddr::V4(address))] => address.octets()[..3] == [224, 0, 0],
            [V::Ip(IpAddr::V6(address))] => address.segments()[0] & 0xff0f == 0xff02,
        },
    ),
    test(
        "isGlobalUnicast",
        run! {
            [V::Ip(ip)] => !(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(*ip) || *ip == Ipv4Addr::BROADCAST),
        },
    ),
    method(
        "containsIP",
        &[(&[CIDR, Text], Bool), (&[CIDR, IP], Bool)],
        run! {
            [V::Cidr(cidr), V::Ip(address)] => cidr.contains(*address),
            [V::Cidr(cidr), V::String(text)] => cidr.contains(parse_ip(text)?),
        },
    )
    .since(SINCE)
    .cost(Cost::Library(|arguments, _| containment_cost(arguments))),
    contains_cidr(run! {
        [V::Cidr(cidr), V::Cidr(other)] => cidr.covers(*other),
        [V::Cidr(cidr), V::String(text)] => cidr.covers(Cidr::parse(text)?),
    })
    .since(33),
    contains_cidr(run! {
        [V::Cidr(cidr), V::Cidr(other)] => cidr.starts_with(*other),
        [V::Cidr(cidr), V::String(text)] => cidr.starts_with(Cidr::parse(text)?),
    })
    .since(SINCE)
    .before(33),
    method(
        "ip",
        &[(&[CIDR], IP)],
        run!([V::Cidr(cidr)] => V::Ip(cidr.address)),
    )
    .since(SINCE),
    method(
        "prefixLength",
        &[(&[CIDR], Int)],
        run!([V::Cidr(cidr)] => i64::from(cidr.length)),
    )
    .since(SINCE),
    method(
        "masked",
        &[(&[CIDR], CIDR)],
        run!([V::Cidr(cidr)] => V::Cidr(cidr.masked())),
    )
    .since(SINCE),
];

const fn parser(name: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    function(name, signatures, run)
        .since(SINCE)
        .cost(Cost::Library(scan_first))
}

const fn test(name: &'static str, run: Run) -> Function {
    method(name, &[(&[IP], Bool)], run).since(SINCE)
}

const fn contains_cidr(run: Run) -> Function {
    method(
        "containsCIDR",
        &[(&[CIDR, Text], Bool), (&[CIDR, CIDR], Bool)],
        run,
    )
    .cost(Cost::Library(|arguments, _| {
        containment_cost(arguments) + scan(prefix_bytes(arguments)) + 1
    }))
}

fn prefix_bytes(arguments: &[Value<'_>]) -> u64 {
    if let [V::Cidr(cidr), ..] = arguments {
        cidr.length.div_ceil(8).into()
    } else {
        1
    }
}

fn containment_cost(arguments: &[Value<'_>]) -> u64 {
    scan(2 * prefix_bytes(arguments))
        + if let [_, V::String(_)] = arguments {
            scan(size_of(arguments, 1))
        } else {
            0
        }
}

fn parse_ip(text: &str) -> Result<IpAddr, Error> {
    match text.parse() {
        Ok(IpAddr::V6(address)) if address.to_ipv4_mapped().is_some() => Err(Error::bad_argument(
            format!("IPv4-mapped IPv6 address {} is not allowed", go_quote(text)),
        )),
        Ok(address) => Ok(address),
        Err(_) => Err(Error::bad_argument(format!(
            "IP Address {} parse error during conversion from string",
            go_quote(text)
        ))),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cidr {
    address: IpAddr,
    length: u8,
}

impl Cidr {
    fn parse(text: &str) -> Result<Self, Error> {
        let parsed = text.rsplit_once('/').and_then(|(address, length)| {
            let address = parse_ip(address).ok()?;
            let is_plain = time::digits(length) && (length == "0" || !length.starts_with('0'));
            let length = length
                .parse()
                .ok()
                .filter(|length| is_plain && *length <= if address.is_ipv4() { 32 } else { 128 })?;
            Some(Self { address, length })
        });
        parsed.ok_or_else(|| {
            Error::bad_argument(format!(
                "network address parse error during conversion from string: {}",
                go_quote(text)
            ))
        })
    }

    fn masked(self) -> Self {
        let mask = !u128::MAX.checked_shr(self.length.into()).unwrap_or(0);
        let address = match self.address {
            IpAddr::V4(address) => {
                Ipv4Addr::from_bits(address.to_bits() & (mask >> 96) as u32).into()
            }
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }

    fn covers(self, other: Self) -> bool {
        self.length <= other.length && self.contains(other.address)
    }

    /// What older servers take for `covers`: they miss a subnet that starts at any other address.
    fn starts_with(self, other: Self) -> bool {
        self.length <= other.length && self.masked().address == other.address
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}
