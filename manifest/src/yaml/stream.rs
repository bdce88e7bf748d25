//! Files of manifests as kubectl and Helm's client read them: cut at `---` lines before parsing.

use serde_json::Value;

use super::{Budget, Error, decode};

/// Cuts a text at lines that start with `---`. Each piece comes with the number of lines before it.
pub fn split_documents(text: &str) -> Result<Vec<(usize, &str)>, Error> {
    let mut documents = Vec::new();
    let (mut start, mut lines_before, mut offset) = (0, 0, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if let Some(rest) = line.strip_prefix("---") {
            if !(rest.trim().is_empty() || rest.trim_start().starts_with('#')) {
                let message = "invalid document separator: only a comment may follow `---`";
                return Err(Error::at(text, offset, message));
            }
            if start < offset {
                documents.push((lines_before, &text[start..offset]));
            }
            (start, lines_before) = (offset + line.len(), index + 1);
        }
        offset += line.len();
    }
    if start < offset {
        documents.push((lines_before, &text[start..]));
    }
    Ok(documents)
}

/// Reads JSON objects in a row, or else YAML documents, leaving out the empty ones.
///
/// Unlike [`parse_all`](super::parse_all), it ends a last line that has no line break, and ignores
/// what follows `...` up to the next `---`.
pub fn parse_manifests(source: impl AsRef<[u8]>) -> Result<Vec<Value>, Error> {
    manifests(&decode(source.as_ref())?)
}

fn manifests(text: &str) -> Result<Vec<Value>, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.trim_start().starts_with('{')
        && Budget::default().spend_on_json(text.as_bytes()).is_ok()
        && let Ok(objects) = serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect()
    {
        return Ok(objects);
    }
    let (mut objects, mut budget) = (Vec::new(), Budget::default());
    for (lines_before, document) in split_documents(text)? {
        let parsed = if document.ends_with('\n') {
            budget.parse(document.as_bytes())
        } else {
            budget.parse(format!("{document}\n").as_bytes())
        };
        match parsed {
            Ok(Value::Null) => {}
            Ok(object) => objects.push(object),
            Err(error) => {
                return Err(Error {
                    line: error.line + lines_before,
                    ..error
                });
            }
        }
    }
    Ok(objects)
}
