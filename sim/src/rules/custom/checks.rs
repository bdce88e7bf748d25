//! The value validations of an OpenAPI schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use fleetlab_manifest::go_regex;
use regex::Regex;
use serde_json::Value;

use super::{cel, formats};
use crate::rules::json::Json;
use crate::rules::validate::{self, At, names};

/// A schema, compiled.
#[derive(Default)]
pub(in crate::rules) struct Checks {
    /// The allowed types, separated by commas. Empty allows any.
    pub(super) types: String,
    nullable: bool,
    keywords: Vec<Keyword>,
    properties: BTreeMap<String, Checks>,
    values: Option<Box<Checks>>,
    items: Option<Box<Checks>>,
    /// The fields that identify an item of a list. A set has none.
    keys: Option<Vec<String>>,
    pub(super) rules: Option<cel::Rules>,
    /// Whether this schema or one below it has rules.
    pub(super) has_rules: bool,
}

enum Keyword {
    Required(Vec<String>),
    Enum(Vec<Value>),
    Format(String),
    Bound {
        limit: f64,
        upper: bool,
        exclusive: bool,
    },
    MultipleOf(f64),
    Text {
        lengths: (usize, usize),
        pattern: Option<(String, OnceLock<Option<Regex>>)>,
    },
    Size {
        least: usize,
        most: usize,
        unit: &'static str,
    },
    AllOf(Vec<Checks>),
    AnyOf(Vec<Checks>),
    OneOf(Vec<Checks>),
    Not(Box<Checks>),
    Embedded,
}

impl Checks {
    pub fn new(schema: &Value) -> Self {
        let mut checks = Self::default();
        let nested = |schema: &Value| schema.is_object().then(|| Box::new(Self::new(schema)));
        for (key, value) in schema.entries() {
            match key.as_str() {
                "type" => value.text().clone_into(&mut checks.types),
                "x-kubernetes-int-or-string" => "integer,string".clone_into(&mut checks.types),
                "nullable" => checks.nullable = *value == true,
                "properties" => {
                    let compiled = value
                        .entries()
                        .map(|(name, schema)| (name.clone(), Self::new(schema)));
                    checks.properties = compiled.collect();
                }
                "additionalProperties" => checks.values = nested(value),
                "items" => checks.items = nested(value),
                "x-kubernetes-list-type" if value != "atomic" => {
                    checks.keys = Some(texts(&schema["x-kubernetes-list-map-keys"]));
                }
                "x-kubernetes-validations" => checks.rules = Some(cel::Rules::new(schema)),
                key => checks.keywords.extend(Keyword::new(key, value, schema)),
            }
        }
        let mut below = checks
            .properties
            .values()
            .chain(checks.values.as_deref())
            .chain(checks.items.as_deref());
        checks.has_rules = checks.rules.is_some() || below.any(|child| child.has_rules);
        checks
    }

    /// Checks a value. What has not changed since `old` passes, whatever the schema now says.
    pub fn check(&self, at: At, old: Option<&Value>) {
        if old == Some(at.value) || self.nullable && !at.is_set() {
            return;
        }
        let found = type_of(at.value);
        let fits = |wanted: &str| wanted == found || wanted == "number" && found == "integer";
        if !self.types.is_empty() && !self.types.split(',').any(fits) {
            wrong_type(at, &self.types, found);
        }
        self.keywords.iter().for_each(|keyword| keyword.check(at));
        if let Some(keys) = &self.keys {
            let mut seen = BTreeSet::new();
            for item in at.items() {
                let identity = identity(item.value, keys);
                if !seen.insert(identity.to_string()) {
                    item.with(&identity).duplicate();
                }
            }
        }
        self.descend(at, old, false, &|checks, at, old| checks.check(at, old));
    }

    /// Checks one property of an object and nothing else.
    pub fn check_property(&self, object: At, old: Option<&Value>, name: &str) {
        if let (Some(checks), true) = (self.properties.get(name), object.get(name).is_set()) {
            checks.check(object.get(name), old.and_then(|old| old.get(name)));
        }
    }

    /// Visits each part of a value that has a schema, together with what it was before.
    pub(super) fn descend(
        &self,
        at: At,
        old: Option<&Value>,
        bracket_keys: bool,
        visit: &dyn Fn(&Self, At, Option<&Value>),
    ) {
        for (name, value) in at.value.entries() {
            let before = old.and_then(|old| old.get(name));
            match (self.properties.get(name), &self.values) {
                (Some(checks), _) => visit(checks, at.field(name, value), before),
                (None, Some(checks)) if bracket_keys => visit(checks, at.key(name), before),
                (None, Some(checks)) => visit(checks, at.field(name, value), before),
                (None, None) => {}
            }
        }
        if let Some(checks) = &self.items {
            let keys = self.keys.as_deref().filter(|keys| !keys.is_empty());
            let key = |item: &Value| Some(identity(item, keys?).to_string());
            let earlier = old.map_or(&[][..], Json::items).iter();
            let earlier: BTreeMap<_, _> =
                earlier.map_while(|item| Some((key(item)?, item))).collect();
            for item in at.items() {
                visit(
                    checks,
                    item,
                    key(item.value).and_then(|key| earlier.get(&key).copied()),
                );
            }
        }
    }
}

impl Keyword {
    fn new(key: &str, value: &Value, schema: &Value) -> Option<Self> {
        let each = || value.items().iter().map(Checks::new).collect();
        let count = |key: &str, absent| schema[key].as_u64().map_or(absent, |count| count as usize);
        // Keywords that act together are compiled at the first of them.
        let is_first =
            |group: &[&str]| group.iter().find(|each| schema.get(each).is_some()) == Some(&key);
        let size = |least, most, unit| {
            is_first(&[least, most]).then(|| Self::Size {
                least: count(least, 0),
                most: count(most, usize::MAX),
                unit,
            })
        };
        Some(match key {
            "required" => Self::Required(texts(value)),
            "enum" => Self::Enum(value.items().to_vec()),
            "format" => Self::Format(value.text().to_owned()),
            "minimum" | "maximum" => {
                let upper = key == "maximum";
                let exclusive = schema[if upper {
                    "exclusiveMaximum"
                } else {
                    "exclusiveMinimum"
                }] == true;
                Self::Bound {
                    limit: value.as_f64()?,
                    upper,
                    exclusive,
                }
            }
            "multipleOf" => Self::MultipleOf(value.as_f64()?),
            "minLength" | "maxLength" | "pattern"
                if is_first(&["minLength", "maxLength", "pattern"]) =>
            {
                Self::Text {
                    lengths: (count("minLength", 0), count("maxLength", usize::MAX)),
                    pattern: schema["pattern"]
                        .as_str()
                        .map(|text| (text.to_owned(), OnceLock::new())),
                }
            }
            "minItems" | "maxItems" => size("minItems", "maxItems", "items")?,
            "minProperties" | "maxProperties" => {
                size("minProperties", "maxProperties", "properties")?
            }
            "allOf" => Self::AllOf(each()),
            "anyOf" => Self::AnyOf(each()),
            "oneOf" => Self::OneOf(each()),
            "not" => Self::Not(Box::new(Checks::new(value))),
            "x-kubernetes-embedded-resource" => Self::Embedded,
            _ => return None,
        })
    }

    fn check(&self, at: At) {
        let should = |rule: String| at.invalid(&format!("{at} in body should {rule}"));
        let must = |rule: &str| {
            at.root()
                .with(&"".into())
                .invalid(&format!("\"{at}\" must {rule}"))
        };
        let passing = |all: &[Checks]| {
            all.iter()
                .filter(|each| at.passes(|| each.check(at, None)))
                .count()
        };
        match (self, at.value) {
            (Self::Required(names), Value::Object(map)) => {
                names
                    .iter()
                    .filter(|name| !map.contains_key(*name))
                    .for_each(|name| at.field(name, &Value::Null).required(""));
            }
            (Self::Enum(choices), value) if !choices.contains(value) => {
                let choices: Vec<_> = choices
                    .iter()
                    .map(|choice| {
                        choice
                            .as_str()
                            .map_or_else(|| choice.to_string(), str::to_owned)
                    })
                    .collect();
                at.unsupported(&choices.iter().map(String::as_str).collect::<Vec<_>>());
            }
            (Self::Format(format), Value::String(text)) if !formats::matches(format, text) => {
                wrong_type(at, format, text)
            }
            (
                &Self::Bound {
                    limit,
                    upper,
                    exclusive,
                },
                Value::Number(number),
            ) => {
                let number = number.as_f64().unwrap_or_default();
                let beyond = if upper {
                    number > limit
                } else {
                    number < limit
                };
                if beyond || exclusive && number == limit {
                    let side = if upper { "less" } else { "greater" };
                    should(format!(
                        "be {side} than {}{limit}",
                        if exclusive { "" } else { "or equal to " }
                    ));
                }
            }
            (Self::MultipleOf(factor), Value::Number(number)) => {
                let quotient = number.as_f64().unwrap_or_default() / factor;
                if (quotient - quotient.round()).abs() > 1e-9 {
                    should(format!("be a multiple of {factor}"));
                }
            }
            (
                Self::Text {
                    lengths: (least, most),
                    pattern,
                },
                Value::String(text),
            ) => {
                let length = text.chars().count();
                if length > *most {
                    at.too_long(*most);
                } else if length < *least {
                    should(format!("be at least {least} chars long"));
                } else if let Some((pattern, compiled)) = pattern {
                    let regex = compiled.get_or_init(|| go_regex::compile(pattern).ok());
                    if !regex.as_ref().is_some_and(|regex| regex.is_match(text)) {
                        should(format!("match '{pattern}'"));
                    }
                }
            }
            (&Self::Size { least, most, unit }, value) => match (unit, value) {
                ("items", Value::Array(items)) => check_size(at, items.len(), least, most, unit),
                ("properties", Value::Object(map)) => check_size(at, map.len(), least, most, unit),
                _ => {}
            },
            (Self::AllOf(all), _) if passing(all) < all.len() => {
                all.iter().for_each(|each| each.check(at, None));
                must("validate all the schemas (allOf)");
            }
            (Self::AnyOf(all), _) if passing(all) == 0 => {
                must("validate at least one schema (anyOf)");
                all.iter().take(1).for_each(|first| first.check(at, None));
            }
            (Self::OneOf(all), _) => match passing(all) {
                0 => {
                    must("validate one and only one schema (oneOf). Found none valid");
                    all.iter().take(1).for_each(|first| first.check(at, None));
                }
                1 => {}
                count => must(&format!(
                    "validate one and only one schema (oneOf). Found {count} valid alternatives"
                )),
            },
            (Self::Not(checks), _) if at.passes(|| checks.check(at, None)) => {
                must("not validate the schema (not)")
            }
            (Self::Embedded, Value::Object(_)) => {
                at.get("apiVersion").require("");
                at.get("kind").require("");
                if at.value["metadata"]["name"].is_string() {
                    validate::metadata(at.get("metadata"), None, names::path_segment);
                }
            }
            _ => {}
        }
    }
}

fn check_size(at: At, size: usize, least: usize, most: usize, unit: &str) {
    if size > most {
        let noun = if most == 1 { "item" } else { "items" };
        at.report(
            "FieldValueTooMany",
            &format!("Too many: {size}"),
            &format!("must have at most {most} {noun}"),
        );
    } else if size < least {
        at.with(&size.into())
            .invalid(&format!("{at} in body should have at least {least} {unit}"));
    }
}

fn wrong_type(at: At, wanted: &str, found: &str) {
    let detail = format!("{at} in body must be of type {wanted}: {found:?}");
    at.report(
        "FieldValueTypeInvalid",
        &format!("Invalid value: {found:?}"),
        &detail,
    );
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn identity(item: &Value, keys: &[String]) -> Value {
    if keys.is_empty() {
        return item.clone();
    }
    keys.iter()
        .filter_map(|key| Some((key.clone(), item.get(key)?.clone())))
        .collect()
}

fn texts(list: &Value) -> Vec<String> {
    list.items()
        .iter()
        .map(|item| item.text().to_owned())
        .collect()
}
