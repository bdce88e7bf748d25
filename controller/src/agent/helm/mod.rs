//! Helm 4's install, upgrade, rollback and uninstall, and its storage.

mod gzip;
mod history;
mod hooks;
mod method;
mod objects;
mod origin;
mod ownership;
mod record;
mod revision;
mod wait;
mod write;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use fleetlab_plan::quirk::{Profile, Quirk};
use fleetlab_plan::release::Release;
use fleetlab_plan::spec::{BundleDeploymentOptions, CorrectDrift};
use fleetlab_render::helm::{Event, uninstall_rank};
use jiff::Timestamp;

pub use history::{History, has_neighbours, survey};
pub use origin::{Origin, Stamp};
pub use ownership::mark;
pub use record::{Record, Status, StoredChart, release_values};

use super::cluster::{Cluster, Declared};
use super::namespace;
use super::pass::Pass;
use super::setback::{ROLLED_BACK, is_conflict};
use crate::runtime::{Key, Kube};
use method::Purpose;
use record::ApplyMethod;
use revision::{Action, Step};
use wait::Goal;
use write::Writer;

/// If this account exists, it deploys the bundles that name none.
const DEFAULT_ACCOUNT: &str = "fleet-default";
const DEFAULT_HISTORY: usize = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);
const CRD_TIMEOUT: Duration = Duration::from_mins(1);

/// Acts on one release, with the rights of the bundle's service account.
pub struct Helm<'a> {
    pub release: Key,
    pub kube: Kube,
    pub impersonates: bool,
    pass: &'a Pass<'a>,
    options: &'a BundleDeploymentOptions,
}

impl<'a> Helm<'a> {
    pub async fn new(
        pass: &'a Pass<'a>,
        release: Key,
        options: &'a BundleDeploymentOptions,
    ) -> Result<Self> {
        let account = service_account(pass, &options.service_account).await?;
        let kube = match &account {
            Some(Key { namespace, name }) => pass
                .downstream
                .impersonating(format!("system:serviceaccount:{namespace}:{name}")),
            None => pass.downstream.clone(),
        };
        Ok(Self {
            release,
            kube,
            impersonates: account.is_some(),
            pass,
            options,
        })
    }

    /// The release's history. As in Fleet, reading it takes no rights of the account's.
    pub async fn history(&self) -> Result<History> {
        History::load(&self.pass.downstream, self.release.clone()).await
    }

    /// Ends what an agent that died left half-done, and says whether the next revision is an upgrade.
    pub async fn recover(&self, history: &mut History) -> Result<bool> {
        let Some(last) = history.last() else {
            return Ok(false);
        };
        match last.info.status {
            Status::Uninstalling => {
                self.uninstall(history).await?;
                history.purge(&self.kube).await?;
                return Ok(false);
            }
            Status::Uninstalled => return Ok(false),
            status if status.is_pending() => {
                let interrupt = |record: &mut Record| {
                    record.info.status = Status::Failed;
                    record.info.description = "Interrupted before it was complete".to_owned();
                };
                history
                    .update(&self.kube, last.revision, self.now(), interrupt)
                    .await?;
            }
            _ => {}
        }
        Ok(history.last_success().is_some()
            || self.profile().has(Quirk::FailedInstallRetriedAsUpgrade))
    }

    /// Installs a chart's `crds/`, which no later revision touches.
    pub async fn install_crds(&self, release: &Release) -> Result<()> {
        let definitions = self
            .place_all(release.crds.iter().map(|crd| &crd.value))
            .await?;
        let writer = Writer::new(self, self.install_purpose(), self.forces());
        for (definition, crd) in definitions.iter().zip(&release.crds) {
            match writer.create(definition).await {
                Err(error)
                    if is_conflict(&error)
                        && writer.method.recorded() == ApplyMethod::ClientSide => {}
                created => {
                    drop(created.with_context(|| format!("failed to install CRD {}", crd.source))?)
                }
            }
        }
        self.wait(
            &definitions,
            Goal::Ready {
                jobs_finished: false,
            },
            CRD_TIMEOUT,
        )
        .await?;
        self.cluster().discovery.forget_api_versions();
        Ok(())
    }

    /// Installs the first revision that is to succeed, and returns its objects.
    pub async fn install(&self, history: &mut History, record: Record) -> Result<Vec<Declared>> {
        let targets = self
            .prepare(&record)
            .await
            .context("unable to build kubernetes objects from release manifest")?;
        if !self.options.helm().take_ownership {
            ownership::check(&self.kube, &targets, &self.release)
                .await
                .context("unable to continue with install")?;
        }
        if self.options.create_namespace != Some(false) {
            let is_declared = targets.iter().any(|target| {
                target.kind.is("", "Namespace") && target.key.name == self.release.namespace
            });
            namespace::create_for(self.pass, self, is_declared).await?;
        }
        let previous = self
            .objects_of(
                history
                    .last()
                    .filter(|last| last.info.status == Status::Failed),
            )
            .await?;
        let writer = Writer::new(self, self.install_purpose(), self.forces());
        let step = Step::new(Action::Install, &targets, &previous, &writer, self);
        let revision = history.next_revision();
        match self.make_revision(history, record, &step).await {
            Err(error) if self.options.helm().atomic && history.next_revision() > revision => {
                let undone = async {
                    self.uninstall(history).await?;
                    history.purge(&self.kube).await
                };
                undone.await.map_err(|second| {
                    anyhow!("an error occurred while uninstalling the release. original install error: {error:#}: {second:#}")
                })?;
                let name = &self.release.name;
                Err(anyhow!(
                    "release {name} failed, and has been uninstalled due to rollback-on-failure being set: {error:#}"
                ))
            }
            outcome => outcome.map(|()| targets.clone()),
        }
    }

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
        let revision = history.next_revision();
        match self.make_revision(history, record, &step).await {
            Err(error) if self.options.helm().atomic && history.next_revision() > revision => {
                Err(self.undo_upgrade(history, &targets, &error).await)
            }
            outcome => outcome.map(|()| targets.clone()),
        }
    }

    async fn undo_upgrade(
        &self,
        history: &mut History,
        written: &[Declared],
        error: &anyhow::Error,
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
            self.make_revision(history, good, &step).await
        };
        match rolled_back.await {
            Ok(()) => anyhow!(
                "release {} failed, and {ROLLED_BACK} due to rollback-on-failure being set: {error:#}",
                self.release.name
            ),
            Err(second) => anyhow!(
                "an error occurred while rolling back the release. original upgrade error: {error:#}: {second:#}"
            ),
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
        let outcome = self.make_revision(history, current, &step).await;
        if outcome.is_err() && !correction.keep_fail_history {
            history.delete(&self.kube, revision).await?;
        }
        outcome.map(|()| targets.clone())
    }

    /// Deletes the release's objects. Its records are left for [`History::purge`], so that an agent
    /// that dies while cleaning up still finds them.
    pub async fn uninstall(&self, history: &mut History) -> Result<()> {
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
        let unfinished = history.to_repair(self.profile()).and(history.deployed());
        let mut objects = self
            .objects_of(unfinished.into_iter().chain([&last]))
            .await?;
        let announce = |record: &mut Record| {
            record.info.status = Status::Uninstalling;
            record.info.description = "Deletion in progress (or silently failed)".to_owned();
        };
        history
            .update(&self.kube, last.revision, self.now(), announce)
            .await?;
        objects.retain(|declared| !objects::is_kept(&declared.object));
        objects.sort_by(|a, b| {
            uninstall_rank(&a.kind.resource.kind).cmp(&uninstall_rank(&b.kind.resource.kind))
        });
        self.delete_all(&objects).await?;
        if let Err(error) = self
            .run_hooks(&mut last.hooks, Event::PostDelete, &writer)
            .await
        {
            tracing::warn!(release = %self.release, error = format!("{error:#}"), "a post-delete hook failed");
        }
        Ok(())
    }

    /// Places a revision's objects, and makes sure that their kinds are watched.
    async fn prepare(&self, record: &Record) -> Result<Vec<Declared>> {
        let targets = self.place_all(record.contents.objects()?).await?;
        for target in &targets {
            self.cluster().follow(&target.kind).await;
        }
        Ok(targets)
    }

    fn install_purpose(&self) -> Purpose {
        if self.options.helm().take_ownership {
            Purpose::Adopt
        } else {
            Purpose::Install
        }
    }

    fn forces(&self) -> bool {
        self.options.helm().force
            || self
                .options
                .correct_drift
                .as_ref()
                .is_some_and(|correction| correction.force)
    }

    fn waits(&self) -> bool {
        self.options.helm().timeout_seconds > 0 || self.options.helm().atomic
    }

    fn timeout(&self) -> Duration {
        match u64::try_from(self.options.helm().timeout_seconds) {
            Ok(seconds @ 1..) => LONGEST_TIMEOUT.min(Duration::from_secs(seconds)),
            _ => DEFAULT_TIMEOUT,
        }
    }

    fn history_limit(&self) -> usize {
        match self.options.helm().max_history {
            0 => DEFAULT_HISTORY,
            limit => usize::try_from(limit).unwrap_or(usize::MAX),
        }
    }

    fn cluster(&self) -> &Cluster {
        &self.pass.agent.cluster
    }

    fn profile(&self) -> &Profile {
        &self.pass.agent.env.profile
    }

    fn now(&self) -> Timestamp {
        self.pass.agent.env.now()
    }
}

/// The account to impersonate. With none, the agent acts as itself.
async fn service_account(pass: &Pass<'_>, named: &str) -> Result<Option<Key>> {
    let key = Key::new(
        &*pass.agent.config.agent_namespace,
        if named.is_empty() {
            DEFAULT_ACCOUNT
        } else {
            named
        },
    );
    let accounts = pass.agent.cluster.followed("ServiceAccount").await?;
    let exists =
        accounts.is_known_to_exist(&key) || accounts.get(&pass.downstream, &key).await?.is_some();
    ensure!(
        exists || named.is_empty(),
        "looking up service account {key}: ServiceAccount {named:?} not found"
    );
    Ok(exists.then_some(key))
}
