//! Helm values as Fleet handles them.

use serde_json::{Map, Value};

/// Lays `over` on `base`. Maps merge; lists, scalars and null replace.
pub fn merge(base: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            _ => {
                base.insert(key.clone(), value.clone());
            }
        }
    }
}

/// The value at a path of keys.
pub fn get<'a>(values: &'a Map<String, Value>, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter()
        .try_fold(values.get(*first)?, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        })
}

/// Sends each number through a float, as Go's JSON does: large integers round, whole floats become
/// integers.
pub(crate) fn round_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Some(float) = number.as_f64()
                && float.fract() == 0.0
            {
                *value = float
                    .to_string()
                    .parse::<i64>()
                    .map_or(float.into(), Value::from);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(round_numbers),
        Value::Object(map) => map.values_mut().for_each(round_numbers),
        _ => {}
    }
}

/// Whether any key or string, at any depth, passes the test.
pub(crate) fn any_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, test)),
        Value::Object(map) => any_text_in(map, test),
        _ => false,
    }
}

pub(crate) fn any_text_in(map: &Map<String, Value>, test: &dyn Fn(&str) -> bool) -> bool {
    map.iter()
        .any(|(key, value)| test(key) || any_text(value, test))
}
