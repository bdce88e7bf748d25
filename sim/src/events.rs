//! The two Event APIs, which show the same objects under different field names.

use serde_json::Value;

/// Each field's name in the core group, and in `events.k8s.io`.
const RENAMED: [[&str; 2]; 7] = [
    ["involvedObject", "regarding"],
    ["message", "note"],
    ["reportingComponent", "reportingController"],
    ["source", "deprecatedSource"],
    ["firstTimestamp", "deprecatedFirstTimestamp"],
    ["lastTimestamp", "deprecatedLastTimestamp"],
    ["count", "deprecatedCount"],
];

pub(crate) fn convert(event: &mut Value, from_group: &str, to_group: &str) {
    let [from, to] = [from_group, to_group].map(|group| usize::from(!group.is_empty()));
    let Some(fields) = event.as_object_mut() else {
        return;
    };
    for names in RENAMED {
        if let Some(value) = fields.remove(names[from]) {
            fields.insert(names[to].to_owned(), value);
        }
    }
}
