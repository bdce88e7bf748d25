//! From bytes to the characters that YAML allows.

use std::borrow::Cow;

use super::Error;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark. UTF-8 is borrowed whole, mark
/// included, so that offsets in the text are offsets in the file.
pub fn decode(source: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (units, read): (_, fn([u8; 2]) -> u16) = match source {
        [0xFF, 0xFE, units @ ..] => (units, u16::from_le_bytes),
        [0xFE, 0xFF, units @ ..] => (units, u16::from_be_bytes),
        _ => {
            return str::from_utf8(source).map(Cow::Borrowed).map_err(|error| {
                let valid = String::from_utf8_lossy(&source[..error.valid_up_to()]);
                Error::at(&valid, valid.len(), "invalid UTF-8: save the file as UTF-8")
            });
        }
    };
    let (pairs, odd) = units.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(read).collect();
    match String::from_utf16(&units) {
        Ok(text) if odd.is_empty() => Ok(Cow::Owned(text)),
        _ => Err(Error::at("", 0, "invalid UTF-16: save the file as UTF-8")),
    }
}

pub(super) fn refuse_control_characters(text: &str) -> Result<(), Error> {
    // No early exit, so that the loop is vectorised. C2 and EF start the refused ones past ASCII.
    let mut unusual = false;
    for &byte in text.as_bytes() {
        unusual |= (byte < b' ') & (byte != b'\n') & (byte != b'\r') & (byte != b'\t');
        unusual |= (byte == 0x7F) | (byte == 0xC2) | (byte == 0xEF);
    }
    if !unusual {
        return Ok(());
    }
    let is_control = |(_, c): &(usize, char)| {
        c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}')
            || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    match text.char_indices().find(is_control) {
        Some((offset, c)) => Err(Error::at(
            text,
            offset,
            format!(
                "control characters are not allowed (found U+{:04X})",
                c as u32
            ),
        )),
        None => Ok(()),
    }
}
