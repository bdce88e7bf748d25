//! One pass over a bundle: deploy what has changed, look at its objects, and report.

use std::cell::RefCell;

use anyhow::Result;
use fleetlab_plan::quirk::Quirk;
use tokio::sync::OwnedSemaphorePermit;

use super::cluster::Kind;
use super::memory::{Memory, State};
use super::setback::Setback;
use super::values_from::{self, ValuesFrom};
use super::{Agent, Bundle, deploy, removal};
use crate::api::{BundleDeployment, BundleDeploymentStatus};
use crate::runtime::{Kind as _, Kube, Next, Reply};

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
        memory.wanted_at = deployment.metadata.creation_timestamp;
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
            None => self.look_after(deployment, memory, &mut status).await,
            Some(setback) => {
                // The deployment ID has not changed, so the old revision would pass for current.
                if memory.has_stale_values {
                    status.applied_deployment_id.clear();
                }
                setback.report(&mut status, &spec.deployment_id, self.agent.env.now());
                Ok(Next::OnChange)
            }
        };
        self.store_status(deployment, status).await?;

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

    async fn store_status(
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
        let wrote = |reply| self.agent.wrote(reply);
        (self.management)
            .catch_up(|kind| (kind == BundleDeployment::RESOURCE).then_some(wrote))
            .await?;
        let stored = self.agent.deployments.get(&key);
        let stored = stored.as_deref().unwrap_or(deployment);
        let request = self.management.of::<BundleDeployment>(&key);
        let reply = request.change_status(&stored.status, &status).await?;
        reply.into_iter().for_each(wrote);
        Ok(())
    }
}
