//! The columns and cells that `kubectl get` prints.

mod age;
mod cells;
mod columns;
mod json_path;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::rules::Rules;
use crate::rules::json::Json;

/// The `columnDefinitions` of a `Table`, and the cells of each of its rows.
pub struct Table {
    pub columns: Vec<Value>,
    pub rows: Vec<Vec<Value>>,
}

/// Lays out objects of one kind. Ages are counted up to `now`.
pub fn table(rules: &Rules, objects: &[Value], now: Timestamp) -> Table {
    let Some(version) = rules.definition() else {
        let columns = columns::of(rules.kind());
        let row = |object| {
            columns
                .iter()
                .map(|column| cells::cell(rules.kind(), column, object, now))
                .collect()
        };
        return Table {
            columns: columns.iter().map(columns::Column::definition).collect(),
            rows: objects.iter().map(row).collect(),
        };
    };
    let mut columns = vec![
        json!({"name": "Name", "type": "string", "format": "name", "jsonPath": ".metadata.name"}),
    ];
    columns.extend_from_slice(version["additionalPrinterColumns"].items());
    if columns.len() == 1 {
        columns.push(
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        );
    }
    let row = |object| {
        columns
            .iter()
            .map(|column| custom_cell(column, object, now))
            .collect()
    };
    let rows = objects.iter().map(row).collect();
    for column in &mut columns {
        let path = column.cut("jsonPath");
        let description = format!(
            "Custom resource definition column (in JSONPath format): {}",
            path.text()
        );
        column.or_put("description", description);
        column.or_put("format", "");
        column.or_put("priority", 0);
    }
    Table { columns, rows }
}

fn custom_cell(column: &Value, object: &Value, now: Timestamp) -> Value {
    let value = json_path::first(column["jsonPath"].text(), object).unwrap_or(&Value::Null);
    match (column["type"].text(), value) {
        (_, Value::Null) => Value::Null,
        ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_)) => value.clone(),
        ("string", _) => value.to_string().into(),
        ("integer", Value::Number(number)) => number
            .as_i64()
            .or(number.as_f64().map(|float| float as i64))
            .into(),
        ("date", Value::String(_)) => age::age(value, now).into(),
        _ => Value::Null,
    }
}
