//! Changes to a schema after which the validator judges as Helm's does.

use fleetlab_manifest::go_regex;
use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// Puts the names of `patternProperties` into the validator's syntax, and drops the keywords on
/// content, which Helm takes for remarks.
pub(super) fn as_helm_reads(root: &mut Value) -> Result<(), go_regex::Error> {
    let mut outcome = Ok(());
    each_schema(root, &mut |schema| {
        schema.remove("contentEncoding");
        schema.remove("contentMediaType");
        if let Some(Value::Object(patterns)) = schema.get_mut("patternProperties") {
            match translated(std::mem::take(patterns)) {
                Ok(translated) => *patterns = translated,
                Err(error) => outcome = Err(error),
            }
        }
    });
    outcome
}

fn translated(patterns: Schema) -> Result<Schema, go_regex::Error> {
    let mut translated = Schema::new();
    for (pattern, schema) in patterns {
        let mut pattern = go_regex::compile(&pattern)?.to_string();
        // `\d` and `[0-9]` come out the same.
        while translated.contains_key(&pattern) {
            pattern.push_str("(?:)");
        }
        translated.insert(pattern, schema);
    }
    Ok(translated)
}

/// Lets any value pass where a reference leads to the document `uri`, and tells whether one did.
///
/// The keywords that would turn such a pass into a failure go too, so that no values are refused
/// that the whole schema takes.
pub(super) fn do_without(root: &mut Value, uri: &str) -> bool {
    const NEGATING: [&str; 5] = [
        "not",
        "if",
        "maxContains",
        "unevaluatedItems",
        "unevaluatedProperties",
    ];
    let leads_there = |reference: &str| {
        let document = reference.split('#').next().unwrap_or_default();
        let document = document.trim_start_matches(['.', '/']);
        !document.is_empty() && uri.ends_with(document)
    };
    let mut found = false;
    each_schema(root, &mut |schema| {
        if schema
            .get("$ref")
            .and_then(Value::as_str)
            .is_some_and(leads_there)
        {
            // In older drafts a reference hides the keywords beside it.
            schema
                .retain(|keyword, _| matches!(&**keyword, "$id" | "id" | "$defs" | "definitions"));
            found = true;
        }
        schema.retain(|keyword, _| !NEGATING.contains(&&**keyword));
        if let Some(choices) = schema.remove("oneOf")
            && let Value::Array(all) = schema.entry("allOf").or_insert(json!([]))
        {
            all.push(json!({"anyOf": choices}));
        }
    });
    found
}

/// Visits a schema and then those within it, under any keyword: a reference may lead there.
fn each_schema(value: &mut Value, visit: &mut dyn FnMut(&mut Schema)) {
    let schema = match value {
        Value::Object(schema) => schema,
        Value::Array(items) => return items.iter_mut().for_each(|item| each_schema(item, visit)),
        _ => return,
    };
    visit(schema);
    for (keyword, below) in schema {
        match (&**keyword, below) {
            ("const" | "enum" | "default" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies"
                | "dependentSchemas" | "dependentRequired",
                Value::Object(named),
            ) => named
                .values_mut()
                .for_each(|below| each_schema(below, visit)),
            (_, below) => each_schema(below, visit),
        }
    }
}
