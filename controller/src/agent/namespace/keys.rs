//! `namespaceLabels` and `namespaceAnnotations`.

use anyhow::{Context, Result, bail};
use fleetlab_manifest::fields::{FieldSet, Managers};
use fleetlab_plan::quirk::Quirk;
use fleetlab_plan::spec::{BundleDeploymentOptions, Labels};
use fleetlab_plan::{names, release};
use serde_json::{Map, Value, json};

use crate::agent::helm::Helm;
use crate::agent::ignored::{Ignored, SORTS};
use crate::agent::pass::Pass;
use crate::agent::setback::NAMESPACE_FORBIDDEN;
use crate::api::Namespace;
use crate::runtime::{ApiError, Key};

/// Marks the failure after which stock Fleet makes the whole release again.
#[derive(Debug, thiserror::Error)]
#[error("failed to update the namespace")]
pub struct Unfinished;

/// Whether the options declare any key.
pub fn are_declared(options: &BundleDeploymentOptions) -> bool {
    !options.namespace_labels.is_empty() || !options.namespace_annotations.is_empty()
}

/// The keys of one bundle on its release's namespace.
pub struct Keys<'a> {
    pass: &'a Pass<'a>,
    helm: &'a Helm<'a>,
    key: Key,
    manager: String,
    live: Value,
    owned: FieldSet,
}

impl<'a> Keys<'a> {
    /// Reads the namespace, if it exists.
    pub async fn read(pass: &'a Pass<'a>, helm: &'a Helm<'a>) -> Result<Option<Self>> {
        let key = Key::global(&*helm.release.namespace);
        let live: Option<Value> = helm
            .kube
            .of::<Namespace>(&key)
            .get()
            .await
            .map_err(|error| explain(error, "get", &key))?;
        let manager = format!(
            "fleetlab-namespace/{}",
            names::concatenate(&[pass.bundle.name()])
        );
        Ok(live.map(|live| {
            let own = Managers::of(&live)
                .0
                .into_iter()
                .find(|entry| entry.manager == manager);
            Self {
                pass,
                helm,
                key,
                manager,
                live,
                owned: own.map(|own| own.fields).unwrap_or_default(),
            }
        }))
    }

    /// Sets the declared keys, and removes those that the bundle declared before.
    ///
    /// Only the first deployment of a bundle sets an ignored key, and only where it is absent.
    pub async fn set(&self, options: &BundleDeploymentOptions, is_first: bool) -> Result<()> {
        let labels = release::namespace_labels(options, &self.pass.agent.env.profile);
        let declared: [&Labels; 2] = [&labels, &options.namespace_annotations];
        if are_declared(options) && self.pass.has(Quirk::NamespaceMetadataExclusive) {
            return self.overwrite(options, declared).await;
        }
        let ignored = Ignored::by(options);
        let mut wanted = [Map::new(), Map::new()];
        for ((sort, declared), wanted) in SORTS.into_iter().zip(declared).zip(&mut wanted) {
            for (key, value) in declared {
                let live = &self.live["metadata"][sort][key];
                if !ignored.covers(sort, key) || (is_first && live.is_null()) {
                    if live != value {
                        self.check_uncontested(sort, key, value)?;
                    }
                    wanted.insert(key.clone(), json!(value));
                }
            }
            let held = self.held(sort).filter(|(key, _)| ignored.covers(sort, key));
            wanted.extend(held.map(|(key, value)| (key.clone(), value.clone())));
        }
        if SORTS
            .into_iter()
            .zip(&wanted)
            .all(|(sort, wanted)| self.held(sort).eq(wanted))
        {
            return Ok(());
        }
        let [labels, annotations] = wanted;
        let mut metadata = json!({"labels": labels, "annotations": annotations});
        if !ignored.is_empty() {
            metadata["resourceVersion"] = self.live["metadata"]["resourceVersion"].clone();
        }
        let request = self
            .helm
            .kube
            .of::<Namespace>(&self.key)
            .managed_by(&self.manager);
        request
            .apply(&super::manifest(&self.key, metadata))
            .await
            .map_err(|error| explain(error, "patch", &self.key))?;
        Ok(())
    }

    /// The live keys that the bundle owns.
    fn held(&self, sort: &'static str) -> impl Iterator<Item = (&String, &Value)> {
        let live = self.live["metadata"][sort]
            .as_object()
            .into_iter()
            .flatten();
        live.filter(move |(key, _)| self.owned.contains(&["metadata", sort, key]))
    }

    fn check_uncontested(&self, sort: &str, key: &str, value: &str) -> Result<()> {
        for other in self.pass.agent.deployments.all() {
            let options = &other.spec.options;
            let declared = if sort == "labels" {
                &options.namespace_labels
            } else {
                &options.namespace_annotations
            };
            if let Some(theirs) = declared.get(key).filter(|theirs| *theirs != value)
                && options.release_namespace() == self.key.name
                && other.metadata.name != self.pass.bundle.name()
                && !Ignored::by(options).covers(sort, key)
            {
                bail!(
                    "bundles {} and {} give the {} {key:?} of namespace {} different values: {value:?} and {theirs:?}",
                    self.pass.bundle.name(),
                    other.metadata.name,
                    sort.trim_end_matches('s'),
                    self.key,
                );
            }
        }
        Ok(())
    }

    /// As stock Fleet does: a map that is not empty is taken for the complete set of its sort.
    async fn overwrite(
        &self,
        options: &BundleDeploymentOptions,
        declared: [&Labels; 2],
    ) -> Result<()> {
        let spares_pod_security = self
            .pass
            .agent
            .env
            .profile
            .includes(Quirk::PodSecurityLabelsDropped);
        let is_spared = |key: &str| {
            key == "kubernetes.io/metadata.name"
                || (spares_pod_security && release::is_pod_security_label(key))
        };
        let mut wanted = self.live.clone();
        let written = [&options.namespace_labels, &options.namespace_annotations];
        for ((sort, declared), _) in SORTS
            .into_iter()
            .zip(declared)
            .zip(written)
            .filter(|(_, written)| !written.is_empty())
        {
            let mut keys = wanted["metadata"][sort]
                .as_object()
                .cloned()
                .unwrap_or_default();
            keys.retain(|key, _| sort == "labels" && is_spared(key));
            keys.extend(
                declared
                    .iter()
                    .map(|(key, value)| (key.clone(), json!(value))),
            );
            wanted["metadata"][sort] = keys.into();
        }
        match self.helm.kube.of::<Namespace>(&self.key) {
            _ if wanted == self.live => Ok(()),
            request => match request.replace(&wanted).await {
                Err(error) if error.code() == Some(403) => Err(explain(error, "update", &self.key)),
                replaced => replaced.map(drop).context(Unfinished),
            },
        }
    }
}

fn explain(error: ApiError, verb: &str, namespace: &Key) -> anyhow::Error {
    let is_forbidden = error.code() == Some(403);
    let error = anyhow::Error::new(error);
    if !is_forbidden {
        return error;
    }
    error.context(format!(
        "{NAMESPACE_FORBIDDEN} {verb} namespace {:?}; grant it '{verb}' on this namespace, or remove \
         namespaceLabels and namespaceAnnotations",
        namespace.name
    ))
}
