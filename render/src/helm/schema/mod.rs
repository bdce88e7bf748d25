//! `values.schema.json`.

mod keywords;
mod rewrite;
mod work;

use std::fmt::Write;
use std::sync::OnceLock;

use bytes::Bytes;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{
    Draft, PatternOptions, PatternSyntax, ReferencingError, ValidationError, Validator,
};
use serde_json::Value as Json;

use super::Error;
use super::instance::Instance;
use crate::template::heap::Heap;
use crate::template::value::{Map, Numbers, Value};
use work::Graph;

const URI: &str = "file:///values.schema.json";
/// How many missing documents a schema is compiled anew to do without.
const MOST_MISSING: usize = 8;

/// A schema, compiled when a render first needs it.
#[derive(Debug)]
pub(super) struct Schema {
    pub source: Bytes,
    compiled: OnceLock<Result<Compiled, String>>,
}

#[derive(Debug)]
struct Compiled {
    /// None if nothing can be checked without the `missing` documents.
    checker: Option<(Validator, Graph)>,
    /// The other documents that it refers to, which Helm would download.
    missing: Vec<String>,
}

impl Schema {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn compile(&self) -> Result<Compiled, String> {
        let mut schema: Json =
            serde_json::from_slice(&self.source).map_err(|error| error.to_string())?;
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
        rewrite::as_helm_reads(&mut schema).map_err(|error| error.to_string())?;
        // With formats off, the meta-schemas do not hold patterns to ECMAScript's syntax.
        let mut options = jsonschema::options()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::regex().syntax(PatternSyntax::Engine))
            .with_keyword("pattern", keywords::pattern)
            .with_base_uri(URI)
            .offline();
        if matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7) {
            options = options.with_keyword("format", keywords::format);
        }
        let mut missing = Vec::new();
        let checker = loop {
            let error = match options.build(&schema) {
                Ok(validator) => {
                    let graph =
                        Graph::new(&schema, draft, URI).map_err(|error| error.to_string())?;
                    break Some((validator, graph));
                }
                Err(error) => error,
            };
            match error.kind() {
                ValidationErrorKind::Referencing(ReferencingError::Unretrievable {
                    uri, ..
                }) => {
                    missing.push(uri.clone());
                    if missing.len() > MOST_MISSING || !rewrite::do_without(&mut schema, uri) {
                        break None;
                    }
                }
                _ if missing.is_empty() => {
                    return Err(format!("at '{}': {error}", error.instance_path()));
                }
                _ => break None,
            }
        };
        missing.sort();
        Ok(Compiled { checker, missing })
    }
}

impl Compiled {
    fn warning(&self, chart: &str) -> Option<String> {
        let (extent, uri) = match (&self.checker, &self.missing[..]) {
            (_, []) => return None,
            (Some(_), missing) => ("only partly", missing.join(" and ")),
            (None, _) => ("not", "other documents".into()),
        };
        Some(format!(
            "the values of {chart} were {extent} checked: its values.schema.json refers to {uri}"
        ))
    }

    fn problems<'a>(
        &self,
        heap: &'a Heap,
        chart: &str,
        values: Map<'a>,
    ) -> Result<Vec<String>, Error> {
        let Some((validator, graph)) = &self.checker else {
            return Ok(Vec::new());
        };
        let values = Value::Map(values).to_json(heap, Numbers::Integers)?;
        let refuse = |excess| Error::Other(format!("the values.schema.json of {chart} {excess}"));
        graph.afford(&values).map_err(refuse)?;
        if validator.is_valid(&values) {
            return Ok(Vec::new());
        }
        Ok(validator
            .iter_errors(&values)
            .map(|error| describe(&error))
            .collect())
    }
}

/// Checks each chart's part of `values`. Returns a warning for each schema that lacks a part.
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
            Ok(compiled) => {
                warnings.extend(compiled.warning(name));
                compiled.problems(heap, name, values)?
            }
            Err(problem) => vec![format!(
                "values.schema.json is not a valid schema: {problem}"
            )],
        };
        if problems.is_empty() {
            continue;
        }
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
