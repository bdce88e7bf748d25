//! Go's quoted strings.

use bstr::{ByteSlice, ByteVec};
use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// Go's `unicode.IsPrint`: letters, marks, numbers, punctuation, symbols and the plain space.
pub(crate) fn is_printable(c: char) -> bool {
    use Category::{
        Control, Format, LineSeparator, ParagraphSeparator, PrivateUse, SpaceSeparator, Unassigned,
    };
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    !matches!(
        get_general_category(c),
        Control
            | Format
            | LineSeparator
            | ParagraphSeparator
            | PrivateUse
            | SpaceSeparator
            | Unassigned
    )
}

/// Writes `text` between two of `mark`, escaped as `%q` does.
pub(crate) fn quote(out: &mut Vec<u8>, text: &[u8], mark: char, ascii_only: bool) {
    out.push_char(mark);
    let plain = |&&byte: &&u8| matches!(byte, b' '..=b'~') && byte != b'\\' && byte != mark as u8;
    let (plain, rest) = text.split_at(text.iter().take_while(plain).count());
    out.extend_from_slice(plain);
    for chunk in <[u8]>::utf8_chunks(rest) {
        for c in chunk.valid().chars() {
            match c {
                _ if c == mark || c == '\\' => out.extend([b'\\', c as u8]),
                _ if is_printable(c) && (c.is_ascii() || !ascii_only) => out.push_char(c),
                '\x07'..='\r' => out.extend([b'\\', b"abtnvfr"[c as usize - 7]]),
                '\0'..='\x7f' => out.push_str(format!("\\x{:02x}", c as u32)),
                '\u{80}'..='\u{ffff}' => out.push_str(format!("\\u{:04x}", c as u32)),
                _ => out.push_str(format!("\\U{:08x}", c as u32)),
            }
        }
        for byte in chunk.invalid() {
            out.push_str(format!("\\x{byte:02x}"));
        }
    }
    out.push_char(mark);
}

pub(super) fn fits_backquotes(text: &[u8]) -> bool {
    let awkward = |c: char| c.is_ascii_control() && c != '\t' || matches!(c, '`' | '\u{feff}');
    text.to_str().is_ok_and(|text| !text.contains(awkward))
}
