//! One pass over a bundle: deploy what has changed, look at its objects, and report.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use fleetlab_plan::quirk::Quirk;
use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::cluster::{Declared, Kind};
use super::content::Content;
use super::helm::{Helm, History, Stamp};
use super::monitor::Monitor;
use super::setback::Setback;
use super::values_from::{self, ValuesFrom};
use super::{Agent, Bundle, deploy, removal};
use crate::api::{BundleDeployment, BundleDeploymentStatus, ModifiedStatus};
use crate::runtime::{Key, Kube, Next, Reply};

/// A new release that is ready within this time is reported once, not first as NotReady.
const PATIENCE: Duration = Duration::from_secs(2);
/// Slows the quarrel with a controller that undoes each correction.
const BETWEEN_CORRECTIONS: Duration = Duration::from_secs(5);

/// What the agent remembers of a bundle. All of it can be found again in the cluster.
#[derive(Default)]
pub struct Memory {
    pub state: State,
    /// The releases made for the bundle. A change of name or namespace leaves more than one.
    pub releases: BTreeSet<Key>,
    pub values_from: ValuesFrom,
    /// Whether the revision in force was made before an edit of what `valuesFrom` reads.
    pub has_stale_values: bool,
    /// Whether `keepResources` has been asked for, though perhaps not released yet.
    pub wants_keeping: bool,
    pub has_copies: bool,
    pub has_namespace_keys: bool,
    /// When the BundleDeployment was created.
    pub wanted_since: Option<Timestamp>,
    /// Whether nothing is left to deploy for the BundleDeployment as it was last seen.
    is_done: bool,
}

/// How the bundle's latest release went.
#[derive(Default)]
pub enum State {
    /// The agent has not looked yet.
    #[default]
    Unknown,
    /// It failed, and will be tried again.
    Failing,
    /// It succeeded, but a later step failed, after which stock Fleet makes it anew.
    Unfinished,
    /// It failed, and waits for something else to be asked for.
    Halted(Stamp, Setback),
    Installed(Box<Installed>),
}

/// A release that is in force.
pub struct Installed {
    pub stamp: Stamp,
    pub monitor: Monitor,
    /// Held so that other clusters, and the next revision, find it parsed.
    pub content: Option<Rc<Content>>,
    id: String,
    since: Instant,
    /// When drift was last corrected, and the drift that outlasted that.
    corrected: Option<(Instant, Vec<ModifiedStatus>)>,
}

impl Installed {
    /// Starts to monitor the revision in force, which has `objects`.
    pub async fn new(
        pass: &Pass<'_>,
        helm: &Helm<'_>,
        history: &History,
        objects: Vec<Declared>,
        earlier: Option<Monitor>,
        stamp: Stamp,
        content: Option<Rc<Content>>,
    ) -> Result<Self> {
        let record = history.deployed().context("release: not found")?;
        let previous = helm.objects_of(history.before(record)).await?;
        let monitor =
            Monitor::new(&pass.agent.cluster, pass.bundle, objects, previous, earlier).await;
        Ok(Self {
            stamp,
            monitor,
            content,
            id: record.id(),
            since: Instant::now(),
            corrected: None,
        })
    }
}

/// The agent at work on one bundle.
pub struct Pass<'a> {
    pub agent: &'a Agent,
    pub bundle: &'a Bundle,
    pub management: Kube,
    pub downstream: Kube,
    turn: RefCell<Option<OwnedSemaphorePermit>>,
}

pub async fn run(agent: &Agent, bundle: &Bundle) -> Result<Next> {
    let turn = agent.turn.clone().acquire_owned().await?;
    // Boxed after the wait, so that the bundles in the queue take next to no memory.
    Box::pin(async {
        let pass = Pass {
            agent,
            bundle,
            management: agent.management.because(bundle),
            downstream: agent.cluster.kube().because(bundle),
            turn: RefCell::new(Some(turn)),
        };
        let mut memory = agent
            .memories
            .borrow_mut()
            .remove(bundle)
            .unwrap_or_default();
        memory.is_done &= !agent.edited.borrow_mut().remove(bundle);
        agent.blocked.borrow_mut().remove(bundle);
        let outcome = match agent.deployments.get(&agent.deployment_key(bundle)) {
            Some(deployment) => pass.tend(&deployment, &mut memory).await,
            None => match removal::remove_bundle(&pass, &mut memory).await {
                Ok(()) => return Ok(Next::OnChange),
                Err(error) => Err(error),
            },
        };
        agent.memories.borrow_mut().insert(bundle.clone(), memory);
        outcome
    })
    .await
}

impl Pass<'_> {
    /// Lets other bundles take their turns while this one waits.
    pub async fn aside<T>(&self, wait: impl Future<Output = T>) -> T {
        self.turn.take();
        let result = wait.await;
        let turn = self.agent.turn.clone().acquire_owned().await.ok();
        self.turn.replace(turn);
        result
    }

    /// Takes in the reply to a write, which concerns any other bundle that has the object.
    pub fn wrote(&self, kind: &Kind, reply: Reply) {
        kind.wrote(reply, &|bundle| {
            if bundle != self.bundle {
                self.agent.wake(bundle);
            }
        });
    }

    /// Whether a quirk is in force.
    pub fn has(&self, quirk: Quirk) -> bool {
        self.agent.env.profile.has(quirk)
    }

    async fn tend(&self, deployment: &BundleDeployment, memory: &mut Memory) -> Result<Next> {
        let spec = &deployment.spec;
        memory.wanted_since = deployment.metadata.creation_timestamp;
        if memory.wants_keeping != spec.staged_options.keep_resources {
            Box::pin(removal::note_keeping(self, memory, !memory.wants_keeping)).await?;
        }
        if spec.paused
            || spec.off_schedule
            || spec.waiting_for_values
            || spec.deployment_id.is_empty()
        {
            return Ok(Next::OnChange);
        }
        if memory.is_done && memory.values_from.is_outdated() {
            let current = ValuesFrom::read(self, &spec.options).await?;
            memory.is_done =
                !values_from::must_release(self, &memory.values_from.digest, &current.digest);
            memory.values_from = current;
        }
        let deployed = if memory.is_done {
            Ok(())
        } else {
            Box::pin(deploy::deploy(self, deployment, memory)).await
        };
        memory.is_done = deployed.is_ok();

        let mut status = deployment.status.clone();
        let setback = match (&deployed, &memory.state) {
            (Err(error), _) => Some(Setback::of(error)),
            (Ok(()), State::Halted(_, setback)) => Some(setback.clone()),
            (Ok(()), _) => None,
        };
        let watched = match &setback {
            None => self.watch(deployment, memory, &mut status).await,
            Some(setback) => {
                // The deployment ID has not changed, so the old revision would pass for current.
                if memory.has_stale_values {
                    status.applied_deployment_id.clear();
                }
                setback.report(&mut status, &spec.deployment_id, self.agent.env.now());
                Ok(Next::OnChange)
            }
        };
        self.store(deployment, status).await?;

        if memory.releases.len() > 1 {
            // The old release of a renamed bundle stays until the new one runs, unless it is in its way.
            let wanted = deploy::release_of(deployment);
            let is_due = setback.is_none_or(|setback| {
                let mut old = memory.releases.iter().filter(|old| **old != wanted);
                old.any(|old| setback.is_clash_with(&wanted, old))
                    || self.has(Quirk::OldReleaseSweptRegardless)
            });
            if is_due {
                Box::pin(removal::sweep(self, memory, Some(&wanted))).await?;
            }
        }
        match deployed {
            Err(_) if self.agent.blocked.borrow().contains(self.bundle) => Ok(Next::OnChange),
            deployed => deployed.and(watched),
        }
    }

    /// Looks at the installed release, corrects its drift if that is wanted, and fills in `status`.
    async fn watch(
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
                &history,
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

    async fn store(
        &self,
        deployment: &BundleDeployment,
        mut status: BundleDeploymentStatus,
    ) -> Result<()> {
        if status == BundleDeploymentStatus::default() {
            return Ok(());
        }
        status.refresh_display(
            &deployment.spec.deployment_id,
            &deployment.spec.staged_deployment_id,
        );
        let key = deployment.metadata.key();
        let reply = self
            .management
            .of::<BundleDeployment>(&key)
            .change_status(&deployment.status, &status)
            .await?;
        if let Some(change) = reply.and_then(|reply| self.agent.deployments.record(&reply)) {
            self.agent.notice(&change);
        }
        Ok(())
    }
}

enum Correction {
    /// The drift has been dealt with, as far as it can or should be.
    Done,
    Postponed(Duration),
    /// Somebody has deleted the release's records, so it must be installed anew.
    ReleaseGone,
}
