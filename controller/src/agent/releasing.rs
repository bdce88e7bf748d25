//! Whether a bundle needs a new revision, and what that revision is made from.

use std::rc::Rc;

use anyhow::{Result, anyhow, ensure};
use fleetlab_plan::quirk::Quirk;
use fleetlab_plan::release::Request;
use fleetlab_render::template::Entropy;
use sha2::{Digest, Sha256};

use super::cluster::Declared;
use super::content::{self, Content};
use super::deploy::{await_dependencies, release_of};
use super::helm::{Helm, History, Origin, Record, Stamp, Status};
use super::memory::{Installed, Memory, State};
use super::monitor::Monitor;
use super::namespace::keys;
use super::pass::Pass;
use super::setback::is_rolled_back_for_good;
use super::{render, secret_values, values_from};
use crate::api::BundleDeployment;
use crate::api::names::label;
use crate::runtime::{EventType, Events, Kind};

/// One attempt to have a BundleDeployment released.
pub struct Releasing<'a> {
    pub pass: &'a Pass<'a>,
    pub helm: &'a Helm<'a>,
    pub deployment: &'a BundleDeployment,
    pub stamp: &'a Stamp,
}

impl Releasing<'_> {
    /// Makes a new revision, unless the one in force is what is wanted, and starts to monitor it.
    pub async fn ensure(&self, memory: &mut Memory) -> Result<()> {
        let mut history = self.helm.history().await?;
        self.helm.drop_pending_correction(&mut history).await?;
        for origin in history.records().iter().map(Record::origin) {
            memory.has_copies |= !origin.stamp.copies.is_empty();
            memory.has_namespace_keys |= origin.namespace_keys;
        }
        memory.has_stale_values = history.deployed().is_some_and(|record| {
            let (released, wanted) = (&record.origin().stamp, self.stamp);
            released.deployment_id == wanted.deployment_id
                && values_from::must_release(self.pass, &released.values_from, &wanted.values_from)
        });
        let before = std::mem::replace(&mut memory.state, State::Failing);
        let in_force = match &before {
            State::Unfinished => None,
            State::Unknown => self
                .check_not_rolled_back(&history)
                .map(|()| self.in_force(&history))?,
            _ => self.in_force(&history),
        };
        let earlier = match before {
            State::Installed(installed) => Some(installed),
            _ => None,
        };
        let (objects, content) = match in_force {
            Some(record) => (
                self.helm.objects_of([record]).await?,
                earlier.as_ref().and_then(|earlier| earlier.content.clone()),
            ),
            None => {
                self.check_not_taken(&history)?;
                // After a restart, only the history shows that a change is waiting.
                if (history.deployed()).is_some_and(|last| last.origin().stamp != *self.stamp) {
                    await_dependencies(self.pass, self.deployment)?;
                }
                let content = Content::fetch(self.pass, self.deployment).await?;
                let earlier = earlier.as_ref().map(|earlier| &earlier.monitor);
                memory.releases.insert(self.helm.release.clone());
                (
                    self.release(&mut history, &content, earlier).await?,
                    Some(content),
                )
            }
        };
        memory.releases.insert(self.helm.release.clone());
        let earlier = earlier.map(|earlier| earlier.monitor);
        let installed = Installed::new(
            self.pass,
            self.helm,
            &mut history,
            objects,
            earlier,
            self.stamp.clone(),
            content,
        )
        .await?;
        memory.state = State::Installed(Box::new(installed));
        memory.has_stale_values = false;
        Ok(())
    }

    fn in_force<'h>(&self, history: &'h History) -> Option<&'h Record> {
        let (status, deployed) = (&self.deployment.status, history.deployed()?);
        let origin = deployed.origin();
        let is_wanted = match &*origin.stamp.deployment_id {
            // Stock Fleet made it, and says what from in the status alone.
            "" => {
                status.applied_deployment_id == self.stamp.deployment_id
                    && status.release == deployed.id()
            }
            _ => {
                origin.bundle == self.pass.bundle.name()
                    && origin.stamp.meets(self.stamp, self.pass)
            }
        };
        let is_leaving = history.last()?.info.status == Status::Uninstalling;
        let spoiled_by = match status.applied_deployment_id == self.stamp.deployment_id {
            true => history.to_repair(&self.pass.agent.env.profile),
            false => history.unfinished(),
        };
        let is_pending = history.last()?.info.status.is_pending();
        (is_wanted && !is_leaving && !is_pending && spoiled_by.is_empty()).then_some(deployed)
    }

    /// An upgrade of another bundle's release would delete that bundle's objects.
    fn check_not_taken(&self, history: &History) -> Result<()> {
        let (agent, release) = (self.pass.agent, &self.helm.release);
        let owner = history.last().map_or("", |last| &last.origin().bundle);
        let rival = (agent.deployments.get(&self.deployment.key().sibling(owner)))
            .filter(|rival| owner != self.pass.bundle.name() && release_of(rival) == *release);
        ensure!(
            rival.is_none()
                || self.deployment.spec.options.helm().take_ownership
                || self.pass.has(Quirk::ReleaseNameTakenOver),
            "release {release} belongs to bundle {owner}: give one of the two another helm.releaseName"
        );
        Ok(())
    }

    /// A restart is no reason to try again what was rolled back.
    fn check_not_rolled_back(&self, history: &History) -> Result<()> {
        let reported = self.deployment.status.conditions.message("Deployed");
        // The report may be an earlier commit's.
        let failed = |record: &Record| {
            record.info.status == Status::Failed
                && record.origin().stamp.meets(self.stamp, self.pass)
                && (history.deployed()).is_some_and(|undoing| undoing.revision > record.revision)
                && (record.info.description.split_once(" failed: "))
                    .is_some_and(|(_, error)| reported.ends_with(error))
        };
        if is_rolled_back_for_good(reported) && history.records().iter().any(failed) {
            return Err(anyhow!("{reported}"));
        }
        Ok(())
    }

    async fn release(
        &self,
        history: &mut History,
        content: &Rc<Content>,
        earlier: Option<&Monitor>,
    ) -> Result<Vec<Declared>> {
        let options = &*secret_values::options(self.pass, self.deployment).await?;
        let is_upgrade = self.helm.recover(history).await?;
        let previous_values = history
            .deployed()
            .or(history.last())
            .filter(|_| is_upgrade)
            .map(|record| record.contents.values.clone());
        let origin = self.origin();
        let request = Request {
            bundle: self.pass.bundle.name(),
            commit: &origin.commit,
            options,
            revision: history.next_revision(),
            is_upgrade,
            previous_values: previous_values.as_ref(),
            entropy: self.entropy(),
            owned: true,
        };
        let release = render::render(self.pass, &self.helm.kube, content, &request).await?;
        if !is_upgrade && !release.crds.is_empty() {
            self.helm.install_crds(&release).await?;
        }
        let events = Events::about(self.deployment, &self.pass.management, &self.pass.agent.env);
        for warning in &release.warnings {
            events
                .record(EventType::Warning, "Misread", &warning.to_string())
                .await;
        }

        let record = Record::new(&release, content.stored(&release.chart)?, origin);
        if !is_upgrade {
            return self.helm.install(history, record).await;
        }
        let is_forced =
            self.deployment.status.sync_generation != Some(options.force_sync_generation);
        let earlier = earlier.filter(|_| !is_forced);
        self.helm
            .upgrade(history, record, &|target| {
                earlier.is_some_and(|monitor| monitor.is_in_sync(target, options))
            })
            .await
    }

    /// Random functions give the same for one cluster, bundle and content, and nobody can foresee it.
    fn entropy(&self) -> Entropy {
        let (agent, content) = (self.pass.agent, content::name_in(&self.stamp.deployment_id));
        let subject = format!(
            "{}\n{}\n{content}",
            agent.config.cluster, self.pass.bundle.0
        );
        Entropy {
            seed: Sha256::new()
                .chain_update(agent.env.random_key)
                .chain_update(subject)
                .finalize()
                .into(),
            now: agent.env.now(),
        }
    }

    fn origin(&self) -> Origin {
        let options = &self.deployment.spec.options;
        Origin {
            bundle: self.pass.bundle.name().to_owned(),
            bundle_namespace: Some(self.pass.bundle.0.namespace.clone()),
            agent_namespace: self.pass.agent.config.agent_namespace.clone(),
            commit: self
                .deployment
                .metadata
                .label(label::COMMIT)
                .unwrap_or_default()
                .to_owned(),
            service_account: options.service_account.clone(),
            stamp: self.stamp.clone(),
            keep_resources: options.keep_resources,
            delete_namespace: options.delete_namespace,
            namespace_keys: keys::are_declared(options),
        }
    }
}
