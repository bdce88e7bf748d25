//! A bundle, wherever it came from.

use base64::prelude::*;
use sha2::{Digest, Sha256};

use crate::Diagnostic;
use crate::origin::{Layer, Origins};
use crate::spec::{
    BundleDeploymentOptions, BundleHelmOptions, BundleSpec, ClusterCriteria, GitTarget, HelmOpSpec,
    HelmOptions, Labels, label,
};

/// Files, the options to deploy them with, and the clusters to deploy them to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle {
    /// Its workspace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Its spec, with the values inline.
    pub spec: BundleSpec,
    /// Where the spec was written.
    pub origins: Origins,
}

impl Bundle {
    /// Takes the values of the bundle and its targets from the `data` of the Secret that `fleet apply`
    /// has moved them to.
    pub fn load_values(&mut self, data: &Labels) -> Result<(), Diagnostic> {
        let fail = |flaw: &str| {
            let message = format!("failed to load values secret for bundle: {flaw}");
            Diagnostic::error("invalid-value", message)
        };
        // The two are written one after the other, and half of a change must not be deployed.
        let hash = Sha256::digest(serde_json::to_vec(data).expect("strings serialize"));
        if hex::encode(hash) != self.spec.values_hash {
            return Err(fail("its content does not match valuesHash"));
        }
        let targets = self.spec.targets.iter_mut();
        let targets = targets.map(|target| (&*target.name, &mut target.options));
        for (key, options) in targets.chain([("values.yaml", &mut self.spec.options)]) {
            if let Some(encoded) = data.get(key) {
                let json = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                options.helm.get_or_insert_default().values = serde_json::from_slice(&json)
                    .map_err(|_| fail(&format!("key {key} is not a JSON map")))?;
            }
        }
        Ok(())
    }

    /// The bundle of a HelmOp. Its chart's version is as written, so it may still be a range.
    pub fn of_helm_op(
        namespace: &str,
        name: &str,
        helm_op: &HelmOpSpec,
    ) -> Result<Self, Diagnostic> {
        let invalid = |message| Diagnostic::error("invalid-helm-op", message);
        let Some(helm) = &helm_op.bundle.options.helm else {
            return Err(invalid(
                "helm options are empty in the HelmOp's spec".to_owned(),
            ));
        };
        if let Some(flaw) = chart_reference_flaw(helm) {
            return Err(invalid(format!("helm options invalid: {flaw}")));
        }
        let mut spec = helm_op.bundle.clone();
        complete_targets(&mut spec);
        if spec.targets.is_empty() {
            spec.targets.push(default_target().into());
        }
        spec.resources.clear();
        spec.helm_op_options = Some(BundleHelmOptions {
            secret_name: helm_op.helm_secret_name.clone(),
            insecure_skip_tls_verify: helm_op.insecure_skip_tls_verify,
            ..BundleHelmOptions::default()
        });
        let mut labels = helm_op.labels.clone();
        labels.insert(label::HELM_OP_NAME.into(), name.into());
        Ok(Self {
            namespace: namespace.into(),
            name: name.into(),
            labels,
            spec,
            ..Self::default()
        })
    }
}

impl BundleSpec {
    /// How many of the first `targets` only customize. The rest select clusters.
    pub fn customizations(&self) -> usize {
        match self.target_restrictions.len() {
            0 => 0,
            selecting => self.targets.len().saturating_sub(selecting),
        }
    }

    /// The root's options, then each target's.
    pub fn layers(&self) -> impl Iterator<Item = (Layer, &BundleDeploymentOptions)> {
        let targets = self.targets.iter().enumerate();
        let targets = targets.map(|(index, target)| (Layer::Target(index), &target.options));
        [(Layer::Root, &self.options)].into_iter().chain(targets)
    }

    /// The options of one layer.
    pub fn layer(&self, layer: Layer) -> &BundleDeploymentOptions {
        match layer {
            Layer::Root => &self.options,
            Layer::Target(index) => &self.targets[index].options,
        }
    }
}

/// What a GitRepo or bundle without targets deploys to.
pub(crate) fn default_target() -> GitTarget {
    GitTarget {
        name: "default".into(),
        clusters: ClusterCriteria {
            cluster_group: "default".into(),
            ..ClusterCriteria::default()
        },
    }
}

/// Names each target, and gives those with a `helm` block the rest of the root's chart reference.
pub(crate) fn complete_targets(spec: &mut BundleSpec) {
    let root = spec.options.helm();
    for (index, target) in spec.targets.iter_mut().enumerate() {
        if target.name.is_empty() {
            target.name = format!("target{index:03}");
        }
        let Some(helm) = &mut target.options.helm else {
            continue;
        };
        for (own, inherited) in [
            (&mut helm.repo, &root.repo),
            (&mut helm.chart, &root.chart),
            (&mut helm.version, &root.version),
        ] {
            if own.is_empty() {
                own.clone_from(inherited);
            }
        }
    }
}

fn chart_reference_flaw(helm: &HelmOptions) -> Option<&'static str> {
    let (repo, chart, version) = (
        !helm.repo.is_empty(),
        !helm.chart.is_empty(),
        !helm.version.is_empty(),
    );
    if helm.chart.to_lowercase().ends_with(".tgz") {
        (repo.then_some("tarball chart with a non-empty repo field"))
            .or(version.then_some("tarball chart with a non-empty version field"))
    } else if helm.repo.to_lowercase().starts_with("oci://") {
        chart.then_some("OCI repository with a non-empty chart field")
    } else {
        ((!chart).then_some("non-OCI repository with an empty chart field"))
            .or((!repo).then_some("non-tarball chart with an empty repo field"))
    }
}
