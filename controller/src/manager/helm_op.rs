//! HelmOp: one Bundle, with the chart's version made exact.

use anyhow::{Context, ensure};
use fleetlab_plan::Quirk;
use fleetlab_plan::spec::HelmOpSpec;
use tokio::time::Instant;

use super::source::polling_interval;
use super::timers::{earliest, is_due, timer};
use super::{Manager, Task};
use crate::api::HelmOp;
use crate::api::names::{finalizer, label};
use crate::runtime::{Backoff, EventType, Events, Key, Kind, Kube, Next};

/// When a HelmOp is next resolved, if nobody edits it.
#[derive(Default)]
pub struct Memory {
    due: Option<Instant>,
    backoff: Backoff,
}

impl Manager {
    pub(super) async fn reconcile_helm_op(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let task = Task::HelmOp(key.clone());
        // Both are put back only after success, so that a failure is retried from the start.
        let memory = self.helm_ops.borrow_mut().remove(key);
        if memory.is_none() {
            self.roll_ups.borrow_mut().remove(&task);
        }
        let Some(helm_op) = self.handled::<HelmOp>(key) else {
            return Ok(Next::OnChange);
        };
        if helm_op.metadata.is_deleting() {
            return self.delete_helm_op(kube, &helm_op).await;
        }
        self.wrote::<HelmOp>(
            kube.set_finalizer(&*helm_op, finalizer::HELM_OP, true)
                .await?,
        );

        let mut status = helm_op.status.clone();
        let edited = status.observed_generation != helm_op.metadata.generation;
        let due = edited || memory.as_ref().is_none_or(|memory| is_due(memory.due));
        let mut memory = memory.unwrap_or_default();
        if due {
            let outcome = self.sync_helm_op(kube, &helm_op, edited).await;
            let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = error
                .as_ref()
                .filter(|error| *error != status.conditions.message("Accepted"))
            {
                Events::about(&*helm_op, kube, &self.env)
                    .record(EventType::Warning, "FailedToResolve", error)
                    .await;
            }
            status
                .conditions
                .set_outcome("Accepted", error.as_deref(), self.env.now());
            status.observed_generation = helm_op.metadata.generation;
            match outcome {
                Ok((version, interval)) => {
                    status.version = version;
                    memory = Memory {
                        due: interval.and_then(timer),
                        ..Memory::default()
                    };
                    if interval.is_some() {
                        status
                            .conditions
                            .set_outcome("Polled", None, self.env.now());
                        let changed = status != helm_op.status;
                        self.stamp_poll(
                            &mut status.last_polling_triggered,
                            &status.deployments,
                            changed,
                        );
                    }
                }
                Err(_) => memory.due = timer(memory.backoff.next_delay()),
            }
        }
        self.recount(
            task,
            label::HELM_OP_NAME,
            key,
            &mut status.deployments,
            &mut status.conditions,
        );
        self.put_status(kube, &*helm_op, &status).await?;
        let next = earliest([memory.due]);
        self.helm_ops.borrow_mut().insert(key.clone(), memory);
        Ok(next)
    }

    /// Writes the Bundle. Returns its chart's version, and how often to look for a newer one.
    async fn sync_helm_op(
        &self,
        kube: &Kube,
        helm_op: &HelmOp,
        edited: bool,
    ) -> anyhow::Result<(String, Option<std::time::Duration>)> {
        let key = helm_op.key();
        let plan =
            |spec: &HelmOpSpec| fleetlab_plan::Bundle::of_helm_op(&key.namespace, &key.name, spec);
        let mut spec = helm_op.spec.clone();
        plan(&spec)?;
        self.store.rules(&key.namespace).admit_helm_op(&mut spec)?;
        ensure!(
            self.store
                .bundles
                .get(&key)
                .is_none_or(|bundle| bundle.spec.helm_op_options.is_some()),
            "a non-helmops bundle already exists with name {}; aborting",
            key.name,
        );
        let interval = polling_interval(&spec.polling_interval)?;
        let wanted = spec.bundle.options.helm().version.clone();
        let settled = !edited
            && interval.is_none()
            && helm_op.status.conditions.is_true("Accepted")
            && (helm_op.status.version == wanted
                || !self.env.profile.has(Quirk::RangeResolvedAtRestart));
        let version = if settled {
            helm_op.status.version.clone()
        } else {
            self.resolve_version(&key.namespace, &spec).await?
        };
        let is_range = version != wanted;
        if is_range && !edited {
            self.hold_back_targets(&key, &mut spec, &version);
        }
        spec.bundle
            .options
            .helm
            .get_or_insert_default()
            .version
            .clone_from(&version);
        let mut bundle = plan(&spec)?;
        bundle.labels.extend(
            helm_op
                .metadata
                .labels
                .get_key_value(label::SHARD)
                .map(|(key, id)| (key.clone(), id.clone())),
        );
        self.put_bundle(kube, bundle).await?;
        Ok((version, interval.filter(|_| is_range)))
    }

    /// In stock Fleet a target with `helm` options has a copy of the range, which no poll resolves.
    fn hold_back_targets(&self, key: &Key, spec: &mut HelmOpSpec, newest: &str) {
        let Some(bundle) = self.store.bundles.get(key) else {
            return;
        };
        for (target, stored) in spec.bundle.targets.iter_mut().zip(&bundle.spec.targets) {
            let running = match &*stored.options.helm().version {
                "" => &bundle.spec.options.helm().version,
                pinned => pinned,
            };
            if let Some(helm) = &mut target.options.helm
                && helm.version.is_empty()
                && running != newest
                && self.env.profile.has(Quirk::HelmOpTargetNotPolled)
            {
                running.clone_into(&mut helm.version);
            }
        }
    }

    async fn resolve_version(&self, namespace: &str, spec: &HelmOpSpec) -> anyhow::Result<String> {
        let helm = spec.bundle.options.helm();
        if helm.repo.is_empty() {
            // The URL of an archive names one version already.
            return Ok(String::new());
        }
        let mut credentials = self
            .credentials(namespace, &spec.helm_secret_name)
            .context("could not read Helm auth from secret")?;
        credentials.insecure_skip_verify |= spec.insecure_skip_tls_verify;
        let found = self
            .env
            .sources
            .resolve_chart(&helm.repo, &helm.chart, &helm.version, &credentials)
            .await;
        Ok(found.context("could not get a chart version")?.version)
    }

    async fn delete_helm_op(&self, kube: &Kube, helm_op: &HelmOp) -> anyhow::Result<Next> {
        if !self
            .prune_bundles(kube, label::HELM_OP_NAME, &helm_op.key(), |_| false)
            .await?
        {
            let options = &helm_op.spec.bundle.options;
            if options.delete_namespace && !options.keep_resources {
                self.delete_namespace_here(kube, &options.namespace).await?;
            }
            kube.set_finalizer(helm_op, finalizer::HELM_OP, false)
                .await?;
        }
        Ok(Next::OnChange)
    }
}
