//! The `format`s of a CRD's strings. The server ignores any that is not here.
//!
//! Follows `default.go` in `k8s.io/kube-openapi/pkg/validation/strfmt`, and the functions of Go's
//! `net` and of govalidator that it calls.

use std::net::Ipv6Addr;

use super::go::{mail, strfmt, url};
use super::library::regex::is_match;

/// Whether some text has the format; `None` for a format that the server does not know.
pub(crate) fn check_of(format: &str) -> Option<fn(&str) -> bool> {
    Some(match format.replace('-', "").as_str() {
        "bsonobjectid" => |text| is_hex(text, &[24]),
        "byte" => strfmt::is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => strfmt::is_date,
        "datetime" => strfmt::is_date_time,
        "duration" => |text| strfmt::parse_duration(text).is_some(),
        "email" => mail::is_address,
        "hexcolor" => |text| is_hex(text.strip_prefix('#').unwrap_or(text), &[3, 6]),
        "hostname" => is_hostname,
        "ipv4" => |text| text.contains('.') && address_bits(text).is_some(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn_10(text) || is_isbn_13(text),
        "isbn10" => is_isbn_10,
        "isbn13" => is_isbn_13,
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_color,
        "ssn" => |text| fits(r"^\d{3}[- ]\d{2}[- ]\d{4}$", text),
        "uri" => |text| url::check_request_uri(text).is_ok(),
        "uuid" => strfmt::is_uuid,
        "uuid3" => |text| is_uuid_of(text, b'3', b"0123456789abcdef"),
        "uuid4" => |text| is_uuid_of(text, b'4', b"89ab"),
        "uuid5" => |text| is_uuid_of(text, b'5', b"89ab"),
        _ => return None,
    })
}

fn fits(pattern: &str, text: &str) -> bool {
    is_match(pattern, text) == Ok(true)
}

fn is_hex(text: &str, lengths: &[usize]) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_uuid_of(text: &str, version: u8, variants: &[u8]) -> bool {
    let digits = text.replace('-', "").to_ascii_lowercase().into_bytes();
    strfmt::is_uuid(text) && digits[12] == version && variants.contains(&digits[16])
}

/// A name with no dot may have a dash only as its second character.
fn is_hostname(text: &str) -> bool {
    let labels: Vec<_> = text.split('.').collect();
    if text.len() > 255 || labels.iter().any(|label| label.len() > 63) {
        return false;
    }
    match labels.as_slice() {
        [only] => fits(r"^[0-9\pS\pL]-?[0-9\pS\pL]*$", only),
        [first @ .., last] => {
            let label = r"^[0-9\pS\pL]([-0-9\pS\pL]*[0-9\pS\pL])?$";
            first.iter().all(|one| fits(label, one)) && fits(r"^\pL\pL+$", last)
        }
        [] => false,
    }
}

fn decimal(text: &str) -> Option<u32> {
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_digits)
}

/// 32 or 128. Kubernetes keeps Go's old parser, which takes leading zeros.
fn address_bits(text: &str) -> Option<u32> {
    let Some((head, tail)) = text.rsplit_once(':') else {
        return is_dotted_quad(text).then_some(32);
    };
    let tail = if is_dotted_quad(tail) { "0:0" } else { tail };
    let groups = head.split(':').chain([tail]).map(without_leading_zeros);
    let plain = groups.collect::<Vec<_>>().join(":");
    plain.parse::<Ipv6Addr>().ok().map(|_| 128)
}

fn without_leading_zeros(group: &str) -> &str {
    let surplus = group.len().saturating_sub(4);
    group.strip_prefix(&"0".repeat(surplus)).unwrap_or(group)
}

fn is_dotted_quad(text: &str) -> bool {
    let mut parts = text.split('.');
    parts.clone().count() == 4 && parts.all(|part| decimal(part).is_some_and(|byte| byte <= 255))
}

fn is_cidr(text: &str) -> bool {
    let Some((address, length)) = text.split_once('/') else {
        return false;
    };
    matches!((decimal(length), address_bits(address)), (Some(length), Some(bits)) if length <= bits)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)]
        .iter()
        .any(|(separator, width)| {
            let mut groups = text.split(*separator);
            [12, 16, 40].contains(&(groups.clone().count() * width))
                && groups.all(|group| is_hex(group, &[*width]))
        })
}

fn is_rgb_color(text: &str) -> bool {
    let inside = text
        .strip_prefix("rgb(")
        .and_then(|rest| rest.strip_suffix(')'));
    let parts: Vec<_> = inside
        .unwrap_or_default()
        .split(',')
        .map(str::trim_ascii)
        .collect();
    let is_byte = |part: &&str| {
        part.parse::<u8>()
            .is_ok_and(|byte| byte.to_string() == *part)
    };
    parts.len() == 3 && parts.iter().all(is_byte)
}

/// `None` if anything but digits stands between the spaces and dashes. A last `X` is ten.
fn isbn_digits(text: &str) -> Option<Vec<u32>> {
    let plain = text.replace(|c: char| c == '-' || c.is_ascii_whitespace(), "");
    let (head, ten) = match plain.strip_suffix('X') {
        Some(head) => (head, Some(Some(10))),
        None => (plain.as_str(), None),
    };
    head.chars().map(|c| c.to_digit(10)).chain(ten).collect()
}

fn weighted(digits: &[u32], weights: impl Iterator<Item = u32>) -> u32 {
    digits
        .iter()
        .zip(weights)
        .map(|(digit, weight)| digit * weight)
        .sum()
}

fn is_isbn_10(text: &str) -> bool {
    let digits = isbn_digits(text).unwrap_or_default();
    digits.len() == 10 && weighted(&digits, 1..).is_multiple_of(11)
}

fn is_isbn_13(text: &str) -> bool {
    let digits = isbn_digits(text).unwrap_or_default();
    let weights = [1, 3].into_iter().cycle();
    digits.len() == 13 && digits[12] < 10 && weighted(&digits, weights).is_multiple_of(10)
}

/// For each issuer, the lengths of its numbers and the first and last of their prefixes.
const ISSUERS: [(&[usize], u32, u32); 12] = [
    (&[13, 16], 4000, 4999),
    (&[16], 5100, 5599),
    (&[16], 6011, 6011),
    (&[16], 6500, 6599),
    (&[15], 3400, 3499),
    (&[15], 3700, 3799),
    (&[14], 3000, 3059),
    (&[14], 3600, 3699),
    (&[14], 3800, 3899),
    (&[15], 2131, 2131),
    (&[15], 1800, 1800),
    (&[16], 3500, 3599),
];

fn is_credit_card(text: &str) -> bool {
    let digits: Vec<_> = text.chars().filter_map(|c| c.to_digit(10)).collect();
    let prefix = weighted(&digits, [1000, 100, 10, 1].into_iter());
    let is_issued = ISSUERS.iter().any(|(lengths, first, last)| {
        lengths.contains(&digits.len()) && (*first..=*last).contains(&prefix)
    });
    let doubled = digits.iter().rev().zip([1, 2].into_iter().cycle());
    let luhn = doubled.map(|(digit, factor)| digit * factor / 10 + digit * factor % 10);
    is_issued && luhn.sum::<u32>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_takes_what_the_server_takes() {
        for (format, good, bad) in [
            ("cidr", "010.0.0.0/08", "10.0.0.0/33"),
            ("creditcard", "4111 1111 1111 1111", "4111 1111 1111 1112"),
            ("duration", "about 3 weeks", "three weeks"),
            ("email", "Plant <ops@example.com>", "ops@"),
            ("hostname", "plc-1.example.com", "plc-1"),
            ("ipv4", "::ffff:1.2.3.4", "1.2.3"),
            ("isbn", "0-8044-2957-X", "0-8044-2957-1"),
            ("mac", "0000.5e00.5301", "00:00-5e:00:53:01"),
            ("rgbcolor", "rgb( 0,10, 255)", "rgb(0,01,2)"),
            (
                "uuid4",
                "0123abcd-0123-4bcd-8123-0123456789ab",
                "0123abcd-0123-4bcd-0123-0123456789ab",
            ),
        ] {
            let check = check_of(format).unwrap();
            assert!(check(good) && !check(bad), "{format}");
        }
        for ignored in ["int32", "k8s-short-name", "k8s-long-name"] {
            assert!(check_of(ignored).is_none(), "{ignored}");
        }
    }
}
