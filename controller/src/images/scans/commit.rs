//! Writes the selections of a GitRepo's ImageScans to its repository.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_plan::Diagnostic;
use fleetlab_render::template::{Entropy, Options, Template};
use jiff::Timestamp;
use serde_json::json;

use super::{ImageScan, SCANNED, Scanner, interval};
use crate::api::GitRepo;
use crate::images::markers::{self, SCAN_KEY};
use crate::images::{DEFAULT_MESSAGE, report, secrets};
use crate::runtime::{EventType, Events, Key, Kind, Kube, Next};
use crate::sources::{Author, Commit, Credentials, Push, Reference};

const SYNCED: &str = "ImageSynced";

impl Scanner {
    pub(super) async fn commit(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let repo = self.repos.get(key);
        if !self.is_ours(repo.as_deref()) {
            return Ok(Next::OnChange);
        }
        let mut scans = self.scans.in_namespace(&key.namespace);
        scans.retain(|scan| scan.spec.gitrepo_name == key.name);
        let Some(repo) = repo else {
            let message = format!(
                "nothing is committed: gitrepoName {:?} names no GitRepo in this namespace",
                key.name
            );
            for scan in &scans {
                Events::about(&**scan, kube, &self.env)
                    .record(EventType::Warning, "NoGitRepo", &message)
                    .await;
            }
            return Ok(Next::OnChange);
        };
        // An edit has not been held to the Policies, or given their defaults, until it is observed.
        if repo.status.observed_generation != repo.metadata.generation {
            return Ok(Next::OnChange);
        }
        let awaits_first_scan =
            |scan: &Rc<ImageScan>| !scan.spec.suspend && scan.status.conditions.is_empty();
        if scans.is_empty() || scans.iter().any(awaits_first_scan) {
            return Ok(Next::OnChange);
        }
        let interval = interval(&repo.spec.image_scan_interval).context("spec.imageScanInterval");
        let outcome = match interval {
            Ok(interval) => match self.time_left(&repo, interval) {
                Some(left) => return Ok(Next::After(left)),
                None => self
                    .write(kube, &repo, &scans)
                    .await
                    .map(|problems| (interval, problems)),
            },
            Err(error) => Err(error),
        };

        let events = Events::about(&*repo, kube, &self.env);
        let told = repo.status.conditions.message(SYNCED);
        let message = match &outcome {
            Ok((_, problems)) => {
                report::marker_problems(problems, Some(told), &events, &self.env).await
            }
            Err(error) => Some(format!("{error:#}")),
        };
        self.set_synced(kube, key, outcome.is_ok(), &message.unwrap_or_default())
            .await?;
        outcome.map(|(interval, _)| Next::After(interval))
    }

    fn time_left(&self, repo: &GitRepo, interval: Duration) -> Option<Duration> {
        let last: Timestamp = repo.status.last_synced_image_scan_time.parse().ok()?;
        let passed = Duration::try_from(self.env.now().duration_since(last)).unwrap_or_default();
        interval.checked_sub(passed).filter(|left| !left.is_zero())
    }

    /// Returns what is wrong with the markers.
    async fn write(
        &self,
        kube: &Kube,
        repo: &GitRepo,
        scans: &[Rc<ImageScan>],
    ) -> anyhow::Result<Vec<Diagnostic>> {
        let (spec, git) = (&repo.spec, &self.env.sources.git);
        if let Some(failed) = scans
            .iter()
            .find(|scan| scan.status.conditions.is_false(SCANNED))
        {
            bail!(
                "imageScan {} is not ready: {}",
                failed.spec.tag_name,
                failed.status.conditions.message(SCANNED)
            );
        }
        ensure!(
            !repo.status.conditions.is_false("Accepted"),
            "nothing is committed while the GitRepo is not accepted"
        );
        ensure!(
            !spec.client_secret_name.is_empty(),
            "requires git secret for write access: set clientSecretName"
        );
        let identity = spec
            .image_scan_commit
            .as_ref()
            .context("requires an author: set imageScanCommit")?;
        let mut credentials = Credentials::from_secret(
            &secrets::read(kube, &repo.key().sibling(&*spec.client_secret_name)).await?,
        )?;
        credentials.insecure_skip_verify |= spec.insecure_skip_tls_verify;
        if !spec.ca_bundle.is_empty() {
            credentials.ca_bundle = Some(
                BASE64_STANDARD
                    .decode(&spec.ca_bundle)
                    .context("spec.caBundle")?,
            );
        }

        let branch = spec.branch_or_default();
        let parent = git
            .resolve(&spec.repo, &credentials, &Reference::Branch(branch.into()))
            .await?;
        let tree = git.tree(&spec.repo, &credentials, &parent).await?;
        let roots: Vec<_> = spec
            .paths
            .iter()
            .map(String::as_str)
            .chain(spec.paths.is_empty().then_some("."))
            .collect();
        let marked = markers::find(&*tree, &roots, SCAN_KEY)?;
        let setters = setters(scans);
        let mut problems = marked.problems.clone();
        let (_, changes) = marked.update(|file, marker| {
            let value = setters.get(&marker.setter).cloned();
            if value.is_none() {
                let message = format!("marker {{\"{SCAN_KEY}\": {:?}}} updates nothing", marker.setter);
                let hint = "it must be the tagName of an ImageScan that has a result, alone or with :tag, :name or :digest";
                problems.push(markers::problem(file, marker.line, message).hint(hint));
            }
            value
        });
        if !changes.is_empty() {
            let author = Author {
                name: identity.author_name.clone(),
                email: identity.author_email.clone(),
            };
            let time = self.env.now();
            let message = message(&identity.message_template, time)
                .context("imageScanCommit.messageTemplate")?;
            let commit = Commit {
                changes,
                message,
                author,
                time,
            };
            git.push(
                &spec.repo,
                &credentials,
                &Push {
                    parent,
                    commit,
                    branch: branch.into(),
                    also: None,
                    options: Vec::new(),
                },
            )
            .await?;
        }
        Ok(problems)
    }

    /// The manager writes the other conditions, so the list is replaced only at the version read.
    async fn set_synced(
        &self,
        kube: &Kube,
        key: &Key,
        synced: bool,
        message: &str,
    ) -> anyhow::Result<()> {
        let Some(repo) = self.repos.get(key) else {
            return Ok(());
        };
        let mut conditions = repo.status.conditions.clone();
        conditions.set(
            SYNCED,
            synced,
            if synced { "" } else { "Error" },
            message,
            self.env.now(),
        );
        let mut patch = json!({"status": {}});
        if synced {
            patch["status"]["lastSyncedImageScanTime"] = json!(self.env.now());
        }
        if conditions != repo.status.conditions {
            patch["metadata"] = json!({"resourceVersion": repo.metadata.resource_version});
            patch["status"]["conditions"] = json!(conditions);
        } else if !synced {
            return Ok(());
        }
        self.repos
            .record(&kube.of::<GitRepo>(key).status().merge(&patch).await?);
        Ok(())
    }
}

fn setters(scans: &[Rc<ImageScan>]) -> BTreeMap<String, String> {
    let selected = scans
        .iter()
        .filter(|scan| !scan.status.latest_image.is_empty());
    selected
        .flat_map(|scan| {
            let status = &scan.status;
            let values = [
                ("", status.latest_image.clone()),
                (":tag", status.latest_tag.clone()),
                (":name", status.canonical_image_name.clone()),
                (
                    ":digest",
                    format!("{}@{}", status.latest_image, status.latest_digest),
                ),
            ];
            values.map(|(suffix, value)| (format!("{}{suffix}", scan.spec.tag_name), value))
        })
        .collect()
}

/// Fleet gives the template nothing to read.
fn message(template: &str, now: Timestamp) -> anyhow::Result<String> {
    if template.is_empty() {
        return Ok(DEFAULT_MESSAGE.into());
    }
    let template = Template::parse("commit message", template, Options::default())?;
    Ok(template.execute(&json!(""), &Entropy::seeded(0, now))?.text)
}
