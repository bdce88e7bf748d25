//! The string formats of CRD schemas.

use std::net::{Ipv4Addr, Ipv6Addr};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rules::validate::names;

/// Whether the text has the format. Formats that the server does not know allow anything.
pub(super) fn matches(format: &str, text: &str) -> bool {
    let hex_groups = |separator: char, lengths: &[usize]| {
        text.split(separator)
            .map(str::len)
            .eq(lengths.iter().copied())
            && text
                .chars()
                .all(|c| c == separator || c.is_ascii_hexdigit())
    };
    match format {
        "date-time" | "datetime" => {
            text.parse::<jiff::Timestamp>().is_ok() && text.contains(['T', 't'])
        }
        "date" => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
        "duration" => {
            fleetlab_manifest::object::parse_duration(text).is_ok()
                || text.parse::<jiff::Span>().is_ok()
        }
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => names::cidr(text).is_empty(),
        "mac" => hex_groups(':', &[2; 6]) || hex_groups('-', &[2; 6]) || hex_groups('.', &[4; 3]),
        "uuid" | "uuid3" | "uuid4" | "uuid5" => {
            hex_groups('-', &[8, 4, 4, 4, 12]) || hex_groups('-', &[32])
        }
        "uri" => text.starts_with('/') || url::Url::parse(text).is_ok(),
        "email" => text
            .split_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty()),
        "hostname" => names::dns_subdomain(&text.to_lowercase()).is_empty(),
        "k8s-short-name" => names::dns_label(text).is_empty(),
        "k8s-long-name" => names::dns_subdomain(text).is_empty(),
        _ => true,
    }
}
