//! As much of kubectl's JSONPath as printer columns use.

use serde_json::Value;

use crate::rules::json::Json;

/// The first value that the path selects.
pub(super) fn first<'a>(path: &str, root: &'a Value) -> Option<&'a Value> {
    let mut found = vec![root];
    let mut rest = path.trim();
    while !rest.is_empty() && !found.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let end = if inside.starts_with("?(") {
                inside.find(")]")? + 1
            } else {
                inside.find(']')?
            };
            found = found
                .into_iter()
                .flat_map(|value| subscript(&inside[..end], value))
                .collect();
            rest = &inside[end + 1..];
        } else {
            let (name, after) = field_name(rest.strip_prefix('.')?);
            if !name.is_empty() {
                found = found
                    .into_iter()
                    .flat_map(|value| field(&name, value))
                    .collect();
            }
            rest = after;
        }
    }
    found.first().copied()
}

/// Splits off a name, in which a backslash escapes a dot.
fn field_name(text: &str) -> (String, &str) {
    let mut name = String::new();
    let mut chars = text.char_indices();
    while let Some((index, next)) = chars.next() {
        match next {
            '.' | '[' => return (name, &text[index..]),
            '\\' => name.extend(chars.next().map(|(_, escaped)| escaped)),
            _ => name.push(next),
        }
    }
    (name, "")
}

fn field<'a>(name: &str, value: &'a Value) -> Vec<&'a Value> {
    match name {
        "*" => value
            .entries()
            .map(|(_, each)| each)
            .chain(value.items())
            .collect(),
        _ => value.get(name).into_iter().collect(),
    }
}

fn subscript<'a>(text: &str, value: &'a Value) -> Vec<&'a Value> {
    let items = value.items();
    if let Some(filter) = text
        .strip_prefix("?(@")
        .and_then(|filter| filter.strip_suffix(')'))
    {
        return items.iter().filter(|item| holds(filter, item)).collect();
    }
    let (start, is_slice) = text
        .split_once(':')
        .map_or((text, false), |(start, _)| (start, true));
    let start = match start.parse::<isize>() {
        Ok(index) if index < 0 => items.len().saturating_add_signed(index),
        Ok(index) => index.unsigned_abs(),
        Err(_) if start.is_empty() => 0,
        Err(_) => return field(unquoted(text), value),
    };
    items
        .iter()
        .skip(start)
        .take(if is_slice { usize::MAX } else { 1 })
        .collect()
}

fn holds(filter: &str, item: &Value) -> bool {
    let equals = |(path, wanted): (&str, &str)| {
        let wanted = unquoted(wanted.trim());
        first(path, item).map(|found| {
            found == wanted
                || serde_json::from_str(wanted).is_ok_and(|literal: Value| literal == *found)
        })
    };
    match (filter.split_once("=="), filter.split_once("!=")) {
        (Some(sides), _) => equals(sides) == Some(true),
        (None, Some(sides)) => equals(sides) == Some(false),
        (None, None) => first(filter, item).is_some(),
    }
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['\'', '"'])
}
