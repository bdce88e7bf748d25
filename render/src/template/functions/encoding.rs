//! Base 64, base 32 and digests. What cannot be decoded gives Go's error message as its result.

use base64::prelude::{BASE64_STANDARD, Engine};
use data_encoding::{BASE32, BASE64, DecodeKind, Encoding};
use sha2::Digest;

use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("b64enc", &[Str], |m, a| {
        m.string(BASE64_STANDARD.encode(a[0].bytes()))
    }),
    function("b64dec", &[Str], |m, a| {
        m.string(decode_base64(a[0].bytes()).unwrap_or_else(String::into_bytes))
    }),
    function("b32enc", &[Str], |m, a| {
        m.string(BASE32.encode(a[0].bytes()))
    }),
    function("b32dec", &[Str], |m, a| {
        m.string(decode_base32(a[0].bytes()).unwrap_or_else(String::into_bytes))
    }),
    function("sha1sum", &[Str], |m, a| {
        m.string(hex::encode(sha1::Sha1::digest(a[0].bytes())))
    }),
    function("sha256sum", &[Str], |m, a| {
        m.string(hex::encode(sha2::Sha256::digest(a[0].bytes())))
    }),
    function("sha512sum", &[Str], |m, a| {
        m.string(hex::encode(sha2::Sha512::digest(a[0].bytes())))
    }),
    function("adler32sum", &[Str], |m, a| {
        let step = |(low, high): (u32, u32), &byte| {
            let low = (low + u32::from(byte)) % 65_521;
            (low, (high + low) % 65_521)
        };
        let (low, high) = a[0].bytes().iter().fold((1, 0), step);
        m.string((high << 16 | low).to_string())
    }),
];

type Decoded = std::result::Result<Vec<u8>, String>;

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn joined(lines: &[u8]) -> Vec<u8> {
    let kept = lines.iter().filter(|byte| !is_line_break(byte));
    kept.copied().collect()
}

/// Decodes whole blocks, with padding only at the end. The error is the offset that Go blames.
fn decode(encoding: &Encoding, block: usize, text: &[u8]) -> std::result::Result<Vec<u8>, usize> {
    let mut lenient = encoding.specification();
    let foreign = text
        .iter()
        .position(|&byte| !lenient.symbols.as_bytes().contains(&byte));
    let padding = foreign.unwrap_or(text.len());
    let end = padding.next_multiple_of(block);
    match text.get(padding) {
        None if padding == end => {}
        None => return Err(padding / block * block),
        Some(b'=') if padding % block >= 2 => {
            match text[padding..].iter().take_while(|&&b| b == b'=').count() {
                count if padding + count < end && padding + count == text.len() => {
                    return Err(text.len());
                }
                count if padding + count < end => return Err(padding),
                _ if end < text.len() => return Err(end),
                _ => {}
            }
        }
        Some(_) => return Err(padding),
    }
    lenient.check_trailing_bits = false;
    let decoded = lenient.encoding().map_err(|_| padding)?.decode(text);
    decoded.map_err(|error| {
        if error.kind == DecodeKind::Padding {
            padding
        } else {
            error.position
        }
    })
}

pub(super) fn decode_base64(text: &[u8]) -> Decoded {
    if let Ok(bytes) = BASE64_STANDARD.decode(text) {
        return Ok(bytes);
    }
    decode(&BASE64, 4, &joined(text)).map_err(|at| {
        let mut offsets = (0..).zip(text).filter(|(_, byte)| !is_line_break(byte));
        format!(
            "illegal base64 data at input byte {}",
            offsets.nth(at).map_or(text.len(), |(at, _)| at)
        )
    })
}

fn decode_base32(text: &[u8]) -> Decoded {
    decode(&BASE32, 8, &joined(text))
        .map_err(|at| format!("illegal base32 data at input byte {at}"))
}
