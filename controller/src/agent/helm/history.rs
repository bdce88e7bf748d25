//! The stored revisions of a release.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fleetlab_plan::quirk::{Profile, Quirk};
use jiff::Timestamp;
use serde::Deserialize;

use super::chart::Charts;
use super::origin::Origin;
use super::record::{Record, Status};
use crate::api::Secret;
use crate::runtime::{ApiError, Key, Kind, Kube, Metadata, Scope};

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl Stored {
    async fn list(kube: &Kube, scope: Scope) -> Result<Vec<Self>, ApiError> {
        kube.list(Secret::RESOURCE, &scope).await
    }

    fn decode(&self, charts: &Charts) -> Result<Record> {
        let data = self.data.get("release").map_or("", String::as_str);
        let mut record = Record::decode(data, charts)
            .with_context(|| format!("Secret {} holds no release", self.metadata.key()))?;
        // Whoever can write in one namespace must not be able to speak for another.
        record
            .release
            .namespace
            .clone_from(&self.metadata.namespace);
        Ok(record)
    }
}

/// Every revision in the cluster: its release, its origin, and when it was made.
pub async fn survey(kube: &Kube) -> Result<Vec<(Key, Origin, Option<Timestamp>)>, ApiError> {
    let stored = Stored::list(kube, Scope::all().with_labels("owner=helm")).await?;
    let records = stored
        .iter()
        .filter_map(|stored| stored.decode(&Charts::default()).ok());
    Ok(records
        .map(|record| {
            (
                record.release.clone(),
                record.origin().clone(),
                record.made_at(),
            )
        })
        .collect())
}

/// Whether the release's namespace holds other releases, whoever made them.
pub async fn has_neighbours(kube: &Kube, release: &Key) -> Result<bool, ApiError> {
    let others = Scope::namespace(&*release.namespace)
        .with_labels(format!("owner=helm,name!={}", release.name));
    Ok(!Stored::list(kube, others).await?.is_empty())
}

/// The revisions of one release, oldest first.
pub struct History {
    pub release: Key,
    records: Vec<Record>,
}

impl History {
    pub async fn load(kube: &Kube, release: Key) -> Result<Self> {
        Self::read(kube, release, &Charts::default()).await
    }

    pub(super) async fn read(kube: &Kube, release: Key, charts: &Charts) -> Result<Self> {
        let scope = Scope::namespace(&*release.namespace)
            .with_labels(format!("owner=helm,name={}", release.name));
        let stored = Stored::list(kube, scope)
            .await
            .context("query: failed to query with labels")?;
        let mut records = stored
            .iter()
            .map(|stored| stored.decode(charts))
            .collect::<Result<Vec<_>>>()?;
        records.sort_by_key(|record| record.revision);
        Ok(Self { release, records })
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn last(&self) -> Option<&Record> {
        self.records.last()
    }

    /// The revision that is in force.
    pub fn deployed(&self) -> Option<&Record> {
        self.records
            .iter()
            .rfind(|record| record.info.status == Status::Deployed)
    }

    /// The latest revision that once succeeded.
    pub fn last_success(&self) -> Option<&Record> {
        self.records.iter().rfind(|record| record.has_succeeded())
    }

    /// The stored revisions that `record` took over from: the last success, and the failures since.
    pub fn before(&self, record: &Record, profile: &Profile) -> &[Record] {
        let count = |revision| self.records.partition_point(|it| it.revision < revision);
        let earlier = &self.records[..count(record.revision)];
        let success = earlier.iter().rposition(Record::has_succeeded).unwrap_or(0);
        let adjacent = count(record.revision.saturating_sub(1));
        match success != adjacent && profile.has(Quirk::FailedUpgradeForgotten) {
            true => &earlier[adjacent..],
            false => &earlier[success..],
        }
    }

    /// The attempts since the revision in force that may have left objects otherwise than it has them.
    pub fn unfinished(&self) -> Vec<&Record> {
        let (after, in_force) =
            (self.deployed()).map_or((0, None), |it| (it.revision, Some(&it.origin().stamp)));
        let later = self.records.iter().filter(|it| it.revision > after);
        later
            .filter(|it| Some(&it.origin().stamp) != in_force || !it.is_rollback())
            .filter(|it| !it.has_succeeded() && it.info.status != Status::Uninstalled)
            .collect()
    }

    /// The [unfinished](Self::unfinished) attempts, if they are to be cleaned up after.
    pub fn to_repair(&self, profile: &Profile) -> Vec<&Record> {
        let mut attempts = self.unfinished();
        // The quirk is about upgrades, so a failed install is not put down to it.
        attempts.retain(|_| match self.deployed() {
            Some(_) => !profile.has(Quirk::FailedUpgradeForgotten),
            None => !profile.includes(Quirk::FailedUpgradeForgotten),
        });
        attempts
    }

    pub fn next_revision(&self) -> u32 {
        self.last()
            .map_or(1, |last| last.revision.saturating_add(1))
    }

    /// Stores a new revision, and deletes old ones beyond `limit`, but never the one in force.
    pub(super) async fn add(
        &mut self,
        kube: &Kube,
        record: Record,
        limit: usize,
        profile: &Profile,
        now: Timestamp,
    ) -> Result<()> {
        // Until there is a new record, only this one tells that objects may have been changed.
        let is_full = self.records.len() >= limit;
        let attempt = is_full.then(|| Some(self.to_repair(profile).last()?.revision));
        self.trim(kube, limit.saturating_sub(1), attempt.flatten())
            .await?;
        let created = kube
            .of::<Secret>(&record.secret_key())
            .create(record.secret("createdAt", now))
            .await;
        created.context("create: failed to create")?;
        let revision = record.revision;
        self.records.push(record);
        self.trim(kube, limit, Some(revision)).await
    }

    async fn trim(&mut self, kube: &Kube, limit: usize, spared: Option<u32>) -> Result<()> {
        let kept = [self.deployed().map(|it| it.revision), spared];
        let revisions = self.records.iter().map(|record| record.revision);
        let surplus: Vec<_> = (revisions.filter(|it| !kept.contains(&Some(*it))))
            .take(self.records.len().saturating_sub(limit))
            .collect();
        for revision in surplus {
            self.delete(kube, revision).await?;
        }
        Ok(())
    }

    /// Changes one revision and stores it again.
    pub(super) async fn update(
        &mut self,
        kube: &Kube,
        revision: u32,
        now: Timestamp,
        change: impl FnOnce(&mut Record),
    ) -> Result<()> {
        let record = self
            .records
            .iter_mut()
            .find(|record| record.revision == revision)
            .context("release: not found")?;
        change(record);
        let replaced = kube
            .of::<Secret>(&record.secret_key())
            .replace(record.secret("modifiedAt", now))
            .await;
        replaced.context("update: failed to update")?;
        Ok(())
    }

    pub(super) async fn delete(&mut self, kube: &Kube, revision: u32) -> Result<()> {
        if let Some(index) = self
            .records
            .iter()
            .position(|record| record.revision == revision)
        {
            kube.of::<Secret>(&self.records[index].secret_key())
                .delete()
                .await?;
            self.records.remove(index);
        }
        Ok(())
    }

    /// Deletes every revision, the latest last.
    pub async fn purge(&mut self, kube: &Kube) -> Result<()> {
        while let Some(oldest) = self.records.first() {
            self.delete(kube, oldest.revision).await?;
        }
        Ok(())
    }
}
