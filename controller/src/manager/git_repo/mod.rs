//! GitRepo: polls a repository, and has each new commit read into Bundles.

mod credentials;
mod sync;

use std::mem::take;
use std::rc::Rc;
use std::time::Duration;

pub use credentials::secret_names;
use fleetlab_plan::Quirk;
use serde_json::json;
use tokio::time::Instant;

use super::source::polling_interval;
use super::timers::{earliest, is_due, timer};
use super::{Manager, Task};
use crate::api::names::{finalizer, label};
use crate::api::{GitRepo, GitRepoStatus, Secret};
use crate::runtime::{Backoff, EventType, Events, Key, Kind, Kube, Next};
use crate::sources::Reference;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
/// However seldom a repository is polled, a poll that has failed is repeated this soon.
const AFTER_FAILED_POLL: Duration = Duration::from_secs(30);
/// A host may announce a commit before it shows it. This is how long, and how often, we look.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(30);
const WEBHOOK_INTERVAL: Duration = Duration::from_secs(2);

/// What is known of a GitRepo between reconciles.
#[derive(Default)]
pub struct Memory {
    next_poll: Option<Instant>,
    /// Set while the commit has yet to be read, or must be read again.
    next_sync: Option<Instant>,
    backoff: Backoff,
    /// Why the commit could not be read.
    failure: Option<String>,
    /// The last commit that a webhook announced, and until when it is waited for.
    announced: (String, Option<Instant>),
    generation: i64,
    /// Whether this reconcile has polled, and whether it has read a commit.
    has_polled: bool,
    has_read: bool,
    secrets: [Option<Rc<Secret>>; 3],
}

/// Whether polling is off and all that was asked for has been read, so that a restart must not poll.
fn awaits_webhook(repo: &GitRepo) -> bool {
    let status = &repo.status;
    repo.spec.disable_polling
        && status.observed_generation == repo.metadata.generation
        && status.conditions.is_true("GitPolling")
        && status.commit == status.polling_commit
        && ["", &status.commit].contains(&&*status.webhook_commit)
}

impl Manager {
    pub(super) async fn reconcile_git_repo(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let task = Task::GitRepo(key.clone());
        let memory = self.git_repos.borrow_mut().remove(key);
        let Some(repo) = self.handled::<GitRepo>(key) else {
            self.roll_ups.borrow_mut().remove(&task);
            return Ok(Next::OnChange);
        };
        let fresh = || {
            let mut memory = Memory {
                // A failure from before a restart may have been a passing one.
                next_sync: (repo.status.git_job_status == "Failed").then(Instant::now),
                secrets: self.git_repo_secrets(&repo),
                ..Memory::default()
            };
            if awaits_webhook(&repo) && !self.env.profile.has(Quirk::RestartPollsOnce) {
                memory.generation = repo.metadata.generation;
                memory.announced = (repo.status.webhook_commit.clone(), None);
            }
            memory
        };
        let mut memory = memory
            .filter(|_| !repo.status.conditions.is_empty())
            .unwrap_or_else(fresh);
        let outcome = self.advance_git_repo(kube, &repo, &mut memory).await;
        let (has_polled, has_read) = (take(&mut memory.has_polled), take(&mut memory.has_read));
        if outcome.is_err() {
            // What was learnt did not reach the status, so it must be learnt again.
            if has_polled {
                memory.next_poll = Some(Instant::now());
            }
            if has_read {
                memory.next_sync = Some(Instant::now());
            }
            self.roll_ups.borrow_mut().remove(&task);
        }
        self.git_repos.borrow_mut().insert(key.clone(), memory);
        outcome
    }

    async fn advance_git_repo(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        memory: &mut Memory,
    ) -> anyhow::Result<Next> {
        let key = repo.key();
        let mut status = repo.status.clone();
        if repo.metadata.is_deleting() {
            let refusal = self
                .store
                .rules(&key.namespace)
                .admit_git_repo(&mut repo.spec.clone())
                .err();
            if refusal.is_none() || !self.env.profile.has(Quirk::RestrictionBlocksDeletion) {
                return self.delete_git_repo(kube, repo).await;
            }
            memory.next_sync = Some(Instant::now());
        } else {
            self.wrote::<GitRepo>(kube.set_finalizer(repo, finalizer::GIT_REPO, true).await?);
        }

        self.notice_changes(repo, memory);
        // A repository that a Policy forbids is not even polled.
        let mut checked = false;
        if is_due(memory.next_sync) || status.conditions.is_false("Accepted") {
            if let Some(next) = self.admit(kube, repo, &mut status, memory).await? {
                return Ok(next);
            }
            checked = true;
        }
        if is_due(memory.next_poll) {
            self.poll(kube, repo, &mut status, memory).await;
        }
        if is_due(memory.next_sync) && status.conditions.is_true("GitPolling") {
            if !checked && let Some(next) = self.admit(kube, repo, &mut status, memory).await? {
                return Ok(next);
            }
            self.read_commit(kube, repo, &mut status, memory).await?;
        }
        self.report_git_repo(kube, repo, status, memory).await
    }

    /// Brings the timers forward for an edit, a changed Secret or a webhook.
    fn notice_changes(&self, repo: &GitRepo, memory: &mut Memory) {
        let now = Some(Instant::now());
        if memory.generation != repo.metadata.generation {
            memory.generation = repo.metadata.generation;
            memory.next_poll = now;
            if repo.status.observed_generation != repo.metadata.generation {
                memory.next_sync = now;
            }
        }
        let secrets = self.git_repo_secrets(repo);
        let differs = |index: usize| {
            secrets[index].as_ref().map(|secret| &secret.fields)
                != memory.secrets[index].as_ref().map(|secret| &secret.fields)
        };
        if (0..secrets.len()).any(differs) {
            (memory.next_poll, memory.next_sync, memory.secrets) = (now, now, secrets);
        }
        if memory.announced.0 != repo.status.webhook_commit {
            memory.announced = (repo.status.webhook_commit.clone(), timer(WEBHOOK_PATIENCE));
            memory.next_poll = now;
        }
    }

    /// Applies the namespace's Policies. Returns when to come back if the GitRepo cannot go on now.
    async fn admit(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        status: &mut GitRepoStatus,
        memory: &mut Memory,
    ) -> anyhow::Result<Option<Next>> {
        let key = repo.key();
        let mut spec = repo.spec.clone();
        let verdict = self
            .store
            .rules(&key.namespace)
            .admit_git_repo(&mut spec)
            .map_err(anyhow::Error::from);
        let error = verdict
            .and_then(|()| polling_interval(&spec.polling_interval))
            .err()
            .map(|error| error.to_string());
        status
            .conditions
            .set_outcome("Accepted", error.as_deref(), self.env.now());
        if let Some(error) = error {
            if error != repo.status.conditions.message("Accepted") {
                Events::about(repo, kube, &self.env)
                    .record(EventType::Warning, "FailedToApplyRestrictions", &error)
                    .await;
            }
            self.put_status(kube, repo, status).await?;
            return Ok(Some(Next::After(memory.backoff.next_delay())));
        }
        if spec == repo.spec {
            return Ok(None);
        }
        let edits = json!([
            {"op": "test", "path": "/metadata/generation", "value": repo.metadata.generation},
            {"op": "replace", "path": "/spec", "value": spec},
        ]);
        self.wrote::<GitRepo>(kube.of::<GitRepo>(&key).edit(&edits).await?);
        Ok(Some(Next::OnChange))
    }

    async fn poll(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        status: &mut GitRepoStatus,
        memory: &mut Memory,
    ) {
        memory.has_polled = true;
        let spec = &repo.spec;
        let reference = Reference::of(spec);
        let found = async {
            anyhow::Ok(
                self.env
                    .sources
                    .git
                    .resolve(&spec.repo, &self.git_credentials(repo)?, &reference)
                    .await?,
            )
        }
        .await;
        let error = found.as_ref().err().map(|error| format!("{error:#}"));
        let events = Events::about(repo, kube, &self.env);
        if let Some(error) = error
            .as_ref()
            .filter(|error| *error != status.conditions.message("GitPolling"))
        {
            events
                .record(EventType::Warning, "FailedToCheckCommit", error)
                .await;
        }
        status
            .conditions
            .set_outcome("GitPolling", error.as_deref(), self.env.now());
        if let Ok(commit) = found {
            if commit != status.polling_commit {
                events
                    .record(EventType::Normal, "GotNewCommit", &commit)
                    .await;
            }
            if commit != status.commit {
                memory.next_sync = Some(Instant::now());
            }
            status.polling_commit = commit;
        }
        let changed = *status != repo.status;
        self.stamp_poll(
            &mut status.last_polling_triggered,
            &status.deployments,
            changed,
        );

        let (announced, patience) = &memory.announced;
        let awaited =
            *announced != status.polling_commit && patience.is_some() && !is_due(*patience);
        let interval = polling_interval(&spec.polling_interval)
            .ok()
            .flatten()
            .unwrap_or(DEFAULT_INTERVAL);
        memory.next_poll = match (awaited, spec.disable_polling) {
            (true, _) => timer(WEBHOOK_INTERVAL.min(interval)),
            (false, true) if error.is_some() => timer(memory.backoff.next_delay()),
            (false, true) => None,
            (false, false)
                if error.is_some()
                    && interval > AFTER_FAILED_POLL
                    && !self.env.profile.has(Quirk::FailedPollWaitsInterval) =>
            {
                timer(AFTER_FAILED_POLL)
            }
            (false, false) => timer(interval),
        };
        if !awaited {
            memory.announced.1 = None;
        }
    }

    async fn read_commit(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        status: &mut GitRepoStatus,
        memory: &mut Memory,
    ) -> anyhow::Result<()> {
        memory.has_read = true;
        let failure = Box::pin(self.sync(kube, repo, &status.polling_commit))
            .await?
            .err();
        memory.next_sync = None;
        match &failure {
            Some(failure)
                if failure.may_pass && !self.env.profile.has(Quirk::FailedSyncNotRetried) =>
            {
                memory.next_sync = timer(memory.backoff.next_delay());
            }
            _ => memory.backoff = Backoff::default(),
        }
        memory.failure = failure.map(|failure| failure.message);
        status.commit.clone_from(&status.polling_commit);
        status.observed_generation = repo.metadata.generation;
        status.update_generation = repo.spec.force_sync_generation;
        status.git_job_status = if memory.failure.is_some() {
            "Failed"
        } else {
            "Current"
        }
        .to_owned();
        Ok(())
    }

    async fn report_git_repo(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        mut status: GitRepoStatus,
        memory: &Memory,
    ) -> anyhow::Result<Next> {
        let (key, now) = (repo.key(), self.env.now());
        let polled = status.conditions.is_true("GitPolling");
        let stalled = if polled {
            memory.failure.clone()
        } else {
            Some(status.conditions.message("GitPolling").to_owned())
        };
        let reason = if stalled.is_some() { "Stalled" } else { "" };
        status.conditions.set("Reconciling", false, "", "", now);
        status.conditions.set(
            "Stalled",
            stalled.is_some(),
            reason,
            stalled.as_deref().unwrap_or_default(),
            now,
        );

        let task = Task::GitRepo(key.clone());
        if status.git_job_status != repo.status.git_job_status
            || status.deployments.summary.is_none()
        {
            self.roll_ups.borrow_mut().remove(&task);
        }
        self.recount(
            task,
            label::REPO_NAME,
            &key,
            &mut status.deployments,
            &mut status.conditions,
        );
        if status.git_job_status == "Failed" {
            "GitUpdating".clone_into(&mut status.deployments.display.state);
        }
        self.put_status(kube, repo, &status).await?;
        Ok(earliest([
            memory.next_poll,
            memory.next_sync.filter(|_| polled),
        ]))
    }

    async fn delete_git_repo(&self, kube: &Kube, repo: &GitRepo) -> anyhow::Result<Next> {
        if !self
            .prune_bundles(kube, label::REPO_NAME, &repo.key(), |_| false)
            .await?
        {
            if repo.spec.delete_namespace && !repo.spec.keep_resources {
                self.delete_namespace_here(kube, &repo.spec.target_namespace)
                    .await?;
            }
            kube.set_finalizer(repo, finalizer::GIT_REPO, false).await?;
        }
        Ok(Next::OnChange)
    }
}
