//! Abbreviating and wrapping. These count bytes, and some take each byte for a Latin-1 character.

use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("abbrev", &[Int, Str], |m, a| {
        m.string(abbreviate(a[1].bytes(), 0, a[0].integer()))
    }),
    function("abbrevboth", &[Int, Int, Str], |m, a| {
        m.string(abbreviate(a[2].bytes(), a[0].integer(), a[1].integer()))
    }),
    function("initials", &[Str], |m, a| {
        let words = a[0].bytes().split(is_space);
        m.string(
            words
                .filter_map(<[u8]>::first)
                .map(|&byte| char::from(byte))
                .collect::<String>(),
        )
    }),
    function("nospace", &[Str], |m, a| match a[0].bytes() {
        text if text.iter().any(is_space) => m.string(
            text.iter()
                .filter(|byte| !is_space(byte))
                .map(|&byte| char::from(byte))
                .collect::<String>(),
        ),
        _ => Ok(a[0]),
    }),
    function("wrap", &[Int, Str], |m, a| {
        wrap(m, a[0].integer(), b"\n", false, a[1].bytes())
    }),
    function("wrapWith", &[Int, Str, Str], |m, a| {
        let line_break = if a[1].is_true() { a[1].bytes() } else { b"\n" };
        wrap(m, a[0].integer(), line_break, true, a[2].bytes())
    }),
];

fn is_space(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

/// At most `width` bytes that include the one at `offset`, with dots for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < 4 || offset > 0 && width < 7 || text.len() as i64 <= width {
        return text.into();
    }
    let kept = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - kept) {
        ..=4 => [&text[..kept], b"..."].concat(),
        offset => [b"...", &*abbreviate(&text[offset..], 0, kept as i64)].concat(),
    }
}

fn wrap<'a>(
    m: &mut Machine<'a>,
    width: i64,
    line_break: &[u8],
    cuts_words: bool,
    mut text: &[u8],
) -> Result<Value<'a>> {
    let (width, heap) = (width.max(1) as usize, m.heap);
    m.build(|out| {
        while text.len() > width {
            if let Some(rest) = text.strip_prefix(b" ") {
                text = rest;
                continue;
            }
            let (end, next) = match text[..=width].rfind_byte(b' ') {
                Some(space) => (space, space + 1),
                None if cuts_words => (width, width),
                None => match text.find_byte(b' ') {
                    Some(space) => (space, space + 1),
                    None => break,
                },
            };
            out.extend_from_slice(&text[..end]);
            out.extend_from_slice(line_break);
            heap.admit_text(out.len())?;
            text = &text[next..];
        }
        out.extend_from_slice(text);
        Ok(())
    })
}
