//! `Chart.yaml`.

use std::collections::BTreeMap;

use fleetlab_manifest::Files;
use fleetlab_manifest::version::Version;
use fleetlab_manifest::yaml::{self, Kind, Node};
use serde::Serialize;
use serde_json::Value;

use super::Error;
use crate::template::format::is_printable;

/// The contents of `Chart.yaml`. It serializes as Helm's does.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub home: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintainers: Vec<Maintainer>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub icon: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tags: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kube_version: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
    /// `application`, `library` or empty.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub chart_type: String,
}

/// An entry of `maintainers`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Maintainer {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub email: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
}

/// An entry of `dependencies`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Dependency {
    pub name: String,
    /// A range of versions.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    pub repository: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub import_values: Vec<Value>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub alias: String,
}

type Read<T> = Result<T, yaml::Error>;

impl Metadata {
    /// Reads and checks `Chart.yaml`, and the `requirements.yaml` of older charts.
    pub(super) fn read(files: &Files) -> Result<Self, Error> {
        let source = files
            .get("Chart.yaml")
            .ok_or(Error::Other("Chart.yaml file is missing".into()))?;
        let mut metadata = Self::parse(source).map_err(|error| Error::yaml("Chart.yaml", error))?;
        if let Some(source) = files.get("requirements.yaml") {
            let listed = Dependency::parse_list(source);
            metadata.dependencies =
                listed.map_err(|error| Error::yaml("requirements.yaml", error))?;
        }
        Ok(metadata)
    }

    fn parse(source: &[u8]) -> Read<Self> {
        let root = yaml::parse_node(source)?;
        let fields = Fields::of(&root)?;
        let annotations = fields.get("annotations").map(Fields::of).transpose()?;
        let annotations = annotations
            .iter()
            .flat_map(|annotations| annotations.0.entries());
        let metadata = Self {
            name: fields.line("name")?,
            home: fields.line("home")?,
            sources: fields.list("sources", line)?,
            version: fields.line("version")?,
            description: fields.line("description")?,
            keywords: fields.list("keywords", line)?,
            maintainers: fields.list("maintainers", |node| {
                let fields = Fields::of(node)?;
                Ok(Maintainer {
                    name: fields.line("name")?,
                    email: fields.line("email")?,
                    url: fields.line("url")?,
                })
            })?,
            icon: fields.line("icon")?,
            api_version: Some(fields.line("apiVersion")?)
                .filter(|version| !version.is_empty())
                .unwrap_or("v1".into()),
            condition: fields.line("condition")?,
            tags: fields.line("tags")?,
            app_version: fields.line("appVersion")?,
            deprecated: fields.flag("deprecated")?,
            annotations: annotations
                .map(|(key, node)| Ok((key.name.clone(), text(node)?)))
                .collect::<Read<_>>()?,
            kube_version: fields.line("kubeVersion")?,
            dependencies: Dependency::list(&fields)?,
            chart_type: fields.line("type")?,
        };
        let Self {
            name,
            version,
            chart_type,
            ..
        } = &metadata;
        let (field, problem) = match (&**name, &**chart_type) {
            ("", _) => ("name", "is required".into()),
            _ if matches!(&**name, "." | "..") || name.contains('/') => {
                ("name", format!("{name:?} is invalid"))
            }
            _ if version.is_empty() => ("version", "is required".into()),
            _ if Version::parse(version).is_err() => ("version", format!("{version:?} is invalid")),
            (_, "" | "application" | "library") => return Ok(metadata),
            _ => ("type", "must be application or library".into()),
        };
        Err(fields
            .get(field)
            .unwrap_or(&root)
            .error(format!("validation: chart.metadata.{field} {problem}")))
    }
}

impl Dependency {
    /// The name that its values and templates go by.
    pub fn alias_or_name(&self) -> &str {
        if self.alias.is_empty() {
            &self.name
        } else {
            &self.alias
        }
    }

    /// Whether a chart of this version will do.
    pub(super) fn admits(&self, version: &str) -> bool {
        super::render::is_in_range(version, &self.version)
    }

    /// For each import, the path in the subchart's values and the path in the parent's.
    pub(super) fn imports(&self) -> impl Iterator<Item = (String, &str)> {
        self.import_values.iter().filter_map(|import| match import {
            Value::String(name) => Some((format!("exports.{name}"), ".")),
            paths => Some((paths["child"].as_str()?.into(), paths["parent"].as_str()?)),
        })
    }

    /// Reads the `dependencies` of a file.
    pub(super) fn parse_list(source: &[u8]) -> Read<Vec<Self>> {
        Fields::of(&yaml::parse_node(source)?)?.list("dependencies", Self::parse)
    }

    fn list(fields: &Fields<'_>) -> Read<Vec<Self>> {
        let all = fields.list("dependencies", Self::parse)?;
        let mut names = std::collections::BTreeSet::new();
        for (dependency, node) in all
            .iter()
            .zip(fields.get("dependencies").map_or(&[][..], Node::items))
        {
            let name = dependency.alias_or_name();
            if !names.insert(name) {
                return Err(node.error(format!(
                    "more than one dependency with name or alias {name:?}"
                )));
            }
        }
        Ok(all)
    }

    fn parse(node: &Node) -> Read<Self> {
        let fields = Fields::of(node)?;
        let (name, alias) = (fields.line("name")?, fields.line("alias")?);
        if !alias
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        {
            return Err(node.error(format!(
                "dependency {name:?} has disallowed characters in the alias"
            )));
        }
        Ok(Self {
            name,
            version: fields.line("version")?,
            repository: fields.line("repository")?,
            condition: fields.line("condition")?,
            tags: fields.list("tags", line)?,
            enabled: fields.flag("enabled")?,
            import_values: fields.list("import-values", |node| Ok(node.to_value()))?,
            alias,
        })
    }
}

/// A mapping read as Go reads a struct: names in any letter case, and null for "left out".
struct Fields<'n>(&'n Node);

impl<'n> Fields<'n> {
    fn of(node: &'n Node) -> Read<Self> {
        match node.kind {
            Kind::Mapping(_) => Ok(Self(node)),
            _ if node.is_null() => Ok(Self(node)),
            _ => Err(node.error("expected a map")),
        }
    }

    fn get(&self, name: &str) -> Option<&'n Node> {
        let entry = self
            .0
            .entries()
            .iter()
            .rfind(|(key, _)| key.name.eq_ignore_ascii_case(name));
        entry.map(|(_, node)| node).filter(|node| !node.is_null())
    }

    fn line(&self, name: &str) -> Read<String> {
        self.get(name).map_or(Ok(String::new()), line)
    }

    fn flag(&self, name: &str) -> Read<bool> {
        self.get(name).map_or(Ok(false), Node::deserialize)
    }

    fn list<T>(&self, name: &str, item: fn(&Node) -> Read<T>) -> Read<Vec<T>> {
        match self.get(name) {
            None => Ok(Vec::new()),
            Some(Node {
                kind: Kind::Sequence(items),
                ..
            }) => items.iter().map(item).collect(),
            Some(other) => Err(other.error(format!("{name} must be a list"))),
        }
    }
}

/// A scalar where Go expects a string. A float is cut to 32 bits first: `1.10` gives `1.1`.
pub(super) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map(|float| (float as f32).to_string())
        }
        other => Some(other.to_string()),
    }
}

fn text(node: &Node) -> Read<String> {
    scalar_text(&node.to_value()).ok_or_else(|| node.error("expected a string"))
}

/// Text with only plain spaces and printable characters.
fn line(node: &Node) -> Read<String> {
    let spaced = |c: char| if c.is_whitespace() { ' ' } else { c };
    Ok(text(node)?
        .chars()
        .map(spaced)
        .filter(|&c| is_printable(c))
        .collect())
}
