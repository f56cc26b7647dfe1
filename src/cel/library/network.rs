//! `ip()`, `cidr()` and their methods.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/ip.go` and `cidr.go`.

use super::cost::{scan, scan_first, scan_first_twice, size_of};
use crate::cel::function::Shape::{self, Bool, Int, Named, Text};
use crate::cel::function::{Cost, Function, Run, Signature, function, method};
use crate::cel::go::netip::{self, Cidr, parse_ip};
use crate::cel::type_names;
use crate::cel::value::{Outcome, Value, Value as V};

pub(in crate::cel) const SINCE: u32 = 31;
const IP: Shape = Named(type_names::IP);
const CIDR: Shape = Named(type_names::CIDR);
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
        run!([V::Ip(address)] => netip::is_link_local(*address)),
    ),
    test(
        "isLinkLocalMulticast",
        run!([V::Ip(address)] => netip::is_link_local_multicast(*address)),
    ),
    test(
        "isGlobalUnicast",
        run!([V::Ip(address)] => netip::is_global_unicast(*address)),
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
    .cost(Cost::Library(contains_ip_cost)),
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
    .cost(Cost::Library(contains_cidr_cost))
}

fn prefix_bytes(arguments: &[Value<'_>]) -> u64 {
    if let [V::Cidr(cidr), ..] = arguments {
        cidr.length.div_ceil(8).into()
    } else {
        1
    }
}

/// Both addresses are read as far as the prefix goes, after the second is parsed if it is text.
fn contains_ip_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    let parsing = match arguments {
        [_, V::String(_)] => scan(size_of(arguments, 1)),
        _ => 0,
    };
    scan(2 * prefix_bytes(arguments)) + parsing
}

/// It also masks an address and compares the lengths.
fn contains_cidr_cost(arguments: &[Value<'_>], outcome: &Outcome<'_>) -> u64 {
    contains_ip_cost(arguments, outcome) + scan(prefix_bytes(arguments)) + 1
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{answer_at, assert_answers};

    #[test]
    fn an_address_has_one_spelling() {
        assert_answers(&[
            (
                "['010.0.0.1', '::ffff:1.2.3.4', 'fe80::1%eth0'].exists(text, isIP(text))",
                "false",
            ),
            (
                "['10.0.0.0/08', '10.0.0.0/33', '10.0.0.0'].exists(text, isCIDR(text))",
                "false",
            ),
            ("ip.isCanonical('2001:DB8::1')", "false"),
        ]);
    }

    #[test]
    fn a_range_holds_addresses_of_its_own_family() {
        assert_answers(&[
            ("string(cidr('10.1.2.3/12').masked())", "'10.0.0.0/12'"),
            (
                "['10.9.9.9', '::a00:1'].map(text, cidr('10.0.0.0/8').containsIP(text))",
                "[true, false]",
            ),
            ("ip('192.168.0.1').isGlobalUnicast()", "true"),
        ]);
    }

    #[test]
    fn older_servers_miss_a_subnet_that_starts_elsewhere() {
        let source = "cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')";
        assert_eq!(answer_at(32, source), "false");
        assert_eq!(answer_at(33, source), "true");
    }
}
