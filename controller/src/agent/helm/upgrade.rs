//! `helm upgrade` and `helm rollback`.

use anyhow::{Context, Result, anyhow};
use fleetlab_plan::spec::CorrectDrift;

use super::method::Purpose;
use super::record::ApplyMethod;
use super::revision::{Action, Step};
use super::write::Writer;
use super::{Helm, History, Record, Status};
use crate::agent::cluster::Declared;
use crate::agent::setback::{ROLLED_BACK, TRIED_AGAIN};
use crate::runtime::may_pass;

impl Helm<'_> {
    /// Upgrades the release, adopting any object that is in the way, and returns its objects.
    pub async fn upgrade(
        &self,
        history: &mut History,
        record: Record,
        in_sync: &dyn Fn(&Declared) -> bool,
    ) -> Result<Vec<Declared>> {
        let targets = self
            .prepare(&record)
            .await
            .context("unable to build kubernetes objects from new release manifest")?;
        let last = history.last().context("release: not found")?;
        let current = history.deployed().unwrap_or(last);
        let previous = self
            .objects_of(
                history
                    .to_repair(self.profile())
                    .into_iter()
                    .chain([current]),
            )
            .await?;
        let writer = Writer::new(self, Purpose::Follow(last.method), self.forces());
        let mut step = Step::new(Action::Upgrade, &targets, &previous, &writer, self);
        if writer.method.recorded() == ApplyMethod::ServerSide && last.revision == current.revision
        {
            step.needs_no_write = in_sync;
        }
        let adopted = self.adopted(&targets, history).await?;
        self.clear_attempts(history, &targets).await?;
        match self.make_revision(history, record, &step).await? {
            Err(error) if self.options.helm().atomic => {
                let (mut written, spared) = (targets.clone(), self.to_spare(&adopted));
                written.retain(|target| !target.is_among(spared));
                Err(self.undo_upgrade(history, &written, error).await)
            }
            outcome => outcome.map(|()| targets.clone()),
        }
    }

    async fn undo_upgrade(
        &self,
        history: &mut History,
        written: &[Declared],
        error: anyhow::Error,
    ) -> anyhow::Error {
        let Some(good) = history.last_success().cloned() else {
            return anyhow!(
                "unable to find a previously successful release when attempting to rollback. original upgrade error: {error:#}"
            );
        };
        let rolled_back = async {
            let targets = self.prepare(&good).await?;
            let writer = Writer::new(self, Purpose::Follow(good.method), self.forces());
            let mut step = Step::new(
                Action::Rollback { to: good.revision },
                &targets,
                written,
                &writer,
                self,
            );
            step.history_limit = usize::MAX;
            self.make_revision(history, good, &step).await??;
            self.supersede(history).await
        };
        let outlook = if may_pass(&error) { TRIED_AGAIN } else { "" };
        match rolled_back.await {
            Ok(()) => error.context(format!(
                "release {} failed, and {ROLLED_BACK} due to rollback-on-failure being set{outlook}",
                self.release.name
            )),
            Err(second) => anyhow!(
                "an error occurred while rolling back the release. original upgrade error: {error:#}: {second:#}"
            ),
        }
    }

    /// Forgets a correction that was cut short. If there is still drift, it is corrected anew.
    pub async fn drop_pending_correction(&self, history: &mut History) -> Result<()> {
        let pending = (history.last()).filter(|it| it.info.status == Status::PendingRollback);
        match pending.map(|it| it.revision) {
            Some(revision) if history.unfinished().is_empty() => {
                history.delete(&self.kube, revision).await
            }
            _ => Ok(()),
        }
    }

    /// Undoes drift by rolling back to `current`, the revision in force, and returns its objects.
    pub async fn correct(
        &self,
        history: &mut History,
        current: Record,
        correction: &CorrectDrift,
    ) -> Result<Vec<Declared>> {
        let targets = self.prepare(&current).await?;
        let writer = Writer::new(self, Purpose::Correct, correction.force);
        let mut step = Step::new(
            Action::Rollback {
                to: current.revision,
            },
            &targets,
            &targets,
            &writer,
            self,
        );
        step.goal = None;
        let revision = history.next_revision();
        let outcome = self.make_revision(history, current, &step).await.flatten();
        if outcome.is_err() && !correction.keep_fail_history {
            history.delete(&self.kube, revision).await?;
        }
        outcome.map(|()| targets.clone())
    }
}
