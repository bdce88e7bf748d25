//! Compares what a cluster stores with what was rendered.

use fleetlab_manifest::quantity::Quantity;
use serde_json::{Value, json};

/// Where a list's rendered item must be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    /// At its own index.
    InPlace,
    /// At any index, since other parties may have added items.
    Anywhere,
}

/// Whether a stored value has all that was rendered. The server adds defaults and drops what is empty.
pub fn holds(live: &Value, rendered: &Value, items: Items) -> bool {
    let holds = |live, rendered| holds(live, rendered, items);
    match rendered {
        Value::Object(fields) => fields.iter().all(|(key, value)| holds(&live[key], value)),
        Value::Array(list) => list.iter().enumerate().all(|(index, item)| {
            let mut elsewhere = live.as_array().into_iter().flatten();
            holds(&live[index], item)
                || items == Items::Anywhere && elsewhere.any(|live| holds(live, item))
        }),
        Value::Null => true,
        _ if live.is_null() => [json!(""), json!(0), json!(false)].contains(rendered),
        _ => {
            let quantity = |value| Quantity::from_value(value).ok();
            live == rendered || quantity(live).is_some_and(|live| quantity(rendered) == Some(live))
        }
    }
}
