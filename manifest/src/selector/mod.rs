//! Label selectors, as objects write them and as queries do.
//!
//! ```
//! use fleetlab_manifest::selector::Selector;
//!
//! let selector: Selector = "env in (dev, test), !legacy".parse()?;
//! assert!(selector.matches(&serde_json::json!({"env": "dev"})));
//! # Ok::<(), fleetlab_manifest::selector::Error>(())
//! ```

mod syntax;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// Why a selector is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Anything that holds labels. A [`Value`] is the map of labels itself, or null.
pub trait Labels {
    /// The value of one label.
    fn label(&self, key: &str) -> Option<&str>;
}

impl Labels for BTreeMap<String, String> {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key).map(String::as_str)
    }
}

impl Labels for Map<String, Value> {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }
}

impl Labels for Value {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }
}

impl<T: Labels + ?Sized> Labels for &T {
    fn label(&self, key: &str) -> Option<&str> {
        (**self).label(key)
    }
}

impl<T: Labels> Labels for Option<T> {
    fn label(&self, key: &str) -> Option<&str> {
        self.as_ref()?.label(key)
    }
}

/// A selector as objects write it. All of its parts must hold, so an empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    #[serde(
        deserialize_with = "or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub match_labels: BTreeMap<String, String>,
    /// Further conditions.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

/// One of a selector's `matchExpressions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Requirement {
    /// The label to look at.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: String,
    /// The values for `In` and `NotIn`.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl LabelSelector {
    /// Checks keys, operators and values as Kubernetes does.
    pub fn compile(&self) -> Result<Selector, Error> {
        let labels = (self.match_labels.iter())
            .map(|(key, value)| Term::new(key, Test::Equals(value.clone())));
        Selector::new(labels.chain(self.match_expressions.iter().map(Requirement::compile)))
    }
}

impl Requirement {
    fn compile(&self) -> Result<Term, Error> {
        let Self {
            key,
            operator,
            values,
        } = self;
        let test = match (operator.as_str(), values.is_empty()) {
            ("In", false) => Test::In(values.clone()),
            ("NotIn", false) => Test::NotIn(values.clone()),
            ("Exists", true) => Test::Exists,
            ("DoesNotExist", true) => Test::DoesNotExist,
            ("In" | "NotIn", true) => {
                return Err(Error(format!("{operator} on {key:?} needs values")));
            }
            ("Exists" | "DoesNotExist", false) => {
                return Err(Error(format!("{operator} on {key:?} takes no values")));
            }
            _ => {
                return Err(Error(format!(
                    "{operator:?} is not a valid label selector operator: \
                     use In, NotIn, Exists or DoesNotExist"
                )));
            }
        };
        Term::new(key, test)
    }
}

/// A valid selector. The default matches everything. Parses from and prints as `a=b,c notin (d)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector {
    terms: Vec<Term>,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    /// The label to look at.
    pub key: String,
    /// What must hold of it.
    pub test: Test,
}

/// What a [`Term`] asks of its label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Test {
    /// `key=value`
    Equals(String),
    /// `key!=value`, which holds without the label too.
    NotEquals(String),
    /// `key in (a,b)`
    In(Vec<String>),
    /// `key notin (a,b)`, which holds without the label too.
    NotIn(Vec<String>),
    /// `key`
    Exists,
    /// `!key`
    DoesNotExist,
    /// `key>1`
    GreaterThan(i64),
    /// `key<1`
    LessThan(i64),
}

impl Selector {
    fn new(terms: impl Iterator<Item = Result<Term, Error>>) -> Result<Self, Error> {
        let mut terms = terms.collect::<Result<Vec<_>, _>>()?;
        terms.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Self { terms })
    }

    /// Whether every term holds.
    pub fn matches(&self, labels: &impl Labels) -> bool {
        self.first_failing(labels).is_none()
    }

    /// The reason that the labels do not match.
    pub fn first_failing(&self, labels: &impl Labels) -> Option<&Term> {
        self.terms
            .iter()
            .find(|term| !term.holds_for(labels.label(&term.key)))
    }

    /// The conditions, ordered by key.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }
}

impl Term {
    fn new(key: &str, mut test: Test) -> Result<Self, Error> {
        if !is_label_key(key) {
            return Err(Error(format!(
                "invalid label key {key:?}: after an optional `dns.prefix/`, use {NAME_RULE}"
            )));
        }
        let values: &[String] = match &mut test {
            Test::Equals(value) | Test::NotEquals(value) => std::slice::from_ref(value),
            Test::In(values) | Test::NotIn(values) => {
                values.sort();
                values.dedup();
                values
            }
            _ => &[],
        };
        match values.iter().find(|value| !is_label_value(value)) {
            Some(value) => Err(Error(format!(
                "invalid label value {value:?}: use {NAME_RULE}"
            ))),
            None => Ok(Self {
                key: key.to_owned(),
                test,
            }),
        }
    }

    /// Whether the term holds when its label has this value, or is absent.
    pub fn holds_for(&self, value: Option<&str>) -> bool {
        let among =
            |values: &[String]| values.iter().any(|allowed| Some(allowed.as_str()) == value);
        let number = || value?.parse::<i64>().ok();
        match &self.test {
            Test::Equals(expected) => value == Some(expected),
            Test::NotEquals(refused) => value != Some(refused),
            Test::In(values) => among(values),
            Test::NotIn(values) => !among(values),
            Test::Exists => value.is_some(),
            Test::DoesNotExist => value.is_none(),
            Test::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
            Test::LessThan(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            Test::Equals(value) => write!(f, "{key}={value}"),
            Test::NotEquals(value) => write!(f, "{key}!={value}"),
            Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
            Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
            Test::Exists => write!(f, "{key}"),
            Test::DoesNotExist => write!(f, "!{key}"),
            Test::GreaterThan(bound) => write!(f, "{key}>{bound}"),
            Test::LessThan(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let terms: Vec<String> = self.terms.iter().map(Term::to_string).collect();
        f.write_str(&terms.join(","))
    }
}

const NAME_RULE: &str =
    "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at both ends";

/// Whether Kubernetes accepts this as a label's value.
pub fn is_label_value(value: &str) -> bool {
    let inner = |c: char| matches!(c, '-' | '_' | '.');
    value.len() <= 63
        && value.chars().all(|c| c.is_ascii_alphanumeric() || inner(c))
        && !value.starts_with(inner)
        && !value.ends_with(inner)
}

/// Whether Kubernetes accepts this as a label's key.
pub fn is_label_key(key: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    let is_dns_part = |part: &str| {
        part.bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !(part.is_empty() || part.starts_with('-') || part.ends_with('-'))
    };
    match key.split_once('/') {
        Some((prefix, name)) => {
            prefix.len() <= 253 && prefix.split('.').all(is_dns_part) && is_name(name)
        }
        None => is_name(key),
    }
}
