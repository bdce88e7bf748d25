//! Reads YAML into a spec as laxly as Fleet does, and says what was passed over.

use fleetlab_manifest::yaml::{self, Key, Kind, Node};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::diagnostic::closest;
use crate::{Diagnostic, Place};

/// The keys and types of a spec. Making one is slow: keep it.
#[derive(Debug)]
pub struct Shape {
    schema: Value,
    stringifies: fn(&[String]) -> bool,
}

impl Shape {
    /// The shape of a type.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let schema = settings
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        Self {
            schema,
            stringifies: |_| false,
        }
    }

    /// Takes a bare number or boolean for a string at the paths that pass the test.
    #[must_use]
    pub(crate) fn stringifying(self, stringifies: fn(&[String]) -> bool) -> Self {
        Self {
            stringifies,
            ..self
        }
    }

    /// Keys match in any letter case, nulls count as absent, and unknown keys give warnings.
    pub fn decode<T: DeserializeOwned>(
        &self,
        file: &str,
        node: &Node,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let mut decoder = Decoder {
            shape: self,
            file,
            path: Vec::new(),
            warnings,
        };
        let value = decoder.value(node, &self.schema)?;
        serde_json::from_value(value).map_err(|error| {
            Diagnostic::error("wrong-type", error.to_string()).at(Place::line(file, node.line))
        })
    }
}

/// A YAML syntax error as a diagnostic.
pub fn syntax_error(file: &str, error: &yaml::Error) -> Diagnostic {
    Diagnostic::error("invalid-yaml", &error.message).at(Place::line(file, error.line))
}

struct Decoder<'a> {
    shape: &'a Shape,
    file: &'a str,
    path: Vec<String>,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Decoder<'_> {
    fn value(&mut self, node: &Node, schema: &Value) -> Result<Value, Diagnostic> {
        let wanted = type_of(schema);
        match (&node.kind, wanted) {
            (_, "object") if node.is_null() => Ok(Map::new().into()),
            (_, "string") if node.is_null() => Ok("".into()),
            (Kind::Mapping(entries), "object") => self.mapping(entries, schema).map(Value::Object),
            (Kind::Sequence(items), "array") => {
                let items = items.iter().enumerate();
                items
                    .map(|(index, item)| self.child(index.to_string(), item, &schema["items"]))
                    .collect()
            }
            (Kind::Scalar { value, text, .. }, _) => match (value, wanted) {
                (Value::String(word), "string") => self.choice(node, word, schema),
                (_, "string") if (self.shape.stringifies)(&self.path) => {
                    Ok(self.stringified(node, value, text).into())
                }
                (Value::Bool(_), "boolean") | (_, "") => Ok(value.clone()),
                (Value::Number(number), "integer") if number.is_i64() => Ok(value.clone()),
                _ => Err(self.wrong_type(node, wanted)),
            },
            (_, "") if schema.get("x-kubernetes-int-or-string").is_none() => Ok(node.to_value()),
            _ => Err(self.wrong_type(node, wanted)),
        }
    }

    fn child(&mut self, step: String, node: &Node, schema: &Value) -> Result<Value, Diagnostic> {
        self.path.push(step);
        let value = self.value(node, schema)?;
        self.path.pop();
        Ok(value)
    }

    fn mapping(
        &mut self,
        entries: &[(Key, Node)],
        schema: &Value,
    ) -> Result<Map<String, Value>, Diagnostic> {
        let mut map = Map::new();
        let last: std::collections::BTreeMap<&str, (&Key, &Node)> = entries
            .iter()
            .map(|(key, node)| (key.name.as_str(), (key, node)))
            .collect();
        for (key, node) in last.into_values() {
            let Some(fields) = schema["properties"].as_object() else {
                let value = self.child(key.name.clone(), node, &schema["additionalProperties"])?;
                map.insert(key.name.clone(), value);
                continue;
            };
            match fields
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(&key.name))
            {
                Some(_) if node.is_null() => {}
                Some((name, field)) => {
                    map.insert(name.clone(), self.child(name.clone(), node, field)?);
                }
                None => self.unknown_key(key, node, schema),
            }
        }
        Ok(map)
    }

    fn choice(&self, node: &Node, word: &str, schema: &Value) -> Result<Value, Diagnostic> {
        let Some(choices) = schema["enum"].as_array() else {
            return Ok(word.into());
        };
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        if choices.contains(&word) {
            return Ok(word.into());
        }
        let noun = if choices.contains(&"Ready") {
            "state"
        } else {
            "value"
        };
        let message = format!("{}: invalid {noun} {word:?}", self.dotted());
        let error = Diagnostic::error("invalid-value", message).at(self.place(node.line));
        Err(error.hint(format!("write one of {}", choices.join(", "))))
    }

    fn stringified(&mut self, node: &Node, value: &Value, written: &str) -> String {
        let text = match value.as_f64() {
            Some(float) if value.is_f64() => (float as f32).to_string(),
            _ => value.to_string(),
        };
        if text != written {
            let message = format!("`{written}` is read as the text `{text}`");
            let warning = Diagnostic::warning("bare-scalar", message).at(self.place(node.line));
            self.warnings
                .push(warning.hint(format!("write \"{written}\", with the quotes")));
        }
        text
    }

    fn wrong_type(&self, node: &Node, wanted: &str) -> Diagnostic {
        let found = match &node.kind {
            Kind::Mapping(_) => "a map",
            Kind::Sequence(_) => "a list",
            Kind::Scalar {
                value: Value::Bool(_),
                ..
            } => "a boolean",
            Kind::Scalar {
                value: Value::Number(_),
                ..
            } => "a number",
            Kind::Scalar {
                value: Value::Null, ..
            } => "null",
            Kind::Scalar { .. } => "a string",
        };
        let expected = match wanted {
            "object" => "a map",
            "array" => "a list",
            "string" => "a string",
            "boolean" => "true or false",
            "integer" => "a whole number",
            _ => "a number or a percentage",
        };
        let subject = match self.path.is_empty() {
            true => "the document".to_owned(),
            false => format!("`{}`", self.dotted()),
        };
        let error = Diagnostic::error(
            "wrong-type",
            format!("{subject} must be {expected}, not {found}"),
        );
        let error = error.at(self.place(node.line));
        match (node.text(), wanted) {
            (Some(text), "string") => error.hint(format!("write \"{text}\", with the quotes")),
            (Some(text), "array") => error.hint(format!("write [{text}]")),
            _ => error,
        }
    }

    fn unknown_key(&mut self, key: &Key, node: &Node, schema: &Value) {
        let name = &key.name;
        // By convention, such a key holds anchors.
        if name.starts_with("x-") || name.starts_with('.') {
            return;
        }
        let place = self.place(key.line);
        if schema["properties"].get("matchLabels").is_some() && node.text().is_some() {
            let message = format!(
                "`{name}` is not under `matchLabels`, so it is ignored and `{}` selects too much",
                self.path.last().map_or("", String::as_str),
            );
            let warning = Diagnostic::warning("selector-without-match-labels", message).at(place);
            let value = node.text().unwrap_or_default();
            self.warnings
                .push(warning.hint(format!("write `matchLabels: {{{name}: {value}}}`")));
            return;
        }
        let message = match self.path.is_empty() {
            true => format!("unknown key `{name}`"),
            false => format!("unknown key `{name}` in `{}`", self.dotted()),
        };
        let hint = self
            .advice(name, schema)
            .unwrap_or_else(|| "nothing reads it: remove it".into());
        self.warnings.push(
            Diagnostic::warning("unknown-key", message)
                .at(place)
                .hint(hint),
        );
    }

    /// What an unknown key was probably meant to be.
    fn advice(&self, name: &str, schema: &Value) -> Option<String> {
        let fields = schema["properties"].as_object()?;
        if name.eq_ignore_ascii_case("targetNamespace") && fields.contains_key("defaultNamespace") {
            return Some(
                "that is a GitRepo's field; here it is `namespace` or `defaultNamespace`".into(),
            );
        }
        if let Some(parent) = fields
            .iter()
            .find(|(_, field)| field["properties"].get(name).is_some())
        {
            return Some(format!("it belongs under `{}`", parent.0));
        }
        let mut above = &self.shape.schema;
        let mut home = None;
        for (depth, step) in self.path.iter().enumerate() {
            if above["properties"].get(name).is_some() {
                home = Some(depth);
            }
            above = above["properties"].get(step).unwrap_or(&above["items"]);
        }
        match (home, closest(name, fields.keys().map(String::as_str))) {
            (Some(0), _) => Some("it belongs at the top level".into()),
            (Some(depth), _) => Some(format!("it belongs beside `{}`", self.path[depth])),
            (None, Some(meant)) => Some(format!("did you mean `{meant}`?")),
            (None, None) if fields.contains_key("values") && fields.contains_key("chart") => {
                Some("if it is one of the chart's values, it belongs under `values`".into())
            }
            (None, None) => None,
        }
    }

    fn dotted(&self) -> String {
        crate::path::dotted(&self.path)
    }

    fn place(&self, line: usize) -> Place {
        Place::line(self.file, line)
    }
}

/// A schema's type apart from null, or nothing if it takes several.
fn type_of(schema: &Value) -> &str {
    let types = &schema["type"];
    types.as_str().or(types[0].as_str()).unwrap_or_default()
}
