//! Turns one commit into Bundles: all of them, or none.

use std::collections::BTreeSet;

use fleetlab_plan::read::{self, Charts, Reading};
use fleetlab_plan::spec::ImageScanSpec;
use fleetlab_plan::{Quirk, Tree};
use serde_json::json;

use crate::api::names::label;
use crate::api::{API_VERSION, Bundle, GitRepo};
use crate::manager::bundle::dependencies_first;
use crate::manager::{Manager, access};
use crate::runtime::{
    ApiError, EventType, Events, Kind, Kube, MetadataOnly, OwnerReference, Resource, Scope,
};

const IMAGE_SCANS: &Resource = &Resource::namespaced(API_VERSION, "ImageScan", "imagescans");
/// More findings than this would bury the first, in a status or among Events.
const MOST_FINDINGS: usize = 20;

/// Why a commit is not deployed.
pub struct Failure {
    pub message: String,
    /// Whether the cause lies outside the commit, so that trying again can help.
    pub may_pass: bool,
}

impl Manager {
    /// The outer error is the API server's, and says nothing about the commit.
    pub(super) async fn sync(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        commit: &str,
    ) -> Result<Result<(), Failure>, ApiError> {
        let key = repo.key();
        let tree = async {
            anyhow::Ok(
                self.env
                    .sources
                    .checkout(&repo.spec.repo, &self.git_credentials(repo)?, commit)
                    .await?,
            )
        };
        let reading = match tree.await {
            Ok(tree) => self.read(repo, commit, &*tree).await,
            Err(error) => {
                return Ok(Err(Failure {
                    message: format!("{error:#}"),
                    may_pass: true,
                }));
            }
        };
        let events = Events::about(repo, kube, &self.env);
        for warning in reading.warnings.iter().take(MOST_FINDINGS) {
            events
                .record(
                    EventType::Warning,
                    warning.diagnostic.rule,
                    &warning.diagnostic.to_string(),
                )
                .await;
        }
        if let Some(failure) = self.objection(repo, &reading) {
            let empty = reading
                .failures
                .iter()
                .any(|failure| failure.diagnostic.rule == read::NO_BUNDLES);
            if empty
                && !self.store.bundles_of(label::REPO_NAME, &key).is_empty()
                && self.env.profile.has(Quirk::NoBundlesUninstallsAll)
            {
                self.prune_bundles(kube, label::REPO_NAME, &key, |_| false)
                    .await?;
            }
            return Ok(Err(failure));
        }

        let names: BTreeSet<String> = reading
            .bundles
            .iter()
            .map(|bundle| bundle.name.clone())
            .collect();
        let is_wanted = |bundle: &Bundle| names.contains(&bundle.metadata.name);
        let may_wait = |bundle: &Bundle| is_wanted(bundle) || self.takes_namespace_along(bundle);
        self.prune_bundles(kube, label::REPO_NAME, &key, may_wait)
            .await?;
        let mut refusals = Vec::new();
        let mut may_pass = false;
        for bundle in dependencies_first(reading.bundles) {
            let name = bundle.name.clone();
            if self
                .store
                .bundles
                .get(&key.sibling(&name))
                .is_some_and(|old| old.metadata.is_deleting())
            {
                refusals.push(format!("bundle {name} is still being deleted"));
                may_pass = true;
                continue;
            }
            match self.put_bundle(kube, bundle).await {
                Err(error) if is_final(&error) => {
                    refusals.push(format!("bundle {name} was refused: {error}"))
                }
                other => other?,
            }
        }
        if refusals.is_empty() {
            self.prune_bundles(kube, label::REPO_NAME, &key, is_wanted)
                .await?;
        }
        if self.env.settings.image_scans {
            self.put_image_scans(kube, repo, reading.image_scans)
                .await?;
        }
        Ok(if refusals.is_empty() {
            Ok(())
        } else {
            Err(Failure {
                message: refusals.join("\n"),
                may_pass,
            })
        })
    }

    /// Reads the commit, fetching each chart that it turns out to need.
    async fn read(&self, repo: &GitRepo, commit: &str, tree: &dyn Tree) -> Reading {
        let source = read::GitRepo {
            namespace: &repo.metadata.namespace,
            name: &repo.metadata.name,
            labels: &repo.metadata.labels,
            commit,
            spec: &repo.spec,
        };
        let mut charts = Charts::new();
        loop {
            let reading = read::read(&source, tree, &charts, &self.env.profile);
            if reading.requests.is_empty() {
                return reading;
            }
            for request in reading.requests {
                let fetched = async {
                    let credentials = self.chart_credentials(repo, &request)?;
                    anyhow::Ok(
                        self.env
                            .sources
                            .fetch_chart(&request.chart, &credentials)
                            .await?,
                    )
                };
                let files = fetched.await.map_err(|error| format!("{error:#}"));
                charts.insert(request.chart, files);
            }
        }
    }

    /// Why none of a reading's bundles may be written, if that is so.
    fn objection(&self, repo: &GitRepo, reading: &Reading) -> Option<Failure> {
        let mut messages: Vec<String> = (reading.failures.iter().take(MOST_FINDINGS))
            .map(|failure| match &failure.bundle {
                Some(bundle) => format!("bundle {bundle}: {}", failure.diagnostic),
                None => failure.diagnostic.to_string(),
            })
            .collect();
        if !reading.image_scans.is_empty() && !self.env.settings.image_scans {
            messages.push("imagescan is disabled; remove imageScans from fleet.yaml, or run the controller with --image-scans".to_owned());
        }
        if !repo.spec.oci_registry_secret.is_empty() {
            messages.push(
                "ociRegistrySecret is set, but content stored in an OCI registry is not supported"
                    .to_owned(),
            );
        }
        let mut may_pass = reading
            .failures
            .iter()
            .any(|failure| failure.diagnostic.rule == read::CHART_UNAVAILABLE);
        for clash in reading
            .bundles
            .iter()
            .filter_map(|bundle| self.name_clash(repo, &bundle.name))
        {
            messages.push(clash);
            may_pass = true;
        }
        (!messages.is_empty()).then(|| Failure {
            message: messages.join("\n"),
            may_pass,
        })
    }

    /// Says so if somebody else has a bundle of this name.
    fn name_clash(&self, repo: &GitRepo, name: &str) -> Option<String> {
        let existing = self.store.bundles.get(&repo.key().sibling(name))?;
        if existing.spec.helm_op_options.is_some() {
            return Some(format!(
                "a helmOps bundle with name {name:?} already exists"
            ));
        }
        let owner = existing.metadata.label(label::REPO_NAME)?;
        (owner != repo.metadata.name && !self.env.profile.has(Quirk::BundleNameTakenOver))
            .then(|| format!("GitRepo {owner} already has a bundle called {name}: give one of them another `name` in fleet.yaml"))
    }

    async fn put_image_scans(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        scans: Vec<(String, ImageScanSpec)>,
    ) -> Result<(), ApiError> {
        let owner = OwnerReference::to(repo);
        for MetadataOnly { metadata } in kube
            .list(IMAGE_SCANS, &Scope::namespace(&repo.metadata.namespace))
            .await?
        {
            if metadata.owner_references.contains(&owner)
                && scans.iter().all(|(name, _)| *name != metadata.name)
            {
                kube.at(IMAGE_SCANS, &metadata.key()).delete().await?;
            }
        }
        for (name, spec) in scans {
            access::apply_owned(
                kube,
                IMAGE_SCANS,
                &repo.key().sibling(name),
                json!({"spec": spec}),
                &owner,
            )
            .await?;
        }
        Ok(())
    }
}

/// Whether the server would refuse the same object again: it is invalid or too large.
fn is_final(error: &ApiError) -> bool {
    matches!(error.code(), Some(400 | 413 | 422)) || error.is_too_large()
}
