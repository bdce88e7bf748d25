//! The keyword `pattern`, in Go's syntax as Helm reads it.

use fleetlab_manifest::go_regex::{self, Regex};
use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

/// Under its own name, the meta-schemas of older drafts would hold it to ECMAScript's syntax.
pub(super) const KEYWORD: &str = "x-go-pattern";

/// Renames each `pattern` to [`KEYWORD`].
pub(super) fn rename_all(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(rename_all),
        Value::Object(map) => {
            if map.get("pattern").is_some_and(Value::is_string)
                && let Some(pattern) = map.remove("pattern")
            {
                map.insert(KEYWORD.into(), pattern);
            }
            map.iter_mut()
                .filter(|(keyword, _)| !matches!(keyword.as_str(), "const" | "enum"))
                .for_each(|(_, below)| rename_all(below));
        }
        _ => {}
    }
}

struct Pattern {
    source: String,
    regex: Regex,
}

pub(super) fn compile<'a>(
    _: &'a Map<String, Value>,
    pattern: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    let source = pattern.as_str().unwrap_or_default().to_owned();
    match go_regex::compile(&source) {
        Ok(regex) => Ok(Box::new(Pattern { source, regex })),
        Err(error) => Err(ValidationError::custom(error.to_string())),
    }
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        let message = format!("value does not match pattern '{}'", self.source);
        Err(ValidationError::custom(message))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| self.regex.is_match(text))
    }
}
