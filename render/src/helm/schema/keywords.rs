//! The keywords `pattern` and `format`, as Helm's validator reads them.

use std::sync::OnceLock;

use fleetlab_manifest::go_regex;
use fleetlab_manifest::version::Version;
use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError, Validator};
use serde_json::{Map, Value, json};

use crate::template::functions::is_url;

type Compiled<'a> = Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>>;

/// A keyword that tests strings, and lets other values pass.
struct TextCheck {
    complaint: String,
    passes: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

fn check<'a>(
    complaint: String,
    passes: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Compiled<'a> {
    let passes = Box::new(passes);
    Ok(Box::new(TextCheck { complaint, passes }))
}

pub(super) fn pattern<'a>(
    _: &'a Map<String, Value>,
    source: &'a Value,
    _: Location,
) -> Compiled<'a> {
    let source = source.as_str().unwrap_or_default();
    let regex =
        go_regex::compile(source).map_err(|error| ValidationError::custom(error.to_string()))?;
    let complaint = format!("value does not match pattern '{source}'");
    check(complaint, move |text| regex.is_match(text))
}

/// For the drafts before 2019, in which a format is more than a remark.
pub(super) fn format<'a>(_: &'a Map<String, Value>, name: &'a Value, _: Location) -> Compiled<'a> {
    let name = name.as_str().unwrap_or_default();
    let complaint = format!("value is not valid {name}");
    match name {
        "uri" | "iri" => check(complaint, |text| is_url(text, true)),
        "uri-reference" | "iri-reference" => check(complaint, |text| {
            !text.contains('\\') && is_url(text, false)
        }),
        "regex" => check(complaint, |text| go_regex::compile(text).is_ok()),
        "semver" => check(complaint, |text| Version::parse_strict(text).is_ok()),
        "date"
        | "date-time"
        | "duration"
        | "email"
        | "hostname"
        | "ipv4"
        | "ipv6"
        | "time"
        | "json-pointer"
        | "relative-json-pointer"
        | "uri-template"
        | "uuid" => {
            let (schema, compiled) = (json!({"format": name}), OnceLock::new());
            check(complaint, move |text| {
                let options = || jsonschema::options().should_validate_formats(true);
                let validator: &Option<Validator> =
                    compiled.get_or_init(|| options().build(&schema).ok());
                validator
                    .iter()
                    .all(|validator| validator.is_valid(&text.into()))
            })
        }
        _ => check(complaint, |_| true),
    }
}

impl<'i> Keyword<'i> for TextCheck {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        Err(ValidationError::custom(self.complaint.clone()))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(&self.passes)
    }
}
