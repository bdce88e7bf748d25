//! The course that an install, an upgrade and a rollback have in common.

use anyhow::{Context, Result};
use fleetlab_render::helm::Event;

use super::record::{Hook, Record, Status};
use super::wait::Goal;
use super::write::Writer;
use super::{Helm, History};
use crate::agent::cluster::Declared;
use crate::runtime::may_pass;

#[derive(Clone, Copy)]
pub enum Action {
    Install,
    Upgrade,
    Rollback { to: u32 },
}

impl Action {
    fn pending(self) -> (Status, String) {
        match self {
            Self::Install => (
                Status::PendingInstall,
                "Initial install underway".to_owned(),
            ),
            Self::Upgrade => (Status::PendingUpgrade, "Preparing upgrade".to_owned()),
            Self::Rollback { to } => (Status::PendingRollback, format!("Rollback to {to}")),
        }
    }

    fn ended(self, release: &str, outcome: &Result<()>) -> (Status, String) {
        match (self, outcome) {
            (Self::Install, Ok(())) => (Status::Deployed, "Install complete".to_owned()),
            (Self::Upgrade, Ok(())) => (Status::Deployed, "Upgrade complete".to_owned()),
            (Self::Rollback { .. }, Ok(())) => (Status::Deployed, self.pending().1),
            (Self::Install, Err(error)) => (
                Status::Failed,
                format!("Release {release:?} failed: {error:#}"),
            ),
            (Self::Upgrade, Err(error)) => (
                Status::Failed,
                format!("Upgrade {release:?} failed: {error:#}"),
            ),
            (Self::Rollback { .. }, Err(error)) => (
                Status::Failed,
                format!("Rollback {release:?} failed: {error:#}"),
            ),
        }
    }

    /// The events before and after the objects are written, each with the words for its failure.
    fn events(self) -> [(Event, &'static str); 2] {
        match self {
            Self::Install => [
                (Event::PreInstall, "failed pre-install"),
                (Event::PostInstall, "failed post-install"),
            ],
            Self::Upgrade => [
                (Event::PreUpgrade, "pre-upgrade hooks failed"),
                (Event::PostUpgrade, "post-upgrade hooks failed"),
            ],
            Self::Rollback { .. } => [
                (Event::PreRollback, "pre-rollback hooks failed"),
                (Event::PostRollback, "post-rollback hooks failed"),
            ],
        }
    }
}

/// How to get from one revision to the next.
pub struct Step<'a> {
    pub action: Action,
    pub targets: &'a [Declared],
    pub previous: &'a [Declared],
    pub writer: &'a Writer<'a>,
    pub needs_no_write: &'a dyn Fn(&Declared) -> bool,
    pub goal: Option<Goal>,
    pub history_limit: usize,
}

impl<'a> Step<'a> {
    pub fn new(
        action: Action,
        targets: &'a [Declared],
        previous: &'a [Declared],
        writer: &'a Writer<'a>,
        helm: &Helm<'_>,
    ) -> Self {
        let goal = helm.waits().then(|| Goal::Ready {
            jobs_finished: helm.options.helm().wait_for_jobs,
        });
        Self {
            action,
            targets,
            previous,
            writer,
            needs_no_write: &|_| false,
            goal,
            history_limit: helm.history_limit(),
        }
    }
}

impl Helm<'_> {
    /// Stores `record` as a pending revision, carries it out, and stores how that ended.
    ///
    /// The inner error is the revision's. After the outer one it is missing, or still pending.
    pub(super) async fn make_revision(
        &self,
        history: &mut History,
        mut record: Record,
        step: &Step<'_>,
    ) -> Result<Result<()>> {
        let revision = history.next_revision();
        record.revision = revision;
        record.method = step.writer.method.recorded();
        (record.info.status, record.info.description) = step.action.pending();
        record.info.last_deployed = self.now().to_string();
        record.info.first_deployed = history
            .last()
            .map_or(&record.info.last_deployed, |last| &last.info.first_deployed)
            .clone();
        let mut hooks = record.hooks.clone();
        let limit = step.history_limit;
        (history.add(&self.kube, record, limit, self.profile(), self.now())).await?;

        let outcome = self.carry_out(&mut hooks, step).await;
        let end = |record: &mut Record| {
            (record.info.status, record.info.description) =
                step.action.ended(&self.release.name, &outcome);
            record.hooks = hooks;
        };
        match history.update(&self.kube, revision, self.now(), end).await {
            Err(error) if outcome.is_ok() || may_pass(&error) => Err(error),
            _ => Ok(outcome),
        }
    }

    /// Marks the revisions before the one in force. A failure here is not that revision's.
    pub async fn supersede(&self, history: &mut History) -> Result<()> {
        let deployed = (history.records().iter()).filter(|it| it.info.status == Status::Deployed);
        let mut older: Vec<_> = deployed.map(|record| record.revision).collect();
        older.pop();
        for revision in older {
            let mark = |record: &mut Record| record.info.status = Status::Superseded;
            (history.update(&self.kube, revision, self.now(), mark)).await?;
        }
        Ok(())
    }

    async fn carry_out(&self, hooks: &mut [Hook], step: &Step<'_>) -> Result<()> {
        let [(before, before_failed), (after, after_failed)] = step.action.events();
        self.run_hooks(hooks, before, step.writer)
            .await
            .context(before_failed)?;
        self.converge(step).await?;
        if let Some(goal) = step.goal {
            self.wait(step.targets, goal, self.timeout()).await?;
        }
        self.run_hooks(hooks, after, step.writer)
            .await
            .context(after_failed)
    }
}
