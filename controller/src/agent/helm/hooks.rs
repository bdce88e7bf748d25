//! Running a release's hooks.

use std::slice;

use anyhow::{Context, Result};
use fleetlab_render::helm::{DeletePolicy, Event};

use super::Helm;
use super::record::{Hook, HookRun};
use super::wait::Goal;
use super::write::Writer;
use crate::agent::cluster::Declared;

impl Helm<'_> {
    /// Runs the hooks of one event, by weight and then by name, and notes in each how it went.
    pub(super) async fn run_hooks(
        &self,
        hooks: &mut [Hook],
        event: Event,
        writer: &Writer<'_>,
    ) -> Result<()> {
        let mut due: Vec<&mut Hook> = hooks
            .iter_mut()
            .filter(|hook| hook.events.contains(&event))
            .collect();
        due.sort_by(|a, b| (a.weight, &a.name).cmp(&(b.weight, &b.name)));
        let mut succeeded = Vec::new();
        let mut outcome = Ok(());
        for hook in due {
            let target = self
                .cluster()
                .place(&hook.object()?, &self.release.namespace)
                .await?;
            self.delete_hook(hook, &target, DeletePolicy::BeforeHookCreation)
                .await?;
            let started_at = self.now().to_string();
            let created = writer.create(&target).await;
            let event = serde_json::to_value(event)?;
            created.with_context(|| {
                format!(
                    "warning: Hook {} {} failed",
                    event.as_str().unwrap_or_default(),
                    hook.path
                )
            })?;
            if target.kind.is("batch", "Job") || target.kind.is("", "Pod") {
                outcome = self
                    .wait(slice::from_ref(&target), Goal::Finished, self.timeout())
                    .await;
            }
            let phase = if outcome.is_ok() {
                "Succeeded"
            } else {
                "Failed"
            }
            .to_owned();
            hook.last_run = HookRun {
                started_at,
                completed_at: self.now().to_string(),
                phase,
            };
            if outcome.is_err() {
                self.delete_hook(hook, &target, DeletePolicy::HookFailed)
                    .await?;
                break;
            }
            succeeded.push((hook, target));
        }
        for (hook, target) in succeeded.iter().rev() {
            self.delete_hook(hook, target, DeletePolicy::HookSucceeded)
                .await?;
        }
        outcome
    }

    async fn delete_hook(
        &self,
        hook: &Hook,
        target: &Declared,
        moment: DeletePolicy,
    ) -> Result<()> {
        let wanted = match hook.delete_policies.as_slice() {
            [] => moment == DeletePolicy::BeforeHookCreation,
            policies => policies.contains(&moment),
        };
        // Deleting a definition would take all its objects along.
        if wanted && hook.kind != "CustomResourceDefinition" {
            let existed = self
                .kube
                .at(&target.kind.resource, &target.key)
                .delete()
                .await?;
            if existed && self.waits() {
                self.wait(slice::from_ref(target), Goal::Gone, self.timeout())
                    .await?;
            }
        }
        Ok(())
    }
}
