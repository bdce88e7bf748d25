//! Stages a bundle's deployments, and releases those that its rollout strategy lets through.

use std::rc::Rc;

use anyhow::{Context, bail};
use fleetlab_plan::rollout::{Rollout, Standing};
use fleetlab_plan::spec::{BundleDeploymentSpec, Labels};
use fleetlab_plan::target::Deployment;
use tokio::sync::OnceCell;

use super::plan::{Outcome, Prepared, Targets};
use super::{copies, in_parallel};
use crate::api::names::label;
use crate::api::{Bundle, BundleDeployment, BundleStatus};
use crate::manager::Manager;
use crate::manager::members::Member;
use crate::manager::store::bundle_of;
use crate::runtime::{Key, Kind, Kube, Metadata};

/// A cluster with an error of its own takes no part in the rollout, and holds nobody back.
const BYSTANDER: Standing = Standing {
    exists: true,
    paused: true,
    staged: true,
    released: true,
    available: true,
};

/// For each of a bundle's targets in turn, what was last found to need no write. A rollout takes
/// many passes, and most deployments stay as they are in each.
pub type Checked = Vec<Option<Check>>;

pub struct Check {
    outcome: Rc<Outcome>,
    standing: Standing,
    deployment: Rc<BundleDeployment>,
}

impl Check {
    fn covers(&self, other: &Self) -> bool {
        let stage = |it: &Standing| (it.paused, it.staged, it.released);
        Rc::ptr_eq(&self.outcome, &other.outcome)
            && stage(&self.standing) == stage(&other.standing)
            && (Rc::ptr_eq(&self.deployment, &other.deployment)
                || (self.deployment.metadata).is_same_edit(&other.deployment.metadata))
    }
}

/// What the writes of one reconcile share.
struct Pass<'a> {
    kube: &'a Kube,
    bundle: &'a Bundle,
    prepared: &'a Prepared,
    content_stored: OnceCell<()>,
}

impl Manager {
    pub(super) async fn roll_out(
        &self,
        kube: &Kube,
        bundle: &Bundle,
        targets: &Targets,
        status: &mut BundleStatus,
    ) -> anyhow::Result<()> {
        let key = bundle.key();
        let clusters: Vec<_> = targets
            .clusters
            .iter()
            .map(|(member, _)| &member.facts)
            .collect();
        let rollout = Rollout::new(bundle.spec.rollout_strategy.as_ref(), &clusters)
            .context("failed to update partitions")?;

        let existing = self.store.deployments_of(&key);
        let mut standings: Vec<Standing> = (targets.clusters.iter())
            .map(|(member, outcome)| match &**outcome {
                Ok(wanted) => standing(
                    existing.get(&member.namespace),
                    wanted,
                    bundle.spec.paused || member.paused,
                ),
                Err(_) => BYSTANDER,
            })
            .collect();
        // Fleet creates `maxNew` at a time, and each batch wakes it for the next.
        let progress = loop {
            let progress = rollout.step(&mut standings);
            if progress.created == 0 {
                break progress;
            }
        };

        let pass = Pass {
            kube,
            bundle,
            prepared: &targets.prepared,
            content_stored: OnceCell::new(),
        };
        let mut checked = self.checked.borrow_mut().remove(&key).unwrap_or_default();
        checked.resize_with(standings.len(), || None);
        let due = (targets.clusters.iter().zip(&standings).zip(&mut checked))
            .filter(|(((member, _), standing), _)| standing.exists && member.provisioned);
        let writes = due.filter_map(|(((member, outcome), standing), checked)| {
            let wanted = outcome.as_ref().as_ref().ok()?;
            let (pass, old) = (&pass, existing.get(&member.namespace));
            let check = old.map(|old| Check {
                outcome: outcome.clone(),
                standing: *standing,
                deployment: old.clone(),
            });
            let earlier = checked.take();
            Some(async move {
                let is_covered = earlier
                    .zip(check.as_ref())
                    .is_some_and(|(it, now)| it.covers(now));
                let old = old.map(|old| &**old);
                if is_covered {
                    self.put_content(pass, standing).await?;
                }
                if is_covered
                    || Box::pin(self.put_deployment(pass, member, wanted, standing, old)).await?
                {
                    *checked = check;
                }
                Ok(())
            })
        });
        let written = in_parallel(writes).await;
        self.checked.borrow_mut().insert(key.clone(), checked);
        drop(existing);
        let targeted = targets
            .clusters
            .iter()
            .map(|(member, _)| &*member.namespace)
            .collect();
        let pruned = self.prune_deployments(kube, &key, &targeted).await;
        self.count_bundle(&key, targets, &rollout, &progress, status);
        written.and(pruned)
    }

    async fn put_content(&self, pass: &Pass<'_>, standing: &Standing) -> anyhow::Result<()> {
        if let Some(content) = pass.prepared.content.as_ref().filter(|_| standing.staged) {
            let store = || Box::pin(self.store_content(pass.kube, content));
            pass.content_stored.get_or_try_init(store).await?;
        }
        Ok(())
    }

    /// Returns whether `old` was as wanted, and will be until it or the plan changes.
    async fn put_deployment(
        &self,
        pass: &Pass<'_>,
        member: &Member,
        wanted: &Deployment,
        standing: &Standing,
        old: Option<&BundleDeployment>,
    ) -> anyhow::Result<bool> {
        let Pass {
            kube,
            bundle,
            prepared,
            ..
        } = pass;
        let key = Key::new(&member.namespace, &bundle.metadata.name);
        if old.is_none()
            && let Some(other) = self
                .store
                .deployments
                .get(&key)
                .and_then(|taken| bundle_of(&taken))
        {
            bail!(
                "cluster {} already has a bundle of this name: {other}",
                member.key
            );
        }
        let mut spec = old.map(|old| old.spec.clone()).unwrap_or_default();
        if standing.staged {
            (spec.staged_options, spec.staged_deployment_id) =
                (wanted.options.clone(), wanted.id.clone());
        }
        if spec.deployment_id == wanted.id && !standing.paused {
            // These are outside the deployment ID, and follow without a rollout.
            spec.options.diff.clone_from(&wanted.options.diff);
            spec.options
                .correct_drift
                .clone_from(&wanted.options.correct_drift);
        } else if standing.released && !standing.paused {
            (spec.options, spec.deployment_id) = (wanted.options.clone(), wanted.id.clone());
        }
        wanted.leak_into(&mut spec.options);
        let mut spec = BundleDeploymentSpec {
            paused: standing.paused,
            off_schedule: member.off_schedule,
            depends_on: bundle.spec.depends_on.clone(),
            correct_drift: wanted.options.correct_drift.clone(),
            helm_chart_options: bundle.spec.helm_op_options.clone(),
            ..spec
        };
        self.put_secret_values(kube, bundle, member, wanted, &mut spec)
            .await?;
        spec.downstream_resources_generation = self
            .put_copies(kube, &bundle.metadata.namespace, member, &spec)
            .await?;

        // Only now, since content that no deployment names is swept.
        self.put_content(pass, standing).await?;

        let mut labels = prepared.targeting.deployment_labels(&member.facts);
        labels.extend(
            prepared
                .content
                .as_ref()
                .map(|content| (label::CONTENT_NAME.to_owned(), content.name.clone())),
        );
        if old.is_none_or(|old| {
            old.spec != spec || !equal_but_for_commit(&old.metadata.labels, &labels)
        }) {
            labels.extend(
                bundle
                    .metadata
                    .label(label::COMMIT)
                    .map(|commit| (label::COMMIT.to_owned(), commit.to_owned())),
            );
            let metadata = Metadata {
                labels,
                ..Metadata::named(&key)
            };
            let written = self.put(kube, old, metadata, &spec).await;
            written.with_context(|| {
                format!(
                    "failed to write the bundle deployment of cluster {}",
                    member.key
                )
            })?;
            return Ok(false);
        }
        Ok(copies::needed(&spec).next().is_none() && spec.values_hash.is_empty())
    }
}

fn standing(
    deployment: Option<&Rc<BundleDeployment>>,
    wanted: &Deployment,
    paused: bool,
) -> Standing {
    Standing {
        exists: deployment.is_some(),
        paused,
        staged: deployment
            .is_some_and(|deployment| deployment.spec.staged_deployment_id == wanted.id),
        released: deployment.is_some_and(|deployment| deployment.spec.deployment_id == wanted.id),
        available: deployment.is_some_and(|deployment| deployment.is_available()),
    }
}

/// A deployment keeps the label of the last commit that changed it, so other commits write nothing.
fn equal_but_for_commit(a: &Labels, b: &Labels) -> bool {
    let kept = |(key, _): &(&String, &String)| *key != label::COMMIT;
    a.iter().filter(kept).eq(b.iter().filter(kept))
}
