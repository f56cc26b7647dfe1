//! IP addresses and CIDR ranges.
//!
//! Follows Go's `net/netip`, as `k8s.io/apiserver/pkg/cel/library/ip.go` and `cidr.go` restrict it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::fmt::go_quote;
use super::strconv::is_plain_number;
use crate::cel::error::Error;

/// The server refuses `::ffff:1.2.3.4`, which programs do not agree how to read.
pub(in crate::cel) fn parse_ip(text: &str) -> Result<IpAddr, Error> {
    let why = match text.parse() {
        Ok(IpAddr::V6(address)) if address.to_ipv4_mapped().is_some() => {
            format!("IPv4-mapped IPv6 address {} is not allowed", go_quote(text))
        }
        Ok(address) => return Ok(address),
        Err(_) => format!(
            "IP Address {} parse error during conversion from string",
            go_quote(text)
        ),
    };
    Err(Error::bad_argument(why))
}

pub(in crate::cel) fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

pub(in crate::cel) fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

/// In Go a private address is global too.
pub(in crate::cel) fn is_global_unicast(address: IpAddr) -> bool {
    !(address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || is_link_local(address)
        || address == Ipv4Addr::BROADCAST)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cidr {
    /// As written: its host bits may be set.
    pub(in crate::cel) address: IpAddr,
    pub(in crate::cel) length: u8,
}

impl Cidr {
    pub(in crate::cel) fn parse(text: &str) -> Result<Self, Error> {
        Self::read(text).ok_or_else(|| {
            Error::bad_argument(format!(
                "network address parse error during conversion from string: {}",
                go_quote(text)
            ))
        })
    }

    fn read(text: &str) -> Option<Self> {
        let (address, digits) = text.rsplit_once('/')?;
        let address = parse_ip(address).ok()?;
        let length = digits.parse().ok()?;
        let longest = if address.is_ipv4() { 32 } else { 128 };
        (is_plain_number(digits) && length <= longest).then_some(Self { address, length })
    }

    pub(in crate::cel) fn masked(self) -> Self {
        let mask = !u128::MAX.checked_shr(self.length.into()).unwrap_or(0);
        let address = match self.address {
            IpAddr::V4(address) => {
                Ipv4Addr::from_bits(address.to_bits() & (mask >> 96) as u32).into()
            }
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    pub(in crate::cel) fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }

    pub(in crate::cel) fn covers(self, other: Self) -> bool {
        self.length <= other.length && self.contains(other.address)
    }

    /// What older servers take for `covers`: they miss a subnet that starts at any other address.
    pub(in crate::cel) fn starts_with(self, other: Self) -> bool {
        self.length <= other.length && self.masked().address == other.address
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}
