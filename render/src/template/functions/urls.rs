//! URLs as Go's `net/url` has them. It takes relative ones, and normalises almost nothing.

use super::dicts::map_of;
use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("urlParse", &[Str], |m, a| match parse(a[0].bytes()) {
        Ok(parts) => Ok(Value::Map(Map::from_entries(
            m.heap,
            parts.map(|(name, text)| (name.as_bytes(), Value::copied(m.heap, text))),
        ))),
        Err(fault) => fail!(
            "unable to parse url: parse {:?}: {}",
            a[0].text(),
            fault.0.message
        ),
    }),
    function("urlJoin", &[Dict], join),
];

/// What each part may hold unescaped, besides letters, digits and `-._~`.
const IN_USER: &[u8] = b"$&+,;=";
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

fn is_plain(byte: u8, allowed: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || allowed.contains(&byte)
}

pub(super) fn escape(text: &[u8], allowed: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for &byte in text {
        if is_plain(byte, allowed) {
            out.push(byte)
        } else {
            out.push_str(format!("%{byte:02X}"))
        }
    }
    out
}

fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    let mut pieces = text.split(|&byte| byte == b'%');
    let mut out = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(2));
        match hex::decode(digits) {
            Ok(byte) if byte.len() == 1 => out.extend(byte.iter().chain(rest)),
            _ => fail!("invalid URL escape \"%{}\"", digits.as_bstr()),
        }
    }
    Ok(out)
}

fn cut<'t>(text: &'t [u8], at: &str) -> (&'t [u8], &'t [u8]) {
    text.split_once_str(at).unwrap_or((text, b""))
}

/// A user and password, escaped the one way that Go writes them.
fn user_info(text: &[u8]) -> Result<Vec<u8>> {
    if !text.iter().all(|&byte| is_plain(byte, b":!$&'()*+,;=%@")) {
        fail!("net/url: invalid userinfo");
    }
    let parts = text
        .splitn_str(2, ":")
        .map(|part| Ok(escape(&unescape(part)?, IN_USER)));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(&b':'))
}

/// The host without its port and brackets.
fn host_name(host: &[u8]) -> Result<&[u8]> {
    let (name, port) = match host.strip_prefix(b"[") {
        Some(rest) => rest.rsplit_once_str("]").ok_or("missing ']' in host")?,
        None => host.split_at(host.rfind_byte(b':').unwrap_or(host.len())),
    };
    if !matches!(port, [] | [b':', ..]) || !port.iter().skip(1).all(u8::is_ascii_digit) {
        fail!("invalid port {:?} after host", port.as_bstr());
    }
    match name
        .iter()
        .find(|&&byte| byte.is_ascii() && byte != b'%' && !is_plain(byte, IN_HOST))
    {
        Some(&byte) => fail!("invalid character \"{}\" in host name", char::from(byte)),
        None => Ok(name),
    }
}

/// Whether Go can parse the text, and finds a scheme in it if it must be `absolute`.
pub(crate) fn is_url(text: &str, absolute: bool) -> bool {
    parse(text.as_bytes()).is_ok_and(|[(_, scheme), ..]| !(absolute && scheme.is_empty()))
}

/// The parts by name, the scheme first.
fn parse(text: &[u8]) -> Result<[(&'static str, Vec<u8>); 8]> {
    let (text, fragment) = cut(text, "#");
    if text.iter().any(u8::is_ascii_control) {
        fail!("net/url: invalid control character in URL");
    }
    let (scheme, rest) = match text.split_once_str(":") {
        Some(([], _)) => fail!("missing protocol scheme"),
        Some((scheme, rest))
            if scheme[0].is_ascii_alphabetic()
                && scheme
                    .iter()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)) =>
        {
            (scheme, rest)
        }
        _ => (&[][..], text),
    };
    let (mut path, query) = cut(rest, "?");
    let [mut opaque, mut user, mut host] = [&[][..]; 3];
    if !path.starts_with(b"/") && !scheme.is_empty() {
        opaque = std::mem::take(&mut path);
    } else if cut(path, "/").0.contains(&b':') {
        fail!("first path segment in URL cannot contain colon");
    } else if let Some(rest) = path
        .strip_prefix(b"//")
        .filter(|rest| !scheme.is_empty() || !rest.starts_with(b"/"))
    {
        (host, path) = rest.split_at(rest.find_byte(b'/').unwrap_or(rest.len()));
        (user, host) = host.rsplit_once_str("@").unwrap_or((b"", host));
    }
    Ok([
        ("scheme", scheme.to_ascii_lowercase()),
        ("hostname", unescape(host_name(host)?)?),
        ("host", unescape(host)?),
        ("path", unescape(path)?),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?),
        ("userinfo", user_info(user)?),
    ])
}

fn join<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let parts = map_of(m, a[0]);
    let part = |name: &str| -> Result<&[u8]> {
        match parts.get(name) {
            Some(Value::Str(text)) => m.heap.spend(text.len()).map(|()| text),
            Some(other) => fail!(
                "unable to parse {name} key, must be of type string, but {} found",
                other.kind_name()
            ),
            None => Ok(b""),
        }
    };
    let marked = |before: &str, text: &[u8], after: &str| {
        if text.is_empty() {
            Vec::new()
        } else {
            [before.as_bytes(), text, after.as_bytes()].concat()
        }
    };
    let mut url = marked("", part("scheme")?, ":");
    let authority = [
        marked("", &user_info(part("userinfo")?)?, "@"),
        escape(part("host")?, IN_HOST),
    ]
    .concat();
    let path = escape(part("path")?, IN_PATH);
    match part("opaque")? {
        [] => {
            if !authority.is_empty() || !url.is_empty() && !path.is_empty() {
                url.push_str([b"//", &*authority].concat());
            }
            if !part("host")?.is_empty() && path.first().is_some_and(|&first| first != b'/') {
                url.push(b'/');
            } else if url.is_empty() && cut(&path, "/").0.contains(&b':') {
                url.push_str("./");
            }
            url.push_str(path);
        }
        opaque => url.push_str(opaque),
    }
    url.push_str(marked("?", part("query")?, ""));
    url.push_str(marked("#", &escape(part("fragment")?, IN_FRAGMENT), ""));
    m.string(url)
}
