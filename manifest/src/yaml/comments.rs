//! Comments that follow a scalar on its line, such as the markers of image automation.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Error, Kind, Node, Style, parse_nodes};

/// A comment, and the plain or quoted value just before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrailingComment {
    /// What follows the `#`, trimmed.
    pub text: String,
    /// The value's bytes, quotes included. Replacing them leaves the rest of the file as it is.
    pub scalar: Range<usize>,
    /// The value's spelling, unquoted.
    pub value: String,
    /// How the value is quoted.
    pub style: Style,
    /// Where the value starts, counted from 1.
    pub line: usize,
}

/// The trailing comments of all documents, in order.
pub fn trailing_comments(source: &str) -> Result<Vec<TrailingComment>, Error> {
    let documents = parse_nodes(source)?;
    // By offset, because an alias repeats its anchor's scalars.
    let mut comments = BTreeMap::new();
    let mut pending: Vec<&Node> = documents.iter().collect();
    while let Some(node) = pending.pop() {
        pending.extend(node.items());
        pending.extend(node.entries().iter().map(|(_, value)| value));
        if let Kind::Scalar { text, style, .. } = &node.kind
            && !matches!(style, Style::Literal | Style::Folded)
            && !node.span.is_empty()
            && let Some(rest) = source[node.span.end..]
                .trim_start_matches([' ', '\t'])
                .strip_prefix('#')
        {
            comments
                .entry(node.span.start)
                .or_insert_with(|| TrailingComment {
                    text: rest
                        .split(['\r', '\n'])
                        .next()
                        .unwrap_or_default()
                        .trim()
                        .to_owned(),
                    scalar: node.span.clone(),
                    value: text.clone(),
                    style: *style,
                    line: node.line,
                });
        }
    }
    Ok(comments.into_values().collect())
}
