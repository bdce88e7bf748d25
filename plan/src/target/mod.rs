//! From a bundle and a cluster to the options of their deployment.

mod merge;
mod namespace;
mod select;
mod template;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use fleetlab_render::template::Entropy;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

pub(crate) use merge::ROOT_ONLY;
pub use select::{Choice, Selection};
pub(crate) use template::{has_action, visible_labels};

use crate::origin::Layer;
use crate::policy::Rules;
use crate::spec::{BundleDeploymentOptions, BundleSpec, Labels, label};
use crate::{Bundle, Cluster, Diagnostic, Profile, Quirk, values};
use namespace::Metadata;
use template::{Failure, Run, ValuesTemplate};

/// The rule for a `${ }` that cannot be filled in.
pub const TEMPLATE_ERROR: &str = "template-error";

/// Where templates get the time and their randomness.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chance {
    /// Keeps generated passwords from being predicted.
    pub secret: [u8; 32],
    /// What `now` gives: a moment that does not move, such as the bundle's creation.
    pub since: Timestamp,
    /// The time, for `random-values-redeploy`.
    pub now: Timestamp,
    /// Differs at each reconcile, for `random-values-redeploy`.
    pub attempt: u64,
}

/// One bundle on one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    /// Merged and templated.
    pub options: BundleDeploymentOptions,
    /// The content's name and a hash of the options. The agent deploys when it changes.
    pub id: String,
    /// Whether `random-values-redeploy` makes it differ at each attempt.
    pub unstable: bool,
    leaked: Metadata,
}

/// A bundle, prepared to be asked about one cluster at a time.
#[derive(Debug)]
pub struct Targeting {
    bundle: Bundle,
    content_name: String,
    profile: Profile,
    selection: Selection,
    namespace_templates: namespace::Templates,
    /// The namespace keys of all targets together.
    leakable: Metadata,
    merges: Mutex<BTreeMap<Vec<usize>, Arc<Merge>>>,
}

/// The options of the clusters that match the same targets.
#[derive(Debug)]
struct Merge {
    /// Without the namespace's keys.
    options: BundleDeploymentOptions,
    namespace: Metadata,
    leaked: Metadata,
    values: ValuesTemplate,
    /// The result, if it is the same for every cluster.
    constant: std::sync::OnceLock<Deployment>,
}

impl Chance {
    /// The same for as long as the parts are.
    pub fn entropy(&self, parts: &[&str]) -> Entropy {
        let hash = parts
            .iter()
            .fold(Sha256::new_with_prefix(self.secret), |hash, part| {
                hash.chain_update(part).chain_update([0])
            });
        Entropy {
            seed: hash.finalize().into(),
            now: self.since,
        }
    }
}

impl Deployment {
    /// Under `namespace-metadata-leaks`, adds the keys that go round the rollout to options that
    /// were released earlier.
    pub fn leak_into(&self, released: &mut BundleDeploymentOptions) {
        self.leaked.add_to(released);
    }
}

impl Targeting {
    /// Fails if a selector is invalid.
    pub fn new(
        bundle: &Bundle,
        content_name: &str,
        rules: &Rules,
        profile: &Profile,
    ) -> Result<Self, Diagnostic> {
        let mut spec = BundleSpec {
            options: bundle.spec.options.clone(),
            targets: bundle.spec.targets.clone(),
            ..BundleSpec::default()
        };
        if bundle.labels.contains_key(label::REPO_NAME)
            && let Some(selector) = rules.namespace_selector()
        {
            spec.options.allowed_target_namespace_selector = Some(selector);
        }
        if rules.forbid_new_namespaces() {
            spec.options.create_namespace = Some(false);
        }
        Ok(Self {
            selection: Selection::new(bundle)?,
            namespace_templates: namespace::Templates::new(&spec),
            leakable: Metadata::of(spec.targets.iter().map(|target| &target.options)),
            bundle: Bundle {
                namespace: bundle.namespace.clone(),
                name: bundle.name.clone(),
                labels: bundle.labels.clone(),
                annotations: Labels::new(),
                origins: bundle.origins.clone(),
                spec,
            },
            content_name: content_name.into(),
            profile: profile.clone(),
            merges: Mutex::default(),
        })
    }

    /// Whether the cluster gets the bundle.
    pub fn selects(&self, cluster: &Cluster) -> bool {
        matches!(self.selection.choose(cluster), Choice::Deployed(_))
    }

    /// The cluster's deployment or its error, unless it does not get the bundle.
    pub fn deployment(
        &self,
        cluster: &Cluster,
        chance: &Chance,
    ) -> Option<Result<Deployment, Diagnostic>> {
        match self.selection.choose(cluster) {
            Choice::Deployed(applied) => Some(self.deploy(&applied, cluster, chance)),
            Choice::Unselected | Choice::Excluded(_) => None,
        }
    }

    /// The labels of the cluster's BundleDeployment.
    pub fn deployment_labels(&self, cluster: &Cluster) -> Labels {
        let mut labels = self.bundle.labels.clone();
        labels.retain(|key, _| !template::is_internal(key) || key.starts_with("fleet.cattle.io/"));
        let own = [
            (label::BUNDLE_NAME, self.bundle.name.as_str()),
            (label::BUNDLE_NAMESPACE, &self.bundle.namespace),
            (label::CLUSTER, &cluster.name),
            (label::CLUSTER_NAMESPACE, &cluster.namespace),
            (label::MANAGED, "true"),
        ];
        labels.extend(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
        labels
    }

    fn deploy(
        &self,
        applied: &[usize],
        cluster: &Cluster,
        chance: &Chance,
    ) -> Result<Deployment, Diagnostic> {
        let merge = self.merge(applied);
        let templates_namespace = !merge.options.helm().disable_pre_process
            && (merge.namespace.has_actions() || merge.leaked.has_actions())
            && !self.profile.has(Quirk::NamespaceMetadataNotTemplated);
        let touches_values = (merge.values.has_templates() || merge.values.reads_labels())
            && (visible_labels(cluster).next().is_some()
                || !self.profile.has(Quirk::NoTemplatingWithoutLabels));
        let templates_values = touches_values
            && merge.values.has_templates()
            && !self.profile.has(Quirk::ValuesNotTemplated);

        let mut filled = (
            merge.options.clone(),
            merge.namespace.clone(),
            merge.leaked.clone(),
        );
        if !(templates_namespace || touches_values || merge.options.namespace_project.is_some()) {
            return Ok(merge.constant.get_or_init(|| self.identify(filled)).clone());
        }
        let fill = |entropy, (options, namespace, leaked): &mut (BundleDeploymentOptions, _, _)| {
            let mut run = Run::new(cluster, entropy);
            if let Some(helm) = options.helm.as_mut().filter(|_| touches_values) {
                helm.values = merge.values.with_labels(cluster);
                if templates_values {
                    helm.values = merge
                        .values
                        .fill(std::mem::take(&mut helm.values), &mut run)?;
                }
            }
            if templates_namespace {
                *namespace = self.namespace_templates.fill(&merge.namespace, &mut run)?;
                *leaked = self.namespace_templates.fill(&merge.leaked, &mut run)?;
            }
            Ok(run.impure)
        };
        let fail = |failure| self.template_error(applied, failure);
        let Bundle {
            namespace, name, ..
        } = &self.bundle;
        let stable = [
            &cluster.namespace,
            &cluster.name,
            namespace,
            name,
            &self.content_name,
        ]
        .map(String::as_str);
        let impure = fill(chance.entropy(&stable), &mut filled).map_err(fail)?;
        let unstable = impure && self.profile.has(Quirk::RandomValuesRedeploy);
        if unstable {
            let fleeting = chance.entropy(&[&stable.concat(), &chance.attempt.to_string()]);
            fill(
                Entropy {
                    now: chance.now,
                    ..fleeting
                },
                &mut filled,
            )
            .map_err(fail)?;
        }
        if let Some(wanted) = filled.0.namespace_project.take() {
            let place = || {
                Layer::by_precedence(applied).find_map(|layer| {
                    self.bundle
                        .origins
                        .option(layer, &["namespaceProject"])
                        .map(|found| found.0)
                })
            };
            let project =
                Metadata::of_project(&wanted, cluster).map_err(|error| error.at(place()))?;
            filled.1.extend(project);
        }
        Ok(Deployment {
            unstable,
            ..self.identify(filled)
        })
    }

    fn identify(
        &self,
        (mut options, namespace, leaked): (BundleDeploymentOptions, Metadata, Metadata),
    ) -> Deployment {
        namespace.add_to(&mut options);
        // These two take effect without a new release.
        let left_out = (options.diff.take(), options.correct_drift.take());
        let hash = Sha256::digest(serde_json::to_vec(&options).expect("options serialize"));
        (options.diff, options.correct_drift) = left_out;
        leaked.add_to(&mut options);
        Deployment {
            id: format!("{}:{}", self.content_name, hex::encode(hash)),
            unstable: false,
            options,
            leaked,
        }
    }

    fn merge(&self, applied: &[usize]) -> Arc<Merge> {
        let mut merges = self.merges.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merge) = merges.get(applied) {
            return merge.clone();
        }
        merges
            .entry(applied.to_vec())
            .or_insert(Arc::new(self.new_merge(applied)))
            .clone()
    }

    fn new_merge(&self, applied: &[usize]) -> Merge {
        let spec = &self.bundle.spec;
        let layers = applied.iter().map(|&index| &spec.targets[index].options);
        let mut options = spec.options.clone();
        let folded = layers.clone().cloned().reduce(|mut folded, next| {
            merge::merge(&mut folded, &next);
            folded
        });
        merge::merge(&mut options, &folded.unwrap_or_default());
        self.drop_extensions(&mut options);
        if let Some(helm) = &mut options.helm {
            helm.values
                .to_mut()
                .values_mut()
                .for_each(values::round_numbers);
        }

        let mut namespace = Metadata::take(&mut options);
        let customized = Metadata::of(layers);
        let leaks = !self.leakable.is_empty() && self.profile.has(Quirk::NamespaceMetadataLeaks);
        if !leaks && !customized.is_empty() && !self.profile.has(Quirk::NamespaceMetadataRootOnly) {
            namespace.extend(customized);
        }
        Merge {
            values: ValuesTemplate::new(options.helm()),
            leaked: if leaks {
                self.leakable.clone()
            } else {
                Metadata::default()
            },
            constant: std::sync::OnceLock::new(),
            namespace,
            options,
        }
    }

    fn drop_extensions(&self, options: &mut BundleDeploymentOptions) {
        let ignore = options.ignore.as_mut();
        let ignore =
            ignore.filter(|ignore| !(ignore.labels.is_empty() && ignore.annotations.is_empty()));
        if (ignore.is_some() || options.namespace_project.is_some())
            && self.profile.has(Quirk::NoExtensions)
        {
            options.namespace_project = None;
            if let Some(ignore) = ignore {
                ignore.labels.clear();
                ignore.annotations.clear();
            }
        }
    }

    fn template_error(&self, applied: &[usize], failure: Failure) -> Diagnostic {
        let origins = &self.bundle.origins;
        let path: Vec<&str> = failure.path.iter().map(String::as_str).collect();
        let at = |layer| match &path[..] {
            ["helm", "values", rest @ ..] => origins
                .values(layer, rest)
                .into_iter()
                .next()
                .map(|found| found.0),
            _ => origins.option(layer, &path).map(|found| found.0),
        };
        let place = Layer::by_precedence(applied).find_map(at);
        let error = Diagnostic::error(TEMPLATE_ERROR, failure.message).at(place);
        Diagnostic {
            hint: failure.hint,
            ..error
        }
    }
}
