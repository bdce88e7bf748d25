//! `helm uninstall`.

use anyhow::{Result, ensure};
use fleetlab_manifest::object;
use fleetlab_plan::Quirk;
use fleetlab_render::helm::{Event, uninstall_rank};

use super::method::Purpose;
use super::objects::is_kept;
use super::write::Writer;
use super::{Helm, History, Record, Status};
use crate::agent::cluster::Declared;

impl Helm<'_> {
    /// Deletes the release's objects, but for the `spared`. Its records are left for [`History::purge`], so that an agent
    /// that dies while cleaning up still finds them.
    pub async fn uninstall(&self, history: &mut History, spared: &[&Declared]) -> Result<()> {
        let Some(mut last) = history
            .last()
            .filter(|last| last.info.status != Status::Uninstalled)
            .cloned()
        else {
            return Ok(());
        };
        let writer = Writer::new(self, Purpose::Install, false);
        if last.info.status != Status::Uninstalling {
            self.run_hooks(&mut last.hooks, Event::PreDelete, &writer)
                .await?;
        }
        // If the last upgrade failed, what it would have dropped is still there.
        let mut earlier = history.to_repair(self.profile());
        if !earlier.is_empty() {
            earlier.extend(history.deployed());
            earlier.retain(|record| record.revision != last.revision);
        }
        let mut objects = self.objects_of(earlier.into_iter().chain([&last])).await?;
        let has_moved = |declared: &Declared| {
            declared.kind.resource.api_version != object::api_version(&declared.object)
        };
        ensure!(
            !objects.iter().any(has_moved)
                || !self.profile().has(Quirk::UnservedVersionBlocksUninstall),
            "unable to build kubernetes objects for delete: resource mapping not found"
        );
        let announce = |record: &mut Record| {
            record.info.status = Status::Uninstalling;
            record.info.description = "Deletion in progress (or silently failed)".to_owned();
        };
        history
            .update(&self.kube, last.revision, self.now(), announce)
            .await?;
        objects.retain(|declared| !is_kept(&declared.object) && !declared.is_among(spared));
        objects.sort_by(|a, b| {
            uninstall_rank(&a.kind.resource.kind).cmp(&uninstall_rank(&b.kind.resource.kind))
        });
        self.delete_all(&objects, |_| false).await?;
        if let Err(error) = self
            .run_hooks(&mut last.hooks, Event::PostDelete, &writer)
            .await
        {
            tracing::warn!(release = %self.release, error = format!("{error:#}"), "a post-delete hook failed");
        }
        Ok(())
    }
}
