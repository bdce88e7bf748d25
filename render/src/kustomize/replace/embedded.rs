//! Replacements that reach into JSON or YAML held in a string, such as a ConfigMap's file.

use std::collections::BTreeMap;

use fleetlab_manifest::yaml::{self, Kind, Node, Style};
use serde_json::Value;

use crate::kustomize::generate::escape_like_go;
use crate::kustomize::loader::parse_documents;
use crate::kustomize::tree::Tree;

type Count = Result<usize, String>;

/// Edits the document in `text`, and returns the count of fields that `edit` gives.
pub fn edit(text: &mut String, edit: &mut dyn FnMut(&mut Tree) -> Count) -> Count {
    let documents = parse_documents(text.as_bytes());
    let documents = documents.map_err(|error| format!("the text inside is not YAML: {error}"))?;
    let Some(node) = documents.first().filter(|node| node.text().is_none()) else {
        return Ok(0);
    };
    let mut tree = Tree::from(node.clone());
    let count = edit(&mut tree)?;
    if count == 0 {
        return Ok(0);
    }
    let value = tree.into_value(true)?;
    *text = if !text.trim_start().starts_with(['{', '[']) {
        respell(text, node, &value)
            .unwrap_or_else(|| yaml::to_string(&value))
            .trim()
            .to_owned()
    } else if text.contains('\n') && text.contains("  ") {
        escape_like_go(&format!("{value:#}"))
    } else {
        escape_like_go(&value.to_string())
    };
    Ok(count)
}

/// The text with its changed scalars replaced and its comments kept, if nothing else has changed.
fn respell(text: &str, node: &Node, value: &Value) -> Option<String> {
    let mut changes = BTreeMap::new();
    let mut pending = vec![(node, value)];
    while let Some((node, value)) = pending.pop() {
        match (&node.kind, value) {
            (Kind::Sequence(nodes), Value::Array(items)) if nodes.len() == items.len() => {
                pending.extend(nodes.iter().zip(items));
            }
            (Kind::Mapping(entries), Value::Object(map)) if entries.len() == map.len() => {
                for (key, node) in entries {
                    pending.push((node, map.get(&key.name)?));
                }
            }
            (Kind::Scalar { value: old, .. }, _) if old == value => {}
            (Kind::Scalar { style, .. }, _) if !node.span.is_empty() => {
                changes.insert(node.span.start, (node.span.end, spell(value, *style)));
            }
            _ => return None,
        }
    }
    let mut text = text.to_owned();
    for (start, (end, spelling)) in changes.into_iter().rev() {
        text.replace_range(start..end, &spelling);
    }
    Some(text)
}

fn spell(value: &Value, style: Style) -> String {
    match (
        value
            .as_str()
            .filter(|text| !text.contains(char::is_control)),
        style,
    ) {
        (Some(text), Style::SingleQuoted) => format!("'{}'", text.replace('\'', "''")),
        (Some(text), Style::Plain) => match yaml::to_string(value).trim_end() {
            spelled if spelled.contains('\n') && spelled.starts_with(['\'', '"']) => {
                value.to_string()
            }
            spelled if spelled.contains('\n') => text.to_owned(),
            spelled => spelled.to_owned(),
        },
        _ => value.to_string(),
    }
}
