//! Whether a bundle is a chart, a kustomization, both or neither.

use fleetlab_manifest::Files;

use crate::path;
use crate::read::ChartRef;
use crate::spec::BundleDeploymentOptions;

/// The parts of a bundle that some options make use of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    /// The chart's folder.
    pub chart: Option<String>,
    /// The kustomization's folder.
    pub kustomization: Option<String>,
    /// The overlays, if it is neither.
    pub overlays: Vec<String>,
}

impl Layout {
    pub fn of(files: &Files, options: &BundleDeploymentOptions) -> Self {
        let holding = |folder: &str, name| {
            files
                .contains_key(&path::join(folder, name))
                .then(|| path::join("", folder))
        };
        let helm = options.helm();
        let local = holding(
            if helm.chart.is_empty() {
                &helm.repo
            } else {
                &helm.chart
            },
            "Chart.yaml",
        );
        let chart =
            local.or_else(|| fetched_chart(files, &ChartRef::of(options.helm.as_ref()?).folder()));
        let dir = options.kustomize_dir();
        let mut layout = Self {
            chart,
            kustomization: holding(dir, "kustomization.yaml"),
            overlays: Vec::new(),
        };
        if let Some(yaml) = options.yaml.as_ref().filter(|_| layout.is_raw()) {
            layout.overlays.clone_from(&yaml.overlays);
        }
        layout
    }

    pub fn is_raw(&self) -> bool {
        self.chart.is_none() && self.kustomization.is_none()
    }
}

/// The folder that a chart was fetched into, or the one inside it.
fn fetched_chart(files: &Files, folder: &str) -> Option<String> {
    let mut found = path::below(files, folder).map(|(file, _)| path::split(file));
    let (inner, _) = found.find(|(inner, name)| *name == "Chart.yaml" && !inner.contains('/'))?;
    Some(path::join(folder, inner))
}
