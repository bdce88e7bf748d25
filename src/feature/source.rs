//! A feature file's text, made ready for the Gherkin parser.
//!
//! That parser departs from Gherkin in doc strings (media types, indentation, escapes), drops a
//! row's surplus cells and refuses a lone backslash in a cell. So both are dealt with here first.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::Mistake;

const HEADINGS: [&str; 8] = [
    "Background",
    "Rule",
    "Scenario",
    "Scenario Outline",
    "Scenario Template",
    "Scenarios",
    "Example",
    "Examples",
];
/// Put before prose that starts like a heading.
pub(super) const SHIELD: char = '\u{200b}';

/// The text to parse, which has the lines of the original, and the doc strings taken out of it.
pub(super) struct Source {
    pub text: String,
    line_starts: Vec<usize>,
    doc_strings: BTreeMap<usize, String>,
}

impl Source {
    pub fn new(file: &Path, original: &str) -> Result<Self, Mistake> {
        let original = original
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let mut source = Self {
            text: String::with_capacity(original.len()),
            line_starts: Vec::new(),
            doc_strings: BTreeMap::new(),
        };
        let mut lines = (1..).zip(original.lines());
        let mut columns = None;
        while let Some((number, line)) = lines.next() {
            let content = line.trim();
            if let Some(fence) = ["\"\"\"", "```"].iter().find(|f| content.starts_with(**f)) {
                let indent = line.chars().take_while(|c| c.is_whitespace()).count();
                let text = source.take_doc_string(&mut lines, fence, indent);
                let unclosed =
                    format!("this doc string has no closing {fence} on a line of its own");
                let text = text.ok_or_else(|| Mistake::new(file, number, unclosed))?;
                source.doc_strings.insert(number, text);
            } else if content.starts_with('|') {
                let (row, cells) = escape_row(content);
                let expected = *columns.get_or_insert(cells);
                if !content.ends_with('|') {
                    return Err(Mistake::new(file, number, "a table's row must end with |"));
                }
                if cells != expected {
                    let message = format!(
                        "this row has {cells} cells and the table's first has {expected}; \
                         write \\| for a | inside a cell"
                    );
                    return Err(Mistake::new(file, number, message));
                }
                source.push(&row);
            } else {
                if !content.is_empty() && !content.starts_with('#') {
                    columns = None;
                }
                // Text copied from a web page may have a no-break space after its keyword.
                source.push(&shield_prose(&content.replacen(
                    char::is_whitespace,
                    " ",
                    1,
                )));
            }
        }
        Ok(source)
    }

    fn push(&mut self, line: &str) {
        self.line_starts.push(self.text.len());
        self.text.push_str(line);
        self.text.push('\n');
    }

    fn take_doc_string<'a>(
        &mut self,
        lines: &mut impl Iterator<Item = (usize, &'a str)>,
        fence: &str,
        indent: usize,
    ) -> Option<String> {
        let escaped: String = fence.chars().flat_map(|c| ['\\', c]).collect();
        let mut content = Vec::new();
        self.push(fence);
        for (_, line) in lines {
            if line.trim() == fence {
                self.push(fence);
                return Some(content.join("\n").replace(&escaped, fence));
            }
            let margin = line.chars().take(indent).take_while(|c| c.is_whitespace());
            content.push(&line[margin.map(char::len_utf8).sum()..]);
            self.push("");
        }
        None
    }

    /// The number of the line that holds this byte.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// A line's text, without indentation.
    pub fn line(&self, number: usize) -> &str {
        let start = self.line_starts.get(number.wrapping_sub(1));
        let rest = start.map_or("", |start| &self.text[*start..]);
        rest.lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches(SHIELD)
    }

    /// The first doc string after this line, and the line on which its text starts.
    pub fn doc_string_after(&self, line: usize) -> Option<(usize, &str)> {
        let (fence, text) = self.doc_strings.range(line..).next()?;
        Some((fence + 1, text))
    }

    /// The lines of a table's rows, from its first byte on.
    pub fn rows_from(&self, offset: usize) -> impl Iterator<Item = usize> {
        (self.line_at(offset)..=self.line_starts.len()).filter(|n| self.line(*n).starts_with('|'))
    }
}

/// The parser takes any line that starts like a heading for one, colon or not.
fn shield_prose(line: &str) -> Cow<'_, str> {
    let before_colon = line.split_once(':').map(|(start, _)| start);
    let is_heading = before_colon.is_some_and(|start| HEADINGS.contains(&start));
    match !is_heading && HEADINGS.iter().any(|heading| line.starts_with(heading)) {
        true => format!("{SHIELD}{line}").into(),
        false => line.into(),
    }
}

/// Doubles each backslash that escapes nothing, pads cells with plain spaces, and counts the cells.
fn escape_row(row: &str) -> (String, usize) {
    let mut escaped = String::with_capacity(row.len());
    let mut bars = 0;
    let mut chars = row.chars().peekable();
    while let Some(c) = chars.next() {
        let is_padding = c == '\u{a0}'
            && (escaped.trim_end().ends_with('|')
                || chars.clone().find(|c| !c.is_whitespace()) == Some('|'));
        escaped.push(if is_padding { ' ' } else { c });
        match c {
            '|' => bars += 1,
            '\\' => escaped.push(chars.next_if(|c| "|n\\".contains(*c)).unwrap_or('\\')),
            _ => {}
        }
    }
    (escaped, bars - 1)
}
