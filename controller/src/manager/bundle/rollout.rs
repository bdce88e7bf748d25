//! Stages a bundle's deployments, and releases those that its rollout strategy lets through.

use std::rc::Rc;

use anyhow::{Context, bail};
use fleetlab_plan::rollout::{Rollout, Standing};
use fleetlab_plan::spec::{BundleDeploymentSpec, Labels};
use fleetlab_plan::target::Deployment;
use tokio::sync::OnceCell;

use super::in_parallel;
use super::plan::{Prepared, Targets};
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
        let due = targets
            .clusters
            .iter()
            .zip(&standings)
            .filter(|((member, _), standing)| standing.exists && member.provisioned);
        let writes = due.filter_map(|((member, outcome), standing)| {
            let wanted = outcome.as_ref().as_ref().ok()?;
            let old = existing.get(&member.namespace).map(|old| &**old);
            Some(self.put_deployment(&pass, member, wanted, standing, old))
        });
        let written = in_parallel(writes).await;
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

    async fn put_deployment(
        &self,
        pass: &Pass<'_>,
        member: &Member,
        wanted: &Deployment,
        standing: &Standing,
        old: Option<&BundleDeployment>,
    ) -> anyhow::Result<()> {
        let Pass {
            kube,
            bundle,
            prepared,
            content_stored,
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
        spec.downstream_resources_generation = self
            .put_copies(kube, &bundle.metadata.namespace, member, &spec)
            .await?;

        // Only now, since content that no deployment names is swept.
        if let Some(content) = prepared.content.as_ref().filter(|_| standing.staged) {
            content_stored
                .get_or_try_init(|| self.store_content(kube, content))
                .await?;
        }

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
        }
        Ok(())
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
