//! GitRepository: a repository and its credentials. It is polled only to show that they work.

use std::time::Duration;

use fleetlab_manifest::version::Range;

use super::api::{GitRef, GitRepository, GitRepositorySpec, GitRepositoryStatus};
use super::outcome::{self, Failure, Outcome, Success, within};
use super::selection::highest_version;
use super::{Flux, Reconciled, Role, Run};
use crate::images::secrets;
use crate::runtime::{Cache, Kind, Kube, Next};
use crate::sources::{self, Credentials, Git, Reference};

pub(super) const DEFAULT_BRANCH: &str = "master";
pub(super) const GIT_FAILED: &str = "GitOperationFailed";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

impl Reconciled for GitRepositorySpec {
    const ROLE: Role = Role::GitRepository;
    type Own = GitRepositoryStatus;

    fn cache(flux: &Flux) -> &Cache<GitRepository> {
        &flux.git_repositories
    }

    fn is_suspended(&self) -> bool {
        self.suspend
    }

    async fn reconcile(run: &Run<'_, Self>, status: &mut Self::Own) -> Outcome {
        let spec = &run.object.spec;
        let interval = outcome::interval(&spec.interval)?;
        let remote = Remote::open(run.flux, &run.kube, run.object).await?;
        status.observed_revision = remote.head(spec.r#ref.as_ref()).await?.revision();
        Ok(Success::Ready {
            message: format!("at revision '{}'", status.observed_revision),
            next: Next::After(interval),
        })
    }
}

/// A GitRepository, ready to be talked to.
pub(super) struct Remote<'a> {
    pub git: &'a dyn Git,
    pub url: &'a str,
    pub credentials: Credentials,
    pub timeout: Duration,
}

/// A commit, and the branch or tag by which it was found.
pub(super) struct Head {
    pub name: String,
    pub commit: String,
}

impl Head {
    pub fn revision(&self) -> String {
        let separator = if self.name.is_empty() { "" } else { "@" };
        format!("{}{separator}sha1:{}", self.name, self.commit)
    }
}

impl<'a> Remote<'a> {
    /// The Secrets come from the GitRepository's own namespace, whoever refers to it.
    pub async fn open(
        flux: &'a Flux,
        kube: &Kube,
        repository: &'a GitRepository,
    ) -> Result<Self, Failure> {
        let spec = &repository.spec;
        outcome::check_provider(&spec.provider)?;
        if spec.verify.is_some() {
            return Err(Failure::unsupported("spec.verify"));
        }
        let credentials = async {
            let mut credentials = Credentials::default();
            if let Some(secret) = &spec.secret_ref {
                credentials.add_secret(
                    &secrets::read(kube, &repository.key().sibling(&*secret.name)).await?,
                )?;
            }
            if let Some(secret) = &spec.proxy_secret_ref {
                credentials.add_proxy_secret(
                    &secrets::read(kube, &repository.key().sibling(&*secret.name)).await?,
                )?;
            }
            anyhow::Ok(credentials)
        };
        Ok(Self {
            git: &*flux.env.sources.git,
            url: &spec.url,
            credentials: credentials
                .await
                .map_err(|error| Failure::retried("AuthenticationFailed", error))?,
            timeout: outcome::timeout(&spec.timeout, DEFAULT_TIMEOUT)?,
        })
    }

    pub async fn resolve(&self, reference: &Reference) -> sources::Result<String> {
        within(
            self.timeout,
            self.git.resolve(self.url, &self.credentials, reference),
        )
        .await
    }

    pub async fn head(&self, wanted: Option<&GitRef>) -> Result<Head, Failure> {
        let GitRef {
            commit,
            name,
            semver,
            tag,
            branch,
        } = wanted.cloned().unwrap_or_default();
        let (reference, name) = if !commit.is_empty() {
            (Reference::Revision(commit), branch)
        } else if !name.is_empty() {
            (Reference::Name(name.clone()), name)
        } else if !semver.is_empty() {
            let tag = self.highest_tag(&semver).await?;
            (Reference::Tag(tag.clone()), tag)
        } else if !tag.is_empty() {
            (Reference::Tag(tag.clone()), tag)
        } else {
            let branch = if branch.is_empty() {
                DEFAULT_BRANCH.to_owned()
            } else {
                branch
            };
            (Reference::Branch(branch.clone()), branch)
        };
        Ok(Head {
            name,
            commit: self.resolve(&reference).await.map_err(checkout_failed)?,
        })
    }

    async fn highest_tag(&self, range: &str) -> Result<String, Failure> {
        let parsed = Range::parse(range)
            .map_err(|error| Failure::invalid(format_args!("ref.semver: {error}")))?;
        let tags = within(self.timeout, self.git.tags(self.url, &self.credentials))
            .await
            .map_err(checkout_failed)?;
        let highest = highest_version(&parsed, tags.iter().map(|tag| (tag.as_str(), tag)));
        highest
            .cloned()
            .ok_or_else(|| checkout_failed(format_args!("no tag is in the range {range:?}")))
    }
}

pub(super) fn checkout_failed(error: impl std::fmt::Display) -> Failure {
    Failure::retried(
        GIT_FAILED,
        format_args!("failed to checkout source: {error}"),
    )
}
