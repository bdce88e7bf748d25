//! Choosing objects by patterns of their identity, and by labels and annotations.

use fleetlab_manifest::go_regex::{self, Regex};
use fleetlab_manifest::selector::{Labels, Selector};
use serde::Deserialize;

use super::resource::{Id, Resource};
use super::tree::Tree;

/// A patch's `target`, or a replacement's `select` or `reject`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    group: String,
    version: String,
    kind: String,
    pub name: String,
    namespace: String,
    label_selector: String,
    annotation_selector: String,
}

pub struct Matcher<'a> {
    group: Pattern<'a>,
    version: Pattern<'a>,
    kind: Pattern<'a>,
    name: Pattern<'a>,
    namespace: Pattern<'a>,
    labels: Selector,
    annotations: Selector,
}

impl Target {
    pub fn compile(&self) -> Result<Matcher<'_>, String> {
        let whole = |pattern| Pattern::new(pattern, "^(?:", ")$");
        let selector = |text: &str| text.parse::<Selector>().map_err(|error| error.to_string());
        Ok(Matcher {
            group: whole(&self.group)?,
            version: whole(&self.version)?,
            kind: whole(&self.kind)?,
            name: whole(&self.name)?,
            namespace: whole(&self.namespace)?,
            labels: selector(&self.label_selector)?,
            annotations: selector(&self.annotation_selector)?,
        })
    }

    pub fn asks_identity(&self) -> bool {
        [
            &self.group,
            &self.version,
            &self.kind,
            &self.name,
            &self.namespace,
        ]
        .iter()
        .any(|pattern| !pattern.is_empty())
    }

    pub fn asks_metadata(&self) -> bool {
        !self.label_selector.is_empty() || !self.annotation_selector.is_empty()
    }
}

impl Matcher<'_> {
    /// As a patch chooses: by the first or the present name, and likewise by namespace.
    pub fn matches(&self, resource: &Resource) -> bool {
        let (now, first) = (resource.id(), resource.original_id());
        self.matches_kind(now)
            && (self.name.matches(now.name) || self.name.matches(first.name))
            && (self.namespace.matches(now.namespace) || self.namespace.matches(first.namespace))
            && self.matches_metadata(resource)
    }

    /// As a replacement chooses: by any one identity, the present one with its namespace as written.
    pub fn matches_some_identity(&self, resource: &Resource) -> bool {
        let now = Id {
            namespace: resource.namespace(),
            ..resource.id()
        };
        resource.former_ids().chain([now]).any(|id| {
            self.matches_kind(id)
                && self.name.matches(id.name)
                && self.namespace.matches(id.namespace)
        })
    }

    pub fn matches_metadata(&self, resource: &Resource) -> bool {
        let metadata = &resource.tree["metadata"];
        self.labels.matches(&metadata["labels"])
            && self.annotations.matches(&metadata["annotations"])
    }

    fn matches_kind(&self, id: Id) -> bool {
        self.kind.matches(id.kind)
            && self.group.matches(id.group)
            && self.version.matches(id.version)
    }
}

impl Labels for Tree {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key).map(Self::text)
    }
}

/// A regular expression. Nearly all are plain names, which are not worth compiling.
pub enum Pattern<'a> {
    /// Text in which only `.` is special.
    Name(&'a str),
    Regex(Regex),
}

impl<'a> Pattern<'a> {
    /// If it has to be compiled, the pattern goes between `before` and `after`.
    pub fn new(pattern: &'a str, before: &str, after: &str) -> Result<Self, String> {
        if pattern
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-_/:@".contains(&byte))
        {
            return Ok(Self::Name(pattern));
        }
        let regex = go_regex::compile(&[before, pattern, after].concat());
        regex.map(Self::Regex).map_err(|error| error.to_string())
    }

    /// Whether all of the text matches. An empty pattern asks nothing.
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Name(name) => name.is_empty() || after_name(name, text) == Some(""),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    pub fn occurs_in(&self, text: &str) -> bool {
        match self {
            Self::Name(name) => (0..=text.len()).any(|start| {
                text.get(start..)
                    .and_then(|rest| after_name(name, rest))
                    .is_some()
            }),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

/// The rest of a text that starts with a [`Pattern::Name`].
pub fn after_name<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text.chars();
    let matches = name
        .chars()
        .all(|wanted| rest.next().is_some_and(|c| c == wanted || wanted == '.'));
    matches.then_some(rest.as_str())
}
