//! The `format` of a string.

use std::net::{IpAddr, Ipv6Addr};

use k8s_openapi::jiff::civil::Date;

use crate::object::{is_dns_label, is_dns_subdomain};
use crate::template::Pattern;

/// A duration as Go reads it.
pub(super) const GO_DURATION: &str = r"^[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$";
/// One amount of a known unit is enough, anywhere in the text.
const LOOSE_DURATION: &str = r"(?i)\d\s*(nano|micro|milli|sec|min|hour|day|week|([nuµm]?s|[mhdw]|hr|wk)($|[^a-zµ]))";
const TIME: &str = r"(?i)^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[-+]\d\d:\d\d)$";

/// Whether the API server may take this text. Of `email` and `uri` only the outline is checked, and of `isbn` and
/// `creditcard` nothing.
pub(super) fn is_valid(format: &str, text: &str) -> bool {
    let uuid = |version, variant| {
        matches(
            &format!("(?i)^H{{8}}-?H{{4}}-?{version}H{{3}}-?{variant}H{{3}}-?H{{12}}$").replace('H', "[0-9a-f]"),
            text,
        )
    };
    match format.replace('-', "").as_str() {
        "date" => is_date(text),
        "datetime" => text.split_once(['T', 't']).is_some_and(|(day, time)| is_date(day) && matches(TIME, time)),
        "duration" => matches(GO_DURATION, text) || matches(LOOSE_DURATION, text),
        "byte" => text.len().is_multiple_of(4) && matches("^[A-Za-z0-9+/]+={0,2}$", text),
        "ipv4" => is_address(text) && text.contains('.'),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => text.split_once('/').is_some_and(|(address, length)| {
            is_address(address) && length.parse().is_ok_and(|it: u8| it <= if address.contains(':') { 128 } else { 32 })
        }),
        "uuid" => uuid("H", "H"),
        "uuid3" => uuid("3", "H"),
        "uuid4" => uuid("4", "[89ab]"),
        "uuid5" => uuid("5", "[89ab]"),
        "mac" => [12, 16, 40].contains(&text.chars().filter(char::is_ascii_hexdigit).count()),
        "bsonobjectid" => matches("^[[:xdigit:]]{24}$", text),
        "hexcolor" => matches("^#?([[:xdigit:]]{3}){1,2}$", text),
        "rgbcolor" => matches(r"^rgb\((\s*\d{1,3}\s*,){2}\s*\d{1,3}\s*\)$", text),
        "ssn" => matches(r"^\d{3}[- ]\d\d[- ]\d{4}$", text),
        "email" => text.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty()),
        "uri" => matches(r"^(\*$|/|[A-Za-z][-+.A-Za-z0-9]*:)", text),
        "hostname" => is_hostname(text),
        "k8sshortname" => is_dns_label(text),
        "k8slongname" => is_dns_subdomain(text),
        _ => true,
    }
}

pub(super) fn matches(pattern: &str, text: &str) -> bool {
    Pattern::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.split('-').map(str::len).eq([4, 2, 2]) && text.parse::<Date>().is_ok()
}

/// The server allows leading zeros in an IPv4 address.
fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok() || text.split('.').map(|part| part.parse::<u8>().is_ok()).eq([true; 4])
}

/// The server allows symbols. Without a dot, it allows a dash only as the second character.
fn is_hostname(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || "$+<=>^`|~".contains(c);
    let is_label = |label: &str| {
        label.starts_with(is_plain) && label.ends_with(is_plain) && label.chars().all(|c| is_plain(c) || c == '-')
    };
    let is_well_formed = match text.rsplit_once('.') {
        Some((labels, last)) => {
            labels.split('.').all(is_label) && last.len() > 1 && last.chars().all(char::is_alphabetic)
        }
        None => !text.is_empty() && text.chars().enumerate().all(|(at, c)| is_plain(c) || (at == 1 && c == '-')),
    };
    is_well_formed && text.len() <= 255 && text.split('.').all(|label| label.len() <= 63)
}
