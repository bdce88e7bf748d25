//! Letter case, and the case styles of identifiers.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("upper", &[Str], |m, a| recased(m, a[0], |_, c| upper(c))),
    function("lower", &[Str], |m, a| recased(m, a[0], |_, c| lower(c))),
    function("title", &[Str], |m, a| {
        recased(
            m,
            a[0],
            |before, c| if separates(before) { upper(c) } else { c },
        )
    }),
    function("untitle", &[Str], |m, a| {
        recased(
            m,
            a[0],
            |before, c| if before.is_whitespace() { lower(c) } else { c },
        )
    }),
    function("swapcase", &[Str], |m, a| {
        recased(
            m,
            a[0],
            |_, c| if c.is_uppercase() { lower(c) } else { upper(c) },
        )
    }),
    function("camelcase", &[Str], |m, a| {
        m.string(pascal_case(&a[0].text()))
    }),
    function("snakecase", &[Str], |m, a| connected(m, &a[0].text(), '_')),
    function("kebabcase", &[Str], |m, a| connected(m, &a[0].text(), '-')),
];

/// Go maps one character to one, so `ß` has no capital.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 {
        mapped.next().unwrap_or(c)
    } else {
        c
    }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn separates(c: char) -> bool {
    if c.is_ascii() {
        !c.is_ascii_alphanumeric() && c != '_'
    } else {
        c.is_whitespace()
    }
}

/// Maps each character, given the one before it.
fn recased<'a>(
    m: &mut Machine<'a>,
    text: Value<'a>,
    map: fn(char, char) -> char,
) -> Result<Value<'a>> {
    m.build(|out| {
        let mut before = ' ';
        for c in text.text().chars() {
            out.push_char(map(before, c));
            before = c;
        }
        Ok(())
    })
}

fn is_connector(c: char) -> bool {
    matches!(c, '-' | '_') || c.is_whitespace()
}

/// Capitalises each word, lowers the rest of its leading capitals, and drops one connector before it.
fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        out.extend(text.chars().last());
    }
    let (mut starts_word, mut shouting) = (true, false);
    for (at, c) in words.char_indices() {
        if is_connector(c) {
            out.push(c);
            starts_word = true;
        } else if starts_word {
            out.truncate(
                out.char_indices()
                    .last()
                    .filter(|_| at > 0)
                    .map_or(out.len(), |(end, _)| end),
            );
            out.push(upper(c));
            (starts_word, shouting) = (false, c.is_uppercase());
        } else {
            shouting &= c.is_uppercase();
            out.push(if shouting { lower(c) } else { c });
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Letter,
    Number,
    Other,
}

fn is_punctuation(c: char) -> bool {
    use Category::*;
    matches!(
        get_general_category(c),
        ConnectorPunctuation
            | DashPunctuation
            | OpenPunctuation
            | ClosePunctuation
            | InitialPunctuation
            | FinalPunctuation
            | OtherPunctuation
    )
}

fn class(c: char) -> Class {
    let ideograph =
        matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match c {
        _ if is_connector(c) => Class::Connector,
        _ if is_punctuation(c) => Class::Punctuation,
        _ if c.is_uppercase() => Class::Capital,
        _ if c.is_alphabetic() && !ideograph => Class::Letter,
        _ if c.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// Splits `HTTPServer2` into `HTTP`, `Server` and `2`, each with the class of its first character.
fn words(mut text: &str) -> Vec<(Class, &str)> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = |from: usize, fits: &dyn Fn(char) -> bool| {
            text[from..]
                .find(|c| !fits(c))
                .map_or(text.len(), |length| from + length)
        };
        let kind = class(first);
        let mut end = run(0, &|c| {
            class(c) == kind || kind == Class::Punctuation && is_punctuation(c)
        });
        if kind == Class::Capital && text[end..].starts_with(|c| class(c) == Class::Letter) {
            let last = text[..end].char_indices().last().map_or(0, |(at, _)| at);
            end = if last > 0 {
                last
            } else {
                run(end, &|c| class(c) == Class::Letter)
            };
        }
        words.push((kind, &text[..end]));
        text = &text[end..];
    }
    words
}

/// Lowers the words and puts `connector` between them. A number joins the small letters after it,
/// or else the word before it: `http_2xx`, but `http2_server`.
fn connected<'a>(m: &mut Machine<'a>, text: &str, connector: char) -> Result<Value<'a>> {
    use Class::{Capital, Connector, Letter, Number, Punctuation};
    m.heap.spend(8 * text.len())?;
    let words = words(text);
    let mut out = String::new();
    let mut after_number = false;
    for (at, &(kind, word)) in words.iter().enumerate() {
        let before = at.checked_sub(1).map_or(Connector, |at| words[at].0);
        let divided = match (before, kind) {
            (Connector | Punctuation, _) | (_, Connector | Punctuation) => false,
            (_, Letter | Number) if after_number => false,
            (_, Number) => words.get(at + 1).is_some_and(|next| next.0 == Letter),
            _ => true,
        };
        after_number = kind == Number || after_number && kind == Letter;
        out.extend(divided.then_some(connector));
        out.extend(word.chars().map(|c| match kind {
            Connector => connector,
            Capital => lower(c),
            _ => c,
        }));
    }
    m.string(out)
}
