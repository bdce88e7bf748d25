//! Pages that stand alone: the parts that all of them share, and the report of a run.

mod run;

use base64::prelude::*;
use sha2::{Digest, Sha256};

pub(super) use run::report;

const STYLE: &str = include_str!("page.css");

/// `text` as the content of an element, or as an attribute's value in double quotes.
///
/// It is also well formed in XML, which has no way to write most control characters.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\t' | '\n' | '\r' => escaped.push(c),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A whole page around `body`, in the reader's light or dark. It runs no script and loads nothing.
pub fn page(title: &str, body: &str) -> String {
    document(title, "", &format!("<main>\n{body}</main>\n"), "")
}

/// A diff in the unified format, with what is added and removed marked.
pub fn unified_diff(diff: &str) -> String {
    let lines: String = diff.lines().map(|line| diff_line(line) + "\n").collect();
    format!("<pre>{lines}</pre>\n")
}

fn diff_line(line: &str) -> String {
    match line.as_bytes().first() {
        Some(b'+') => format!("<ins>{}</ins>", escape(line)),
        Some(b'-') => format!("<del>{}</del>", escape(line)),
        Some(b'@') => format!("<span class=\"muted\">{}</span>", escape(line)),
        _ => escape(line),
    }
}

/// The policy lets `script` run and nothing else, should any text ever escape its escaping.
fn document(title: &str, style: &str, body: &str, script: &str) -> String {
    let (allowance, script) = match script {
        "" => Default::default(),
        _ => (
            format!(
                "; script-src 'sha256-{}'",
                BASE64_STANDARD.encode(Sha256::digest(script))
            ),
            format!("<script type=\"module\">{script}</script>\n"),
        ),
    };
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'{allowance}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{STYLE}{style}</style>\n</head>\n<body>\n{body}{script}</body>\n</html>\n",
        escape(title)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_markup() {
        assert_eq!(
            escape("<a b=\"&\">é\x1b\n"),
            "&lt;a b=&quot;&amp;&quot;&gt;é\\u{1b}\n"
        );
        assert_eq!(
            unified_diff(" a\n-<b>\n+c\n"),
            "<pre> a\n<del>-&lt;b&gt;</del>\n<ins>+c</ins>\n</pre>\n"
        );
    }
}
