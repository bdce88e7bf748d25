//! What a step says, in the form that its code reads.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

/// The branch of a repository that names none.
pub const DEFAULT_BRANCH: &str = "master";

/// The CLUSTERS of a step.
#[derive(Clone, Debug, PartialEq)]
pub enum Clusters {
    /// `the management cluster`, or no `on …` prefix.
    Management,
    /// `every cluster`: all downstream ones.
    Every,
    /// `clusters "a", "b"`.
    Named(Vec<String>),
    /// `clusters matching "env=prod"`.
    Matching(String),
}

/// The OBJECT of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectName {
    /// `Kind` or `Kind.group`.
    pub kind: String,
    /// The namespace, if one is given.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectName {
    /// From a kind, and `name` or `namespace/name`.
    pub fn new(kind: &str, name: &str) -> Self {
        let (namespace, name) = match name.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None => (None, name),
        };
        Self {
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        }
    }
}

/// The REPO of a step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repo {
    /// The repository's name on `git.test`.
    pub name: String,
    /// The branch.
    pub branch: String,
}

impl Repo {
    /// From `name` or `name@branch`.
    pub fn new(text: &str) -> Self {
        let (name, branch) = text.split_once('@').unwrap_or((text, DEFAULT_BRANCH));
        Self {
            name: name.to_owned(),
            branch: branch.to_owned(),
        }
    }

    /// What manifests call it.
    pub fn url(&self) -> String {
        format!("http://git.test/{}", self.name)
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.branch.as_str() {
            DEFAULT_BRANCH => write!(f, "repository \"{}\"", self.name),
            branch => write!(f, "repository \"{}@{branch}\"", self.name),
        }
    }
}

/// The WRITE of a step: one that the controllers are yet to make.
#[derive(Clone, Debug)]
pub struct Write {
    /// Which write to the object, counted from 1.
    pub nth: u32,
    /// The object.
    pub object: ObjectName,
    /// Its cluster, unless that is the management cluster.
    pub cluster: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Nth(u32),
    Write(Write),
    Text(String),
    Texts(Vec<String>),
    Number(u32),
    Time(Duration),
    Object(ObjectName),
    Repo(Repo),
    Clusters(Clusters),
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    None,
    Text(String),
    Yaml(Vec<Value>),
    Table(Vec<Vec<String>>),
}

/// The parts of one step. Asking for a part that its phrase lacks panics.
#[derive(Clone, Debug)]
pub struct Args {
    pub(super) form: String,
    pub(super) on: Clusters,
    pub(super) parts: Vec<(String, Part)>,
    pub(super) body: Body,
}

macro_rules! parts {
    ($args:expr, $variant:ident) => {
        $args.parts.iter().filter_map(|(name, part)| match part {
            Part::$variant(value) => Some((name.as_str(), value)),
            _ => None,
        })
    };
}

impl Args {
    /// Whether the step chose these words of its phrase.
    pub fn says(&self, words: &str) -> bool {
        self.form.contains(words)
    }

    /// The clusters of the `on …` prefix.
    pub fn on(&self) -> &Clusters {
        &self.on
    }

    /// The text that the phrase calls `"name"`.
    pub fn text(&self, name: &str) -> &str {
        self.required(self.optional_text(name), name)
    }

    /// The text that the phrase calls `"name"`, if the step has it.
    pub fn optional_text(&self, name: &str) -> Option<&str> {
        parts!(self, Text)
            .find(|part| part.0 == name)
            .map(|part| part.1.as_str())
    }

    /// The list that the phrase calls `"name"…`; empty if the step leaves it out.
    pub fn texts(&self, name: &str) -> &[String] {
        parts!(self, Texts)
            .find(|part| part.0 == name)
            .map_or(&[], |part| part.1)
    }

    /// The NUMBER.
    pub fn number(&self) -> u32 {
        *self.required(parts!(self, Number).next(), "NUMBER").1
    }

    /// The NTH, counted from 1. It is 1 if the step has none.
    pub fn nth(&self) -> u32 {
        parts!(self, Nth).next().map_or(1, |part| *part.1)
    }

    /// The WRITE, if the step has one.
    pub fn write(&self) -> Option<&Write> {
        parts!(self, Write).next().map(|part| part.1)
    }

    /// The TIME.
    pub fn time(&self) -> Duration {
        *self.required(parts!(self, Time).next(), "TIME").1
    }

    /// The first OBJECT.
    pub fn object(&self) -> &ObjectName {
        self.required(parts!(self, Object).next(), "OBJECT").1
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &ObjectName> {
        parts!(self, Object).map(|part| part.1)
    }

    /// The second OBJECT.
    pub fn other_object(&self) -> &ObjectName {
        self.required(parts!(self, Object).nth(1), "second OBJECT")
            .1
    }

    /// The REPO.
    pub fn repo(&self) -> &Repo {
        self.required(parts!(self, Repo).next(), "REPO").1
    }

    /// The CLUSTERS inside the phrase.
    pub fn clusters(&self) -> &Clusters {
        self.required(parts!(self, Clusters).next(), "CLUSTERS").1
    }

    /// The doc string of a step that takes text.
    pub fn doc_string(&self) -> &str {
        match &self.body {
            Body::Text(text) => text,
            _ => self.required(None, "text"),
        }
    }

    /// The documents of a step that takes YAML: at least one.
    pub fn documents(&self) -> &[Value] {
        match &self.body {
            Body::Yaml(documents) => documents,
            _ => self.required(None, "YAML"),
        }
    }

    /// The one map of a step that takes a single YAML document.
    pub fn yaml(&self) -> &Value {
        &self.documents()[0]
    }

    /// The heading and the rows, at least one, of a step that takes a table.
    pub fn table(&self) -> (&[String], &[Vec<String>]) {
        match &self.body {
            Body::Table(rows) => (&rows[0], &rows[1..]),
            _ => self.required(None, "table"),
        }
    }

    fn required<T>(&self, part: Option<T>, name: &str) -> T {
        part.unwrap_or_else(|| panic!("the phrase `{}` has no {name}", self.form))
    }
}
