//! `values.schema.json`.

mod pattern;
mod work;

use std::fmt::Write;
use std::sync::OnceLock;

use bytes::Bytes;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::Value as Json;

use super::Error;
use super::instance::Instance;
use crate::template::heap::Heap;
use crate::template::value::{Map, Numbers, Value};
use work::Graph;

const URI: &str = "file:///values.schema.json";

/// A schema, compiled when a render first needs it.
#[derive(Debug)]
pub(super) struct Schema {
    pub source: Bytes,
    compiled: OnceLock<Compiled>,
}

#[derive(Debug)]
enum Compiled {
    Ready(Validator, Graph),
    /// It refers to another document, which Helm would download.
    Incomplete(String),
    Broken(String),
}

impl Schema {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn compile(&self) -> Compiled {
        let mut schema: Json = match serde_json::from_slice(&self.source) {
            Ok(schema) => schema,
            Err(error) => return Compiled::Broken(error.to_string()),
        };
        let dialect = schema
            .as_object_mut()
            .and_then(|schema| schema.remove("$schema"));
        let dialect = dialect.as_ref().and_then(Json::as_str).unwrap_or_default();
        let drafts = [
            ("draft-04", Draft::Draft4),
            ("draft-06", Draft::Draft6),
            ("draft-07", Draft::Draft7),
            ("2019-09", Draft::Draft201909),
        ];
        let draft = drafts.into_iter().find(|(name, _)| dialect.contains(name));
        let draft = draft.map_or(Draft::Draft202012, |(_, draft)| draft);
        pattern::rename_all(&mut schema);
        match jsonschema::options()
            .with_draft(draft)
            .with_keyword(pattern::KEYWORD, pattern::compile)
            .with_base_uri(URI)
            .offline()
            .build(&schema)
        {
            Ok(validator) => match Graph::new(&schema, draft, URI) {
                Ok(graph) => Compiled::Ready(validator, graph),
                Err(error) => Compiled::Broken(error.to_string()),
            },
            Err(error) => match error.kind() {
                ValidationErrorKind::Referencing(jsonschema::ReferencingError::Unretrievable {
                    uri,
                    ..
                }) => Compiled::Incomplete(uri.clone()),
                _ => Compiled::Broken(format!("at '{}': {error}", error.instance_path())),
            },
        }
    }
}

/// Checks each chart's part of `values`. Returns a warning for each schema that cannot be applied.
pub(super) fn validate<'a>(
    heap: &'a Heap,
    root: &Instance<'a>,
    values: Map<'a>,
) -> Result<Vec<String>, Error> {
    let (mut report, mut warnings) = (String::new(), Vec::new());
    let mut pending = vec![(root, values)];
    while let Some((
        Instance {
            chart,
            name,
            children,
            ..
        },
        values,
    )) = pending.pop()
    {
        pending.extend(
            children
                .iter()
                .rev()
                .filter_map(|child| Some((child, values.get(child.name)?.as_map()?))),
        );
        let Some(schema) = &chart.schema else {
            continue;
        };
        let problems = match schema.compiled.get_or_init(|| schema.compile()) {
            Compiled::Ready(validator, graph) => {
                let values = Value::Map(values).to_json(heap, Numbers::Integers)?;
                graph.afford(&values).map_err(|excess| {
                    Error::Other(format!("the values.schema.json of {name} {excess}"))
                })?;
                if validator.is_valid(&values) {
                    continue;
                }
                validator
                    .iter_errors(&values)
                    .map(|error| describe(&error))
                    .collect()
            }
            Compiled::Broken(problem) => vec![format!(
                "values.schema.json is not a valid schema: {problem}"
            )],
            Compiled::Incomplete(uri) => {
                warnings.push(format!(
                    "the values of {name} were not checked: its values.schema.json refers to {uri}"
                ));
                continue;
            }
        };
        let _ = writeln!(report, "{name}:\n- {}", problems.join("\n- "));
    }
    if report.is_empty() {
        Ok(warnings)
    } else {
        Err(Error::Schema(report))
    }
}

/// In Helm's words for the common mistakes, and never with the value, which may be a secret.
fn describe(error: &ValidationError<'_>) -> String {
    let problem = match error.kind() {
        ValidationErrorKind::Required { property } => format!(
            "missing property '{}'",
            property.as_str().unwrap_or_default()
        ),
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            format!(
                "additional properties '{}' not allowed",
                unexpected.join("', '")
            )
        }
        _ => error.masked().to_string(),
    };
    format!("at '{}': {problem}", error.instance_path())
}
