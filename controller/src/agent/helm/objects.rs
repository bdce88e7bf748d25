//! Writing and deleting the objects of a release.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use fleetlab_manifest::object;
use fleetlab_plan::quirk::Quirk;
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::Value;

use super::record::Record;
use super::revision::{Action, Step};
use super::{Helm, History, ownership};
use crate::agent::cluster::{Declared, Manifest};
use crate::runtime::{is_conflict, is_outage};

/// How many objects of one kind are written side by side.
const AT_ONCE: usize = 16;

/// Whether an object asks to outlive its release.
pub fn is_kept(object: &Value) -> bool {
    object::annotation(object, "helm.sh/resource-policy")
        .is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

impl Helm<'_> {
    /// Places objects that are about to be written.
    pub(super) async fn place_all(&self, objects: &[Rc<Manifest>]) -> Result<Vec<Declared>> {
        let mut placed = Vec::new();
        for object in objects {
            placed.push(
                self.cluster()
                    .place(object, &self.release.namespace)
                    .await?,
            );
        }
        Ok(placed)
    }

    /// The objects of stored revisions, less those whose kind has gone and taken them along.
    pub async fn objects_of(
        &self,
        records: impl IntoIterator<Item = &Record>,
    ) -> Result<Vec<Declared>> {
        let mut placed = Vec::new();
        for record in records {
            for object in record.contents.objects()? {
                placed.extend(
                    self.cluster()
                        .place_stored(object, &self.release.namespace)
                        .await?,
                );
            }
        }
        Ok(placed)
    }

    /// Under `atomic`, those of `targets` that exist, though neither the revision in force has them
    /// nor a later attempt has made them.
    pub(super) async fn adopted<'t>(
        &self,
        targets: &'t [Declared],
        history: &History,
    ) -> Result<Vec<&'t Declared>> {
        let mut adopted = Vec::new();
        if !self.options.helm().atomic {
            return Ok(adopted);
        }
        let in_force = self.objects_of(history.deployed()).await?;
        let own: BTreeSet<_> = in_force.iter().map(Declared::identity).collect();
        let settled = history.deployed().map_or(0, |record| record.revision);
        let attempt = history.records().iter().find(|it| it.revision > settled);
        let time = |text: &str| text.parse::<Timestamp>().ok();
        let began = attempt.and_then(Record::made_at);
        for target in targets.iter().filter(|it| !own.contains(&it.identity())) {
            let Some(live) = target.kind.get(&self.kube, &target.key).await? else {
                continue;
            };
            let created = live["metadata"]["creationTimestamp"].as_str();
            let is_younger = began.is_some() && created.and_then(time) >= began;
            if !(is_younger && ownership::is_marked(&live, &self.release)) {
                adopted.push(target);
            }
        }
        Ok(adopted)
    }

    /// What the undoing of a failed revision must not delete.
    pub(super) fn to_spare<'t>(&self, adopted: &'t [&'t Declared]) -> &'t [&'t Declared] {
        match adopted.is_empty() || self.profile().has(Quirk::AtomicDeletesAdopted) {
            true => &[],
            false => adopted,
        }
    }

    /// Deletes what only failed attempts had, since the next revision may displace their records.
    pub(super) async fn clear_attempts(
        &self,
        history: &History,
        targets: &[Declared],
    ) -> Result<()> {
        let attempted = self.objects_of(history.to_repair(self.profile())).await?;
        if attempted.is_empty() {
            return Ok(());
        }
        let in_force = self.objects_of(history.deployed()).await?;
        let wanted: BTreeSet<_> = (targets.iter().chain(&in_force))
            .map(Declared::identity)
            .collect();
        let strays = attempted
            .iter()
            .filter(|it| !wanted.contains(&it.identity()));
        self.delete_all(strays, is_kept).await
    }

    /// Writes `targets` kind by kind, and then deletes what only `previous` has.
    ///
    /// A refused object does not stop the others, except that an upgrade stops at a new one.
    pub(super) async fn converge(&self, step: &Step<'_>) -> Result<()> {
        let Step {
            targets,
            writer,
            needs_no_write,
            ..
        } = step;
        let mut previous: BTreeMap<_, _> = step
            .previous
            .iter()
            .map(|declared| (declared.identity(), declared))
            .collect();
        let mut errors = Vec::new();
        let batches = targets.chunk_by(|a, b| a.kind.resource.kind == b.kind.resource.kind);
        for batch in batches.flat_map(|batch| batch.chunks(AT_ONCE)) {
            let writes =
                batch
                    .iter()
                    .filter(|target| !needs_no_write(target))
                    .map(async |target| {
                        let before = previous
                            .get(&target.identity())
                            .map(|before| &**before.object);
                        let is_new = !target.kind.may_exist(&target.key);
                        (is_new, writer.write(target, before, &self.release).await)
                    });
            let mut stop = false;
            for (is_new, outcome) in join_all(writes).await {
                let Err(error) = outcome else { continue };
                stop |= is_new && !matches!(step.action, Action::Install);
                errors.push(if stop {
                    error.context("failed to create resource")
                } else {
                    error
                });
            }
            if batch[0]
                .kind
                .is("apiextensions.k8s.io", "CustomResourceDefinition")
            {
                self.cluster().discovery.forget_api_versions();
            }
            if stop {
                break;
            }
        }
        joined(errors)?;

        let wanted: BTreeSet<_> = targets.iter().map(Declared::identity).collect();
        previous.retain(|identity, _| !wanted.contains(identity));
        self.delete_all(previous.into_values(), is_kept).await
    }

    /// Deletes objects of the release, but for those whose live state `spares` them.
    pub(super) async fn delete_all(
        &self,
        objects: impl IntoIterator<Item = &Declared>,
        spares: fn(&Value) -> bool,
    ) -> Result<()> {
        let mut errors = Vec::new();
        for target in objects {
            if let Err(error) = self.delete(target, spares).await {
                let Declared { kind, key, .. } = target;
                let subject = format!(
                    "namespace={}, name={}, kind={}",
                    key.namespace, key.name, kind.resource.kind
                );
                errors.push(error.context(format!("failed to delete resource {subject}")));
            }
        }
        joined(errors)
    }

    async fn delete(&self, target: &Declared, spares: fn(&Value) -> bool) -> Result<()> {
        let Some(live) = target.kind.get(&self.kube, &target.key).await? else {
            return Ok(());
        };
        if spares(&live)
            || (!ownership::is_marked(&live, &self.release)
                && !self.profile().has(Quirk::UninstallDeletesAdopted))
        {
            return Ok(());
        }
        let request = self.kube.at(&target.kind.resource, &target.key);
        request
            .delete_exactly(live["metadata"]["uid"].as_str())
            .await?;
        Ok(())
    }
}

/// All the errors as one. If one is an outage, or the first is a conflict, so is the whole.
fn joined(mut errors: Vec<anyhow::Error>) -> Result<()> {
    if let Some(outage) = errors.iter().position(is_outage) {
        return Err(errors.swap_remove(outage));
    }
    match errors.as_slice() {
        [] => Ok(()),
        [first, rest @ ..] if rest.is_empty() || is_conflict(first) => Err(errors.swap_remove(0)),
        _ => Err(anyhow!(
            "{}",
            errors
                .iter()
                .map(|error| format!("{error:#}"))
                .collect::<Vec<_>>()
                .join(" && ")
        )),
    }
}
