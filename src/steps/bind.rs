//! Finds each step of a scenario in the table, before anything runs.

use std::collections::BTreeSet;
use std::path::Path;

use fleetlab_manifest::yaml::{self, Key, Node};
use serde_json::Value;

use super::args::{Args, Body, Clusters};
use super::phrase::Prefixed;
use super::{Definition, Role, Steps, Takes};
use crate::feature::{Attachment, Mistake, Scenario, Step};

const SUGGESTIONS: usize = 3;

/// A step with its definition and its parts.
pub struct Bound<'a> {
    /// Its row of the table.
    pub definition: &'a Definition,
    /// What it says.
    pub args: Args,
    /// Whether it skips the settling.
    pub right_away: bool,
    /// Whether it is a check that a hunt's faults may fairly turn.
    pub barring_faults: bool,
}

impl Steps {
    /// Binds a scenario's steps in order, or gives every mistake in them.
    pub fn bind(&self, scenario: &Scenario) -> Result<Vec<Bound<'_>>, Vec<Mistake>> {
        let (mut bound, mut mistakes) = (Vec::new(), Vec::new());
        for step in &scenario.steps {
            match self.bind_step(&scenario.file, step) {
                Ok(step) => bound.push(step),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        let mut steps = scenario.steps.iter().zip(&bound);
        let checks =
            steps.any(|(step, bound)| bound.definition.role().checks() && !step.in_background);
        if mistakes.is_empty() && !checks {
            let message = "this scenario has no check, so it could not fail: add a `Then` step";
            mistakes.push(Mistake::new(&scenario.file, scenario.line, message));
        }
        if mistakes.is_empty() {
            Ok(bound)
        } else {
            Err(mistakes)
        }
    }

    /// Binds a step that has no keyword and nothing under it.
    pub(crate) fn bind_line(&self, text: &str) -> Result<Bound<'_>, Mistake> {
        let step = Step {
            keyword: String::new(),
            text: text.to_owned(),
            line: 1,
            in_background: false,
            attachment: Attachment::None,
        };
        self.bind_step(Path::new(""), &step)
    }

    pub(super) fn bind_step(&self, file: &Path, step: &Step) -> Result<Bound<'_>, Mistake> {
        let mistake = |message: String| Mistake::new(file, step.line, message);
        let Prefixed {
            right_away,
            barring_faults,
            on,
            rest,
        } = Prefixed::new(&step.text);
        let found = self.definitions().find_map(|definition| {
            let mut forms = definition.forms.iter();
            forms.find_map(|form| Some((definition, form, form.read(rest)?)))
        });
        let (definition, form, parts) = found.ok_or_else(|| mistake(self.unknown(step, rest)))?;
        if on.is_some() && !definition.takes_on {
            let phrase = definition.phrase;
            return Err(mistake(format!(
                "the step `{phrase}` takes no `on …,` prefix"
            )));
        }
        if barring_faults && definition.role() != Role::Check {
            return Err(mistake(
                "only a check of what is there takes the prefix `barring faults,`".into(),
            ));
        }
        let args = Args {
            form: form.0.clone(),
            on: on.unwrap_or(Clusters::Management),
            parts,
            body: body(file, step, definition.takes)?,
        };
        Ok(Bound {
            definition,
            args,
            right_away,
            barring_faults,
        })
    }

    fn unknown(&self, step: &Step, text: &str) -> String {
        let mut ranked: Vec<_> = self
            .definitions()
            .map(|definition| {
                let likeness = definition.forms.iter().map(|form| form.likeness(text));
                (likeness.fold(0.0, f64::max), definition.phrase)
            })
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearest: String = ranked[..SUGGESTIONS]
            .iter()
            .map(|(_, phrase)| format!("\n    {phrase}"))
            .collect();
        format!(
            "unknown step: {} {}\n  the nearest steps are:{nearest}\n  `fleetlab steps` lists them all",
            step.keyword, step.text
        )
    }
}

fn body(file: &Path, step: &Step, takes: Takes) -> Result<Body, Mistake> {
    let problem = match (takes, &step.attachment) {
        (Takes::Nothing, Attachment::None) => return Ok(Body::None),
        (Takes::Text, Attachment::Text { text, .. }) => return Ok(Body::Text(text.clone())),
        (Takes::Table, Attachment::Table(rows)) if rows.len() > 1 => {
            return Ok(Body::Table(rows.clone()));
        }
        (Takes::Yaml | Takes::Manifests, Attachment::Text { text, first_line }) => {
            let documents = documents(file, text, *first_line)?;
            let has_keys =
                |document: &Value| document.as_object().is_some_and(|map| !map.is_empty());
            if documents.is_empty() || !documents.iter().all(has_keys) {
                "the doc string is empty, or not a YAML map: it needs at least one `key: value`"
            } else if takes == Takes::Yaml && documents.len() > 1 {
                "this step takes one YAML document, not several"
            } else {
                return Ok(Body::Yaml(documents));
            }
        }
        (Takes::Nothing, _) => "this step takes no doc string or table",
        (Takes::Table, Attachment::Table(_)) => {
            "the table is empty: it needs a row under its heading"
        }
        (Takes::Table, _) => "this step needs a table under it",
        (Takes::Text | Takes::Yaml | Takes::Manifests, _) => {
            "this step needs a doc string under it, between two lines of \"\"\""
        }
    };
    Err(Mistake::new(file, step.line, problem))
}

/// The documents of a doc string that are not empty.
fn documents(file: &Path, text: &str, first_line: usize) -> Result<Vec<Value>, Mistake> {
    let mistake = |line: usize, message: String| {
        Mistake::new(
            file,
            first_line + line.clamp(1, text.lines().count().max(1)) - 1,
            message,
        )
    };
    let nodes = yaml::parse_nodes(format!("{text}\n"))
        .map_err(|error| mistake(error.line, format!("invalid YAML: {}", error.message)))?;
    if let Some(key) = nodes.iter().find_map(repeated_key) {
        return Err(mistake(
            key.line,
            format!(
                "the key `{}` is given twice, so the first would be ignored",
                key.name
            ),
        ));
    }
    Ok(nodes
        .iter()
        .map(Node::to_value)
        .filter(|document| !document.is_null())
        .collect())
}

fn repeated_key(node: &Node) -> Option<&Key> {
    let mut seen = BTreeSet::new();
    let mut keys = node.entries().iter().map(|(key, _)| key);
    let mut children = node
        .entries()
        .iter()
        .map(|(_, child)| child)
        .chain(node.items());
    keys.find(|key| !key.merged && !seen.insert(&key.name))
        .or_else(|| children.find_map(repeated_key))
}
