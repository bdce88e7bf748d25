//! Removes from an answer what two faithful servers would not agree on.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

/// `before` is the object as it was last seen, if the request could have changed it.
pub fn normalise(code: u16, reply: &Value, before: Option<&Value>, namespace: &str) -> Value {
    if reply["kind"] == "Status" {
        let causes = reply["details"]["causes"].as_array().into_iter().flatten();
        let causes: Value = causes
            .map(|each| (mask(&cause(each), namespace), true))
            .collect();
        return json!({"code": code, "reason": reply["reason"], "causes": causes});
    }
    let object = comparable(reply, namespace);
    let rewritten = before.is_some_and(|before| {
        let [old, new] = [before, reply].map(|each| &each["metadata"]);
        // Whether a manager's time moves depends on the turn of a second.
        let only_time_moved = old["managedFields"] != new["managedFields"];
        old["resourceVersion"] != new["resourceVersion"]
            && !only_time_moved
            && comparable(before, namespace) == object
    });
    let mut answer = json!({"code": code, "object": object});
    if rewritten {
        answer["rewrittenUnchanged"] = true.into();
    }
    answer
}

/// A cause's wording counts, unless it quotes a struct or a map, which Go prints from its internal types.
fn cause(cause: &Value) -> String {
    let [field, reason, message] =
        ["field", "reason", "message"].map(|key| cause[key].as_str().unwrap_or_default());
    let wording = if field == "patch"
        || ["{", "value: null", "spec is immutable"]
            .iter()
            .any(|quote| message.contains(quote))
    {
        ""
    } else {
        message
    };
    format!("{field} {reason} {wording}")
}

fn comparable(object: &Value, namespace: &str) -> Value {
    let mut object: Value = serde_json::from_str(&mask(&object.to_string(), namespace)).unwrap();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for key in ["creationTimestamp", "namespace", "resourceVersion", "uid"] {
            metadata.remove(key);
        }
        if let Some(Value::Array(entries)) = metadata.get("managedFields") {
            let by_manager = entries.iter().map(|entry| {
                let parts = ["manager", "operation", "apiVersion", "subresource"]
                    .map(|key| entry[key].as_str().unwrap_or_default());
                (
                    parts.join(" ").trim_end().to_owned(),
                    entry["fieldsV1"].clone(),
                )
            });
            metadata.insert("managedFields".to_owned(), by_manager.collect());
        }
    }
    object
}

fn mask(text: &str, namespace: &str) -> String {
    static PATTERNS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            ("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID"),
            ("[0-9]{4}-[0-9-]{5}T[0-9:]{8}Z", "TIME"),
            (r"10\.96\.[0-9]+\.[0-9]+", "IP"),
            ("odePort\":3[0-9]{4}", "odePort\":30000"),
            ("kube-api-access-[0-9a-z]{5}", "kube-api-access"),
        ]
        .map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask))
    });
    let text = text.replace(namespace, "NAMESPACE");
    PATTERNS.iter().fold(text, |text, (pattern, mask)| {
        pattern.replace_all(&text, *mask).into_owned()
    })
}

/// A real server stores the empty `labels` of an applied custom object, but drops them on reading.
/// They show only in the reply to a last write, and in a next write that seems to change nothing.
pub fn forget_stored_blanks(answer: &mut Value) {
    answer.as_object_mut().unwrap().remove("rewrittenUnchanged");
    if let Some(Value::Object(metadata)) = answer.pointer_mut("/object/metadata") {
        metadata.retain(|_, value| ![Value::Null, json!({}), json!([])].contains(value));
    }
}
