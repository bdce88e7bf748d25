//! Keeps a Secret's values out of a status, which many more people may read.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::*;
use fleetlab_manifest::yaml;
use fleetlab_plan::Diagnostic;
use fleetlab_plan::quirk::{Profile, Quirk};
use fleetlab_plan::release::Facts;
use regex::Regex;
use serde_json::Value;

use super::cluster::Kind;
use crate::runtime::ApiError;

const HIDDEN: &str = "(hidden)";

/// Where an API server quotes a value of the wrong type, or a whole object that it cannot decode.
static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)(, got ).*|(Invalid value: )"(?:\{.*\}|map\[.*\])""#).expect("it is valid")
});

/// What is hidden whole. A parser may quote a value without its punctuation.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w{3,}").expect("it is valid"));

fn hides(profile: &Profile) -> bool {
    !profile.has(Quirk::SecretDataInStatus)
}

/// Hides the values in the patch that would undo an object's drift.
pub fn redact_patch(patch: &mut Value, kind: &Kind, profile: &Profile) {
    if kind.is("", "Secret")
        && let Some(Value::Object(data)) = patch.get_mut("data")
        && hides(profile)
    {
        data.values_mut().for_each(|value| *value = HIDDEN.into());
    }
}

/// Hides the values in the server's reasons for refusing an object.
pub fn redact_refusal(mut error: anyhow::Error, kind: &Kind, profile: &Profile) -> anyhow::Error {
    if kind.is("", "Secret")
        && let Some(ApiError::Refused(status)) = error.downcast_mut()
        && QUOTATION.is_match(&status.message)
        && hides(profile)
    {
        status.message = QUOTATION
            .replace_all(&status.message, format!("${{1}}${{2}}{HIDDEN}"))
            .into_owned();
    }
    error
}

/// Hides, in the error of a render, what the render has read from Secrets.
pub fn redact_render(mut error: Diagnostic, facts: &Facts, profile: &Profile) -> Diagnostic {
    let secrets = (facts.objects.iter())
        .filter(|(lookup, _)| lookup.kind == "Secret")
        .filter_map(|(_, found)| found.as_ref().ok())
        .flat_map(|found| match found["items"].as_array() {
            Some(items) => items.as_slice(),
            None => std::slice::from_ref(found),
        });
    let mut words = BTreeSet::new();
    for encoded in secrets
        .filter_map(|secret| secret["data"].as_object())
        .flat_map(|data| data.values())
    {
        let plain = BASE64_STANDARD
            .decode(encoded.as_str().unwrap_or_default())
            .unwrap_or_default();
        let content = match yaml::parse(&plain) {
            Ok(values @ Value::Object(_)) => values,
            _ => String::from_utf8_lossy(&plain).into(),
        };
        collect_words(&content, &mut words);
        collect_words(encoded, &mut words);
    }
    if words.is_empty() {
        return error;
    }
    // The quoted line of the output may hold a value in any encoding, and Helm quotes none.
    if error.message.starts_with("YAML parse error") {
        error
            .message
            .truncate(error.message.find('\n').unwrap_or(error.message.len()));
    }
    let is_secret = |word: &str| words.contains(word);
    if WORD
        .find_iter(&error.message)
        .any(|word| is_secret(word.as_str()))
        && hides(profile)
    {
        let hide = |word: &regex::Captures| match is_secret(&word[0]) {
            true => HIDDEN.to_owned(),
            false => word[0].to_owned(),
        };
        error.message = WORD.replace_all(&error.message, hide).into_owned();
    }
    error
}

fn collect_words(value: &Value, words: &mut BTreeSet<String>) {
    match value {
        Value::Object(map) => map.values().for_each(|each| collect_words(each, words)),
        Value::Array(list) => list.iter().for_each(|each| collect_words(each, words)),
        Value::String(text) => {
            words.extend(WORD.find_iter(text).map(|word| word.as_str().to_owned()))
        }
        Value::Number(number) => collect_words(&number.to_string().into(), words),
        Value::Bool(_) | Value::Null => {}
    }
}
