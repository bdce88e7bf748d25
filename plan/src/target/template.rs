//! Fills in `${ }` for one cluster.
//!
//! Fleet writes the values as YAML, runs that text as one template and parses the result, so the
//! emitter's quotes and folds show through and an action can span keys. Only the values that hold
//! an action make that journey here, unless the result shows that the others took part.

use std::sync::OnceLock;

use fleetlab_manifest::yaml::{self, Node};
use fleetlab_render::template::{self, Entropy, Functions, MissingKey, Options, Template};
use serde_json::{Map, Value, json};

use crate::spec::{HelmOptions, Labels, Values};
use crate::values::{any_text, any_text_in, round_numbers};
use crate::{Cluster, path};

const OLD_FORM: &str = "global.fleet.clusterLabels.";

type Object = Map<String, Value>;

/// Why a template failed, and the option that holds it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub path: Vec<String>,
    pub message: String,
    pub hint: Option<String>,
}

/// What one cluster's templates see.
pub struct Run {
    context: Value,
    entropy: Entropy,
    /// Whether a template has used the time or randomness.
    pub impure: bool,
}

/// The values of one merge of options, ready to be filled in.
#[derive(Debug)]
pub struct ValuesTemplate {
    values: Values,
    reads_labels: bool,
    has_actions: bool,
    /// The values that hold actions, and their template.
    sparse: Option<(Object, Template)>,
    whole: OnceLock<Result<(String, Template), Failure>>,
    keys: Vec<(String, Result<Template, template::Error>)>,
}

pub fn has_action(text: &str) -> bool {
    text.contains("${")
}

pub fn compile(text: &str) -> Result<Template, template::Error> {
    let options = Options {
        delimiters: ("${", "}"),
        functions: Functions::Sprig,
        missing_key: MissingKey::Error,
    };
    Template::parse("values", text, options)
}

/// Whether a label or annotation is kept from templates and BundleDeployments.
pub fn is_internal(key: &str) -> bool {
    key.starts_with("kubectl.kubernetes.io/") || key.contains("cattle.io/")
}

/// The labels that templates see.
pub fn visible_labels(cluster: &Cluster) -> impl Iterator<Item = (&String, &String)> {
    cluster.labels.iter().filter(|(key, _)| {
        !is_internal(key)
            || key.starts_with("fleet.cattle.io/")
            || key.starts_with("management.cattle.io/")
    })
}

impl Run {
    pub fn new(cluster: &Cluster, entropy: Entropy) -> Self {
        let text = |(key, value): (&String, &String)| (key.clone(), Value::from(value.as_str()));
        let annotations = cluster
            .annotations
            .iter()
            .filter(|(key, _)| !is_internal(key));
        let mut context =
            json!({"ClusterName": cluster.name, "ClusterNamespace": cluster.namespace});
        context["ClusterLabels"] = visible_labels(cluster).map(text).collect();
        context["ClusterAnnotations"] = annotations.map(text).collect();
        context["ClusterValues"] = Value::Object((*cluster.template_values).clone());
        Self {
            context,
            entropy,
            impure: false,
        }
    }

    /// Runs a template that stands alone at `path`.
    pub fn text(
        &mut self,
        template: &Result<Template, template::Error>,
        path: &[&str],
    ) -> Result<String, Failure> {
        let path = || path.iter().map(|step| (*step).to_owned()).collect();
        let template = template
            .as_ref()
            .map_err(|error| Failure::of(error, path()))?;
        self.execute(template)
            .map_err(|error| Failure::of(&error, path()))
    }

    fn execute(&mut self, template: &Template) -> Result<String, template::Error> {
        let output = template.execute(&self.context, &self.entropy)?;
        self.impure |= !output.impurity.is_pure();
        Ok(output.text)
    }
}

impl ValuesTemplate {
    pub fn new(helm: &HelmOptions) -> Self {
        let values = helm.values.clone();
        let has_actions = !helm.disable_pre_process && any_text_in(&values, &has_action);
        let keys = helm
            .template_values
            .iter()
            .filter(|_| !helm.disable_pre_process);
        Self {
            reads_labels: any_text_in(&values, &|text| text.starts_with(OLD_FORM)),
            sparse: has_actions.then(|| sparse_template(&values)).flatten(),
            whole: OnceLock::new(),
            keys: keys
                .map(|(key, text)| (key.clone(), compile(text)))
                .collect(),
            has_actions,
            values,
        }
    }

    /// Whether a value is `global.fleet.clusterLabels.KEY`.
    pub fn reads_labels(&self) -> bool {
        self.reads_labels
    }

    /// Whether there is a template to run.
    pub fn has_templates(&self) -> bool {
        self.has_actions || !self.keys.is_empty()
    }

    /// The values with `global.fleet.clusterLabels.KEY` replaced.
    pub fn with_labels(&self, cluster: &Cluster) -> Values {
        let mut values = self.values.clone();
        if self.reads_labels {
            let labels = visible_labels(cluster).map(|(key, value)| (key.clone(), value.clone()));
            replace_labels(values.to_mut(), &labels.collect());
        }
        values
    }

    /// Runs the templates over the result of [`with_labels`](Self::with_labels).
    pub fn fill(&self, values: Values, run: &mut Run) -> Result<Values, Failure> {
        let mut values = values.into_map();
        if self.has_actions && self.fill_sparse(&mut values, run).is_none() {
            values = self.fill_whole(values, run)?;
        }
        for (key, template) in &self.keys {
            let path = ["helm", "templateValues", key];
            let text = run.text(template, &path)?;
            let value = parse(&text).map_err(|error| {
                Failure::not_yaml(&error.message, path.map(str::to_owned).to_vec())
            })?;
            values.insert(key.clone(), value);
        }
        Ok(values.into())
    }

    /// Changes nothing unless it succeeds.
    fn fill_sparse(&self, values: &mut Object, run: &mut Run) -> Option<()> {
        let (shape, template) = self.sparse.as_ref()?;
        let Value::Object(filled) = parse(&run.execute(template).ok()?).ok()? else {
            return None;
        };
        same_keys(shape, &filled).then(|| overlay(values, shape, filled))
    }

    fn fill_whole(&self, values: Object, run: &mut Run) -> Result<Object, Failure> {
        let compile_whole = || {
            let text = yaml::to_string(&Value::Object(values));
            match compile(&text) {
                Ok(template) => Ok((text, template)),
                Err(error) => Err(Failure::of(&error, path_of_error(&text, &error))),
            }
        };
        let own = OnceLock::new();
        let compiled = if self.reads_labels { &own } else { &self.whole };
        let (text, template) = compiled
            .get_or_init(compile_whole)
            .as_ref()
            .map_err(Clone::clone)?;
        let output = run.execute(template);
        let output = output.map_err(|error| Failure::of(&error, path_of_error(text, &error)))?;
        match parse(&output) {
            Ok(Value::Object(filled)) => Ok(filled),
            Ok(Value::Null) => Ok(Object::new()),
            Ok(_) => Err(Failure::not_yaml(
                "the result is not a map",
                path_at(text, 0),
            )),
            Err(error) => Err(Failure::not_yaml(&error.message, path_at(text, error.line))),
        }
    }
}

impl Failure {
    fn of(error: &template::Error, path: Vec<String>) -> Self {
        let expression = error.frames.first().map_or("", |frame| &frame.expression);
        let (cause, option) = (&error.message, path::dotted(&path));
        let subject = if path[0] == "helm" {
            "helm values template"
        } else {
            "template"
        };
        let message = match expression {
            "" => format!("failed to parse {subject}: {option}: {cause}"),
            _ => format!("failed to render {subject}: {option}: at <{expression}>: {cause}"),
        };
        Self {
            hint: advice(cause, expression),
            message,
            path,
        }
    }

    fn not_yaml(cause: &str, path: Vec<String>) -> Self {
        let option = path::dotted(&path);
        Self {
            message: format!(
                "failed to interpret rendered template as helm values: {option}: {cause}"
            ),
            hint: Some(
                "a result is read as YAML: end the action with `| quote` to keep it text".into(),
            ),
            path,
        }
    }
}

fn advice(cause: &str, expression: &str) -> Option<String> {
    if let Some(key) = cause.strip_prefix("map has no entry for key ") {
        let map = expression
            .split_once(&format!(".{}", key.trim_matches('"')))?
            .0;
        return Some(match map {
            "" | "$" => "templates see .ClusterName, .ClusterNamespace, .ClusterLabels, \
                         .ClusterAnnotations and .ClusterValues"
                .to_owned(),
            _ => format!("give the cluster that key, or write `${{ get {map} {key} }}`"),
        });
    }
    expression
        .is_empty()
        .then(|| match cause.contains("unterminated") {
            true => {
                "Fleet folds long values at 80 columns, even inside a string: move this one to \
                 `helm.templateValues`"
                    .to_owned()
            }
            false => {
                "to keep `${…}` as text, write `${ \"${…}\" }` or set `helm.disablePreProcess`"
                    .to_owned()
            }
        })
}

fn parse(text: &str) -> Result<Value, yaml::Error> {
    let mut value = yaml::parse(text)?;
    round_numbers(&mut value);
    Ok(value)
}

fn replace_labels(map: &mut Object, labels: &Labels) {
    for value in map.values_mut() {
        match value {
            Value::String(text) => {
                if let Some(key) = text.strip_prefix(OLD_FORM) {
                    *text = labels.get(key).cloned().unwrap_or_default();
                }
            }
            Value::Object(map) => replace_labels(map, labels),
            Value::Array(items) => {
                let maps = items.iter_mut().filter_map(Value::as_object_mut);
                maps.for_each(|map| replace_labels(map, labels));
            }
            _ => {}
        }
    }
}

fn sparse_template(values: &Object) -> Option<(Object, Template)> {
    let shape = with_actions(values)?;
    let reaches_out = |text: &str| text.starts_with(OLD_FORM) || text.trim_end().ends_with("-}");
    if any_text_in(&shape, &reaches_out) {
        return None;
    }
    let template = compile(&yaml::to_string(&Value::Object(shape.clone()))).ok()?;
    Some((shape, template))
}

/// The entries that hold an action, with lists kept whole. Nothing if a key holds one.
fn with_actions(map: &Object) -> Option<Object> {
    let holding = map
        .iter()
        .filter(|(key, value)| has_action(key) || any_text(value, &has_action));
    let entries = holding.map(|(key, value)| match value {
        _ if has_action(key) => None,
        Value::Object(map) => Some((key.clone(), with_actions(map)?.into())),
        _ => Some((key.clone(), value.clone())),
    });
    entries.collect()
}

fn same_keys(shape: &Object, filled: &Object) -> bool {
    shape.keys().eq(filled.keys())
        && shape.values().zip(filled.values()).all(|pair| match pair {
            (Value::Object(shape), filled) => {
                filled.as_object().is_some_and(|map| same_keys(shape, map))
            }
            _ => true,
        })
}

fn overlay(values: &mut Object, shape: &Object, filled: Object) {
    for (shape, (key, filled)) in shape.values().zip(filled) {
        match (&mut values[&key], shape, filled) {
            (Value::Object(values), Value::Object(shape), Value::Object(filled)) => {
                overlay(values, shape, filled);
            }
            (value, _, filled) => *value = filled,
        }
    }
}

fn path_of_error(text: &str, error: &template::Error) -> Vec<String> {
    path_at(text, error.frames.last().map_or(0, |frame| frame.line))
}

/// The option that is written on a line of the values' YAML.
fn path_at(text: &str, line: usize) -> Vec<String> {
    fn step(node: &Node, line: usize) -> Option<(String, &Node)> {
        let entry = node.entries().iter().rfind(|(key, _)| key.line <= line);
        let index = node.items().iter().rposition(|item| item.line <= line);
        (entry.map(|(key, node)| (key.name.clone(), node)))
            .or(index.map(|index| (index.to_string(), &node.items()[index])))
    }
    let mut path = vec!["helm".to_owned(), "values".to_owned()];
    let document = yaml::parse_node(text).ok();
    let mut node = document.as_ref();
    while let Some((name, child)) = node.and_then(|node| step(node, line)) {
        path.push(name);
        node = Some(child);
    }
    path
}
