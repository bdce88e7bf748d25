//! Asks the plan what the controller does not publish: whom a bundle matches, and where a value is from.

use std::collections::BTreeSet;

use anyhow::Context;
use fleetlab_controller::api::{self, names::label};
use fleetlab_controller::runtime::{Key, Kind, Scope};
use fleetlab_controller::sources::Credentials;
use fleetlab_manifest::object::{Path, Step};
use fleetlab_plan::cluster::Group;
use fleetlab_plan::explain::Explanation;
use fleetlab_plan::policy::Rules;
use fleetlab_plan::target::{Chance, Choice, TEMPLATE_ERROR, Targeting};
use fleetlab_plan::{Bundle, Cluster, Profile, read, spec};

use super::{Target, World};
use crate::backend::{ClusterId, RELEASE_PREFIX};

impl World {
    /// The clusters of a Bundle's own namespace that its targets select.
    pub async fn matched_by(&self, bundle: &Key) -> anyhow::Result<BTreeSet<ClusterId>> {
        let bundle = self.stored_bundle(bundle).await?;
        let profile = Profile::fleetlab();
        let clusters = self
            .planned_clusters(Scope::namespace(&bundle.namespace))
            .await?
            .into_iter();
        let matched = clusters.filter(|cluster| {
            matches!(
                Explanation::new(&bundle, cluster, &profile).choice(),
                Choice::Deployed(_)
            )
        });
        Ok(matched
            .map(|cluster| ClusterId(Key::new(cluster.namespace, cluster.name)))
            .collect())
    }

    /// Where a namespace's label or annotation, or a release's value, is set: a line for each place.
    pub async fn origins(
        &self,
        target: &Target,
        field: &Path,
        profile: &Profile,
    ) -> anyhow::Result<Vec<String>> {
        let keys = field.0.iter().map_while(|step| match step {
            Step::Field(key) => Some(key.as_str()),
            Step::Index(_) => None,
        });
        let keys: Vec<_> = keys.collect();
        let is_behind = |deployment: &&api::BundleDeployment| match target
            .key
            .name
            .strip_prefix(RELEASE_PREFIX)
        {
            Some(record) => {
                let release = record
                    .trim_start_matches("v1.")
                    .rsplit_once(".v")
                    .unwrap_or_default()
                    .0;
                deployment
                    .status
                    .release
                    .starts_with(&format!("{}/{release}:", target.key.namespace))
            }
            None => {
                target.resource.kind == "Namespace"
                    && deployment.spec.options.release_namespace() == target.key.name
            }
        };
        let hub = self.kube(&ClusterId::management());
        let deployments: Vec<_> = hub
            .list(
                api::BundleDeployment::RESOURCE,
                &Scope::namespace(target.cluster.namespace()),
            )
            .await?;
        let own = Scope::namespace(&target.cluster.0.namespace)
            .with_fields(format!("metadata.name={}", target.cluster.0.name));
        let cluster = self
            .planned_clusters(own)
            .await?
            .pop()
            .context("the Cluster is gone")?;

        let mut lines = Vec::new();
        for deployment in deployments.iter().filter(is_behind) {
            let key = Key::new(
                deployment
                    .metadata
                    .label(label::BUNDLE_NAMESPACE)
                    .unwrap_or_default(),
                &deployment.metadata.name,
            );
            let (bundle, repository) = self.bundle_with_origins(&key, profile).await?;
            let explanation = Explanation::new(&bundle, &cluster, profile);
            let origins = match keys[..] {
                _ if target.is_release() => explanation.value(&keys),
                ["metadata", "labels", key] => explanation.namespace_label(key),
                ["metadata", "annotations", key] => explanation.namespace_annotation(key),
                _ => Vec::new(),
            };
            for (index, origin) in origins.iter().enumerate() {
                let folder = if origin.place.is_some() {
                    format!("{repository}/")
                } else {
                    String::new()
                };
                lines.push(match index {
                    0 => format!("from {folder}{origin}"),
                    _ => format!("over {} from {folder}{origin}", origin.value),
                });
            }
        }
        Ok(lines)
    }

    /// Where each template that fails is written. A Bundle has no lines, so its status cannot say.
    pub async fn failing_templates(&self, profile: &Profile) -> anyhow::Result<BTreeSet<String>> {
        let hub = self.kube(&ClusterId::management());
        let stored: Vec<api::Bundle> = hub.list(api::Bundle::RESOURCE, &Scope::all()).await?;
        let mut lines = BTreeSet::new();
        for stored in stored.iter().filter(|bundle| {
            bundle
                .status
                .conditions
                .message("Ready")
                .contains("template")
        }) {
            let (bundle, repository) = self
                .bundle_with_origins(&stored.metadata.key(), profile)
                .await?;
            let targeting = Targeting::new(&bundle, "", &Rules::default(), profile)?;
            let clusters = self
                .planned_clusters(Scope::namespace(&bundle.namespace))
                .await?;
            let errors = clusters
                .iter()
                .filter_map(|cluster| targeting.deployment(cluster, &Chance::default())?.err());
            let places = errors
                .filter(|error| error.rule == TEMPLATE_ERROR)
                .filter_map(|error| error.place);
            lines.extend(
                places.map(|place| format!("the template that fails is at {repository}/{place}")),
            );
        }
        Ok(lines)
    }

    /// The Clusters of one namespace, as targets see them.
    pub(crate) async fn planned_clusters(&self, scope: Scope) -> anyhow::Result<Vec<Cluster>> {
        let hub = self.kube(&ClusterId::management());
        let groups: Vec<api::ClusterGroup> = hub
            .list(
                api::ClusterGroup::RESOURCE,
                &Scope::namespace(&scope.namespace),
            )
            .await?;
        let groups: Vec<_> = groups
            .into_iter()
            .filter_map(|group| Some((group.spec.selector?.compile().ok()?, group.metadata)))
            .collect();
        let clusters: Vec<api::Cluster> = hub.list(api::Cluster::RESOURCE, &scope).await?;
        let planned = clusters
            .into_iter()
            .map(|api::Cluster { metadata, spec, .. }| {
                let joined = groups
                    .iter()
                    .filter(|(selector, _)| selector.matches(&metadata.labels));
                Cluster {
                    groups: joined
                        .map(|(_, group)| Group {
                            name: group.name.clone(),
                            labels: group.labels.clone(),
                        })
                        .collect(),
                    namespace: metadata.namespace,
                    name: metadata.name,
                    labels: metadata.labels,
                    annotations: metadata.annotations,
                    template_values: spec.template_values,
                    projects: Vec::new(),
                }
            });
        Ok(planned.collect())
    }

    async fn stored_bundle(&self, key: &Key) -> anyhow::Result<Bundle> {
        let stored = self.kube(&ClusterId::management()).get(key).await?;
        let api::Bundle { metadata, spec, .. } =
            stored.with_context(|| format!("the Bundle {key} is gone"))?;
        Ok(Bundle {
            namespace: metadata.namespace,
            name: metadata.name,
            labels: metadata.labels,
            spec,
            ..Bundle::default()
        })
    }

    /// A GitRepo's bundle is read again, since only its files have lines. Also names their repository.
    async fn bundle_with_origins(
        &self,
        key: &Key,
        profile: &Profile,
    ) -> anyhow::Result<(Bundle, String)> {
        let stored = self.stored_bundle(key).await?;
        let (Some(name), Some(commit)) = (
            stored.labels.get(spec::label::REPO_NAME),
            stored.labels.get(spec::label::COMMIT),
        ) else {
            return Ok((stored, String::new()));
        };
        let found = self
            .kube(&ClusterId::management())
            .get(&key.sibling(name))
            .await?;
        let api::GitRepo { metadata, spec, .. } = found.context("the GitRepo is gone")?;
        let (hosts, anyone) = (self.backend.hosts(), Credentials::default());
        let sources = hosts.sources();
        let tree = sources.checkout(&spec.repo, &anyone, commit).await?;
        let repo = read::GitRepo {
            namespace: &key.namespace,
            name,
            labels: &metadata.labels,
            commit,
            spec: &spec,
        };
        let mut charts = read::Charts::new();
        loop {
            let reading = read::read(&repo, &*tree, &charts, profile);
            if let Some(bundle) = reading
                .bundles
                .into_iter()
                .find(|bundle| bundle.name == key.name)
            {
                return Ok((bundle, hosts.git.name_in(&spec.repo).unwrap_or_default()));
            }
            anyhow::ensure!(
                !reading.requests.is_empty(),
                "the commit has no such bundle"
            );
            for read::ChartRequest { chart, .. } in reading.requests {
                let files = sources.fetch_chart(&chart, &anyone).await?;
                charts.insert(chart, Ok(files));
            }
        }
    }
}
