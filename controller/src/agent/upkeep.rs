//! Looks after an installed release: reports how its objects are, and corrects their drift.

use std::time::Duration;

use anyhow::Result;
use fleetlab_plan::quirk::Quirk;
use tokio::time::Instant;

use super::deploy;
use super::helm::{Helm, History};
use super::memory::{Installed, Memory, State};
use super::monitor::Monitor;
use super::pass::Pass;
use crate::api::{BundleDeployment, BundleDeploymentStatus};
use crate::runtime::{Next, may_pass};

/// A new release that is ready within this time is reported once, not first as NotReady.
const PATIENCE: Duration = Duration::from_secs(2);
/// Slows the quarrel with a controller that undoes each correction.
const BETWEEN_CORRECTIONS: Duration = Duration::from_secs(5);

enum Correction {
    /// The drift has been dealt with, as far as it can or should be.
    Done,
    Postponed(Duration),
    /// Somebody has deleted the release's records, so it must be installed anew.
    ReleaseGone,
}

impl Pass<'_> {
    /// Looks at the installed release, corrects its drift if that is wanted, and fills in `status`.
    pub(super) async fn look_after(
        &self,
        deployment: &BundleDeployment,
        memory: &mut Memory,
        status: &mut BundleDeploymentStatus,
    ) -> Result<Next> {
        let State::Installed(installed) = &mut memory.state else {
            return Ok(Next::OnChange);
        };
        let (spec, env) = (&deployment.spec, &self.agent.env);
        if let Err(error) = installed
            .monitor
            .refresh(&self.downstream, &spec.options, &env.profile)
            .await
        {
            status
                .conditions
                .set_outcome("Monitored", Some(&format!("{error:#}")), env.now());
            return Err(error);
        }
        let patience = PATIENCE.saturating_sub(installed.since.elapsed());
        if status.applied_deployment_id != spec.deployment_id
            && !installed.monitor.is_ready()
            && !patience.is_zero()
        {
            return Ok(Next::After(patience));
        }
        let corrected = match self.correct(deployment, installed).await {
            Ok(Correction::ReleaseGone) => {
                (memory.state, memory.is_done) = (State::Unknown, false);
                return Ok(Next::After(Duration::ZERO));
            }
            Ok(Correction::Postponed(delay)) => Ok(Next::After(delay)),
            Ok(Correction::Done) => Ok(Next::OnChange),
            Err(error) if may_pass(&error) => {
                // Only the records can tell how far the correction got.
                (memory.state, memory.is_done) = (State::Failing, false);
                return Err(error);
            }
            Err(error) => Err(error),
        };

        let now = env.now();
        status.applied_deployment_id.clone_from(&spec.deployment_id);
        status.release.clone_from(&installed.id);
        status.sync_generation = Some(spec.options.force_sync_generation);
        status.downstream_resources_generation = spec.downstream_resources_generation;
        for condition in ["Installed", "Deployed", "Monitored"] {
            status.conditions.set_outcome(condition, None, now);
        }
        let trouble = if self.overlooks_loss(deployment, &installed.monitor).await? {
            Monitor::empty(self.bundle).report(status, &spec.options)
        } else {
            installed.monitor.report(status, &spec.options)
        };
        let trouble = corrected
            .as_ref()
            .err()
            .map(|error| format!("{error:#}"))
            .or(trouble);
        status
            .conditions
            .set_outcome("Ready", trouble.as_deref(), now);
        corrected
    }

    /// Stock Fleet compares with the stored release, so once that has gone too it misses nothing.
    async fn overlooks_loss(
        &self,
        deployment: &BundleDeployment,
        monitor: &Monitor,
    ) -> Result<bool> {
        if !monitor.misses_objects() {
            return Ok(false);
        }
        let history = History::load(&self.downstream, deploy::release_of(deployment)).await?;
        Ok(history.last().is_none() && self.has(Quirk::LostReleaseReadsReady))
    }

    async fn correct(
        &self,
        deployment: &BundleDeployment,
        installed: &mut Installed,
    ) -> Result<Correction> {
        let options = &deployment.spec.options;
        let Some(correction) = deployment
            .spec
            .correct_drift
            .as_ref()
            .filter(|correction| correction.enabled)
        else {
            return Ok(Correction::Done);
        };
        let drift = installed.monitor.modified(options);
        match &installed.corrected {
            _ if drift.is_empty() => return Ok(Correction::Done),
            Some((_, incurable)) if *incurable == drift => return Ok(Correction::Done),
            Some((last, _)) if last.elapsed() < BETWEEN_CORRECTIONS => {
                return Ok(Correction::Postponed(
                    BETWEEN_CORRECTIONS.saturating_sub(last.elapsed()),
                ));
            }
            _ => {}
        }
        Box::pin(async {
            let helm = Helm::new(self, deploy::release_of(deployment), options).await?;
            let mut history = helm.history().await?;
            let Some(current) = history.deployed().cloned() else {
                return Ok(Correction::ReleaseGone);
            };
            let objects = helm.correct(&mut history, current, correction).await?;
            *installed = Installed::new(
                self,
                &helm,
                &mut history,
                objects,
                None,
                installed.stamp.clone(),
                installed.content.take(),
            )
            .await?;
            installed
                .monitor
                .refresh(&self.downstream, options, &self.agent.env.profile)
                .await?;
            installed.corrected = Some((Instant::now(), installed.monitor.modified(options)));
            Ok(Correction::Done)
        })
        .await
    }
}
