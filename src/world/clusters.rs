//! Which clusters a step means.

use anyhow::{Context, bail, ensure};
use fleetlab_controller::api;
use fleetlab_controller::runtime::{Key, Kind, Metadata, Scope};
use fleetlab_manifest::selector::Selector;
use fleetlab_plan::diagnostic::closest;
use fleetlab_plan::spec::label::DISPLAY_NAME;
use serde::Deserialize;

use super::World;
use crate::backend::{ClusterId, DEFAULT_WORKSPACE, NewCluster};
use crate::steps::Clusters;

#[derive(Deserialize)]
struct Record {
    metadata: Metadata,
}

impl World {
    /// The clusters that a step selects: at least one.
    pub async fn clusters(&self, selection: &Clusters) -> anyhow::Result<Vec<ClusterId>> {
        match selection {
            Clusters::Management => Ok(vec![ClusterId::management()]),
            Clusters::Every => {
                let every = self.labelled("").await?;
                ensure!(
                    !every.is_empty(),
                    "there is no downstream cluster: add some with `the clusters:`"
                );
                Ok(every)
            }
            Clusters::Matching(selector) => {
                let parsed = selector.parse::<Selector>();
                parsed.with_context(|| format!("\"{selector}\" is not a label selector"))?;
                let matching = self.labelled(selector).await?;
                ensure!(!matching.is_empty(), "no cluster matches \"{selector}\"");
                Ok(matching)
            }
            Clusters::Named(names) => {
                let mut named = Vec::with_capacity(names.len());
                for name in names {
                    named.push(self.cluster(name).await?);
                }
                Ok(named)
            }
        }
    }

    /// The cluster with this name, `namespace/name` or display name.
    pub async fn cluster(&self, name: &str) -> anyhow::Result<ClusterId> {
        let (namespace, plain) = name.split_once('/').unwrap_or((DEFAULT_WORKSPACE, name));
        let id = ClusterId(Key::new(namespace, plain));
        if self.members.contains(&id) || id.is_management() {
            return Ok(id);
        }
        let mut candidates: Vec<_> = self
            .members
            .iter()
            .filter(|id| id.0.name == name)
            .cloned()
            .collect();
        if candidates.is_empty() && name == "local" {
            return Ok(ClusterId::management());
        }
        if candidates.is_empty() {
            // What cannot be a label's value is nobody's display name.
            candidates = self
                .labelled(&format!("{DISPLAY_NAME}={name}"))
                .await
                .unwrap_or_default();
        }
        match &candidates[..] {
            [only] => Ok(only.clone()),
            [first, ..] => bail!(
                "several clusters are called \"{name}\": write \"{}\"",
                first.0
            ),
            [] => match closest(name, self.members.iter().map(|id| id.0.name.as_str())) {
                Some(near) => bail!("there is no cluster \"{name}\"; did you mean \"{near}\"?"),
                None => bail!("there is no cluster \"{name}\": add it with `the clusters:`"),
            },
        }
    }

    /// Starts those of these clusters that are not running yet.
    pub async fn start_clusters(&mut self, mut clusters: Vec<NewCluster>) -> anyhow::Result<()> {
        clusters.retain(|new| !new.id.is_management() && self.members.insert(new.id.clone()));
        if clusters.is_empty() {
            return Ok(());
        }
        self.backend.start_clusters(&clusters).await
    }

    /// The downstream clusters that have been started, with or without a Cluster by now.
    pub fn members(&self) -> impl Iterator<Item = &ClusterId> {
        self.members.iter()
    }

    async fn labelled(&self, selector: &str) -> anyhow::Result<Vec<ClusterId>> {
        if selector.is_empty() {
            return Ok(self.members.iter().cloned().collect());
        }
        let kube = self.kube(&ClusterId::management());
        let records: Vec<Record> = kube
            .list(api::Cluster::RESOURCE, &Scope::all().with_labels(selector))
            .await?;
        let ids = records
            .iter()
            .map(|record| ClusterId(record.metadata.key()));
        Ok(ids.filter(|id| self.members.contains(id)).collect())
    }
}
