//! The kustomization file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::decode::{self, Lined};
use super::fields::FieldSpec;
use super::generate::{Generator, GeneratorOptions};
use super::images::Image;
use super::loader::Folder;
use super::order::SortOptions;
use super::patch::Patch;
use super::replace::Replacement;
use super::transform::Replicas;
use super::vars::Var;
use super::{Outcome, Problem};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub type Pairs = BTreeMap<String, String>;
type Entries<T> = Vec<Lined<T>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kustomization {
    #[serde(skip)]
    pub file: String,
    api_version: String,
    kind: String,
    metadata: Option<Metadata>,
    pub resources: Entries<String>,
    bases: Entries<String>,
    pub components: Entries<String>,
    pub configurations: Entries<String>,
    pub crds: Entries<String>,
    pub openapi: Lined<Pairs>,
    pub config_map_generator: Entries<Generator>,
    pub secret_generator: Entries<Generator>,
    pub generator_options: GeneratorOptions,
    pub generators: Entries<String>,
    pub patches_strategic_merge: Entries<String>,
    pub patches: Entries<Patch>,
    pub namespace: Lined<String>,
    pub name_prefix: Lined<String>,
    pub name_suffix: Lined<String>,
    pub labels: Entries<Labels>,
    pub common_labels: Lined<Pairs>,
    pub common_annotations: Lined<Pairs>,
    pub patches_json6902: Entries<Patch>,
    pub replicas: Entries<Replicas>,
    pub images: Entries<Image>,
    image_tags: Entries<Image>,
    pub replacements: Entries<Replacement>,
    pub transformers: Entries<String>,
    pub validators: Entries<String>,
    pub vars: Entries<Var>,
    pub sort_options: Option<Lined<SortOptions>>,
    pub build_metadata: Vec<String>,
    helm_globals: Option<IgnoredAny>,
    helm_charts: Entries<IgnoredAny>,
    helm_chart_inflation_generator: Entries<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: Pairs,
    annotations: Pairs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Labels {
    pub pairs: Pairs,
    pub include_selectors: bool,
    pub include_templates: bool,
    pub fields: Vec<FieldSpec>,
}

impl Kustomization {
    /// Reads the folder's kustomization, if it has one.
    pub fn find(folder: &Folder) -> Outcome<Option<Self>> {
        let mut files = Vec::new();
        for name in FILE_NAMES {
            files.extend(folder.find(name)?);
        }
        let Some(file) = files.pop() else {
            return Ok(None);
        };
        let refuse = |line, message: &str| Err(Problem::from(message).at(&file.path, line).into());
        if let Some(other) = files.first() {
            return refuse(
                None,
                &format!("{} is a kustomization too: keep one", other.path),
            );
        }
        let node = file.settings()?;
        let mut this: Self = decode::strict(&node, &file.path)?;
        let line_of = |name| node.get(name).map(|node| node.line);

        let mut settings = (node.entries().iter())
            .filter(|(key, _)| !["apiversion", "kind"].contains(&&*key.name.to_lowercase()));
        if settings.all(|(_, node)| node.is_null() || node.text() == Some("")) {
            return refuse(None, "the kustomization is empty: list its `resources`");
        }
        let api_version = match this.kind.as_str() {
            "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            _ => return refuse(line_of("kind"), "kind should be Kustomization or Component"),
        };
        if !this.api_version.is_empty() && this.api_version != api_version {
            return refuse(
                line_of("apiVersion"),
                &format!("apiVersion should be {api_version}"),
            );
        }
        if let Some(chart) = this
            .helm_charts
            .first()
            .or(this.helm_chart_inflation_generator.first())
        {
            let message = "`helmCharts` runs the helm program, which is refused: \
                           render the chart with Helm and kustomize its output";
            return refuse(Some(chart.line), message);
        }
        this.resources.append(&mut this.bases);
        this.images.append(&mut this.image_tags);
        this.file = file.path;
        Ok(Some(this))
    }

    pub fn is_component(&self) -> bool {
        self.kind == "Component"
    }

    /// Follows each entry in turn, and blames a failure on the entry's line.
    pub fn each<T>(&self, entries: &[Lined<T>], mut follow: impl FnMut(&T) -> Outcome) -> Outcome {
        entries
            .iter()
            .try_for_each(|entry| self.at(entry.line, follow(&entry.value)))
    }

    pub fn at<T>(&self, line: usize, outcome: Outcome<T>) -> Outcome<T> {
        outcome.map_err(|problem| problem.at(&self.file, Some(line)).into())
    }
}
