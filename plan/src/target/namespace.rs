//! The labels and annotations of the release namespace.

use std::collections::BTreeMap;

use fleetlab_render::template::{self, Template};

use super::template::{Failure, Run, compile, has_action};
use crate::spec::{BundleDeploymentOptions, BundleSpec, Labels, NamespaceProject, label};
use crate::{Cluster, Diagnostic, cluster};

/// Labels and annotations for a namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    labels: Labels,
    annotations: Labels,
}

/// Every key and value of a bundle's namespace metadata that holds an action, compiled.
#[derive(Debug)]
pub struct Templates(BTreeMap<String, Result<Template, template::Error>>);

impl Metadata {
    /// The keys of all these options. The last one wins.
    pub fn of<'a>(layers: impl IntoIterator<Item = &'a BundleDeploymentOptions>) -> Self {
        let mut all = Self::default();
        for options in layers {
            all.labels.extend(options.namespace_labels.clone());
            all.annotations
                .extend(options.namespace_annotations.clone());
        }
        all
    }

    /// The keys that put a namespace into the one project that matches.
    pub fn of_project(wanted: &NamespaceProject, cluster: &Cluster) -> Result<Self, Diagnostic> {
        let fail = |message: String| {
            Diagnostic::error("namespace-project", format!("namespaceProject: {message}"))
        };
        let selector = wanted.selector.as_ref().map(cluster::compile).transpose()?;
        let description = match (wanted.display_name.as_str(), &selector) {
            ("", None) => return Err(fail("give a displayName or a selector".into())),
            ("", Some(selector)) => format!("the labels {selector}"),
            (name, None) => format!("the display name {name:?}"),
            (name, Some(selector)) => {
                format!("the display name {name:?} and the labels {selector}")
            }
        };
        let Some(rancher_cluster) = cluster.labels.get(label::RANCHER_CLUSTER) else {
            return Err(fail(format!(
                "the cluster has no label {}",
                label::RANCHER_CLUSTER
            )));
        };
        let projects = cluster.projects.iter().filter(|project| {
            (wanted.display_name.is_empty() || wanted.display_name == project.display_name)
                && selector
                    .as_ref()
                    .is_none_or(|selector| selector.matches(&project.labels))
        });
        match projects
            .map(|project| project.name.as_str())
            .collect::<Vec<_>>()[..]
        {
            [project] => Ok(Self {
                labels: [(label::PROJECT_ID.into(), project.into())].into(),
                annotations: [(
                    label::PROJECT_ID.into(),
                    format!("{rancher_cluster}:{project}"),
                )]
                .into(),
            }),
            [] => Err(fail(format!(
                "no project in namespace {rancher_cluster} has {description}"
            ))),
            ref several => Err(fail(format!(
                "several projects in namespace {rancher_cluster} have {description}: {}",
                several.join(", ")
            ))),
        }
    }

    /// Moves the keys out of the options.
    pub fn take(options: &mut BundleDeploymentOptions) -> Self {
        Self {
            labels: std::mem::take(&mut options.namespace_labels),
            annotations: std::mem::take(&mut options.namespace_annotations),
        }
    }

    pub fn extend(&mut self, more: Self) {
        self.labels.extend(more.labels);
        self.annotations.extend(more.annotations);
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }

    pub fn has_actions(&self) -> bool {
        self.texts().any(|text| has_action(text))
    }

    pub fn add_to(&self, options: &mut BundleDeploymentOptions) {
        options.namespace_labels.extend(self.labels.clone());
        options
            .namespace_annotations
            .extend(self.annotations.clone());
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.labels
            .iter()
            .chain(&self.annotations)
            .flat_map(|(key, value)| [key, value])
    }
}

impl Templates {
    pub fn new(spec: &BundleSpec) -> Self {
        let mut templates = BTreeMap::new();
        for (_, options) in spec.layers() {
            let metadata = Metadata::of([options]);
            let texts = metadata.texts().filter(|text| has_action(text));
            templates.extend(texts.map(|text| (text.clone(), compile(text))));
        }
        Self(templates)
    }

    /// Results stay text.
    pub fn fill(&self, metadata: &Metadata, run: &mut Run) -> Result<Metadata, Failure> {
        let mut fill_map = |option: &str, map: &Labels| {
            let entries = map.iter().map(|(key, value)| {
                let mut fill_text = |text: &String| match self.0.get(text) {
                    Some(template) => run.text(template, &[option, key]),
                    None => Ok(text.clone()),
                };
                Ok((fill_text(key)?, fill_text(value)?))
            });
            entries.collect::<Result<Labels, Failure>>()
        };
        Ok(Metadata {
            labels: fill_map("namespaceLabels", &metadata.labels)?,
            annotations: fill_map("namespaceAnnotations", &metadata.annotations)?,
        })
    }
}
