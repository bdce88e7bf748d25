//! Push notifications from git hosts, which spare a GitRepo the wait for its next poll.

mod host;

use bytes::Bytes;
use fleetlab_plan::spec::GitRepoSpec;
use http::{Method, Request, Response, StatusCode};
use serde_json::json;

pub use host::github_push;

use crate::api::names::SYSTEM_NAMESPACE;
use crate::api::{GitRepo, Secret};
use crate::runtime::{ApiError, Environment, Key, Kind, Kube, Scope};
use host::{Host, Pushed};

/// The Secret for GitRepos that name no `webhookSecret`.
const SHARED_SECRET: &str = "gitjob-webhook";
/// What polling slows to once a webhook is seen to work, unless the GitRepo sets an interval.
const SLOW_POLLING: &str = "1h0m0s";

/// Sets `status.webhookCommit` of the GitRepos that a delivery concerns.
pub struct Receiver {
    kube: Kube,
    env: Environment,
}

impl Receiver {
    /// A receiver for the GitRepos of a management cluster.
    pub fn new(client: kube::Client, env: Environment) -> Self {
        Self {
            kube: Kube::new(client, "fleetlab-webhook"),
            env,
        }
    }

    /// Answers one delivery from GitHub, GitLab, Gogs, Gitea, Bitbucket or Azure DevOps.
    pub async fn handle(&self, request: &Request<Bytes>) -> Response<Bytes> {
        let status = self.deliver(request).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "a webhook could not be recorded");
            StatusCode::INTERNAL_SERVER_ERROR
        });
        let mut response = Response::new(Bytes::from_static(
            status.canonical_reason().unwrap_or_default().as_bytes(),
        ));
        *response.status_mut() = status;
        response
    }

    async fn deliver(&self, request: &Request<Bytes>) -> Result<StatusCode, ApiError> {
        if request.method() != Method::POST {
            return Ok(StatusCode::METHOD_NOT_ALLOWED);
        }
        let Some((host, pushes)) =
            Host::of(request).and_then(|host| Some((host, host.pushes(request)?)))
        else {
            return Ok(StatusCode::BAD_REQUEST);
        };
        let mut status = StatusCode::OK;
        if pushes.heads.is_empty() {
            return Ok(status);
        }
        for repo in self
            .kube
            .list::<GitRepo>(GitRepo::RESOURCE, &Scope::all())
            .await?
        {
            let Some(commit) = commit_for(&repo.spec, &pushes) else {
                continue;
            };
            let kube = self
                .kube
                .because(format_args!("webhook for GitRepo {}", repo.key()));
            if is_authentic(&kube, &repo, host, request).await? {
                self.record(&kube, &repo, commit).await?;
            } else {
                tracing::warn!(repo = %repo.key(), "refused a webhook that does not prove the GitRepo's secret");
                status = StatusCode::UNAUTHORIZED;
            }
        }
        Ok(status)
    }

    async fn record(&self, kube: &Kube, repo: &GitRepo, commit: &str) -> Result<(), ApiError> {
        if repo.status.webhook_commit == commit {
            return Ok(());
        }
        let key = repo.key();
        let status =
            json!({"status": {"webhookCommit": commit, "lastWebhookTime": self.env.now()}});
        kube.of::<GitRepo>(&key).status().merge(&status).await?;
        if repo.spec.polling_interval.is_empty() {
            kube.of::<GitRepo>(&key)
                .merge(&json!({"spec": {"pollingInterval": SLOW_POLLING}}))
                .await?;
        }
        Ok(())
    }
}

fn commit_for<'a>(spec: &GitRepoSpec, pushes: &'a Pushed) -> Option<&'a str> {
    let branch = spec.branch_or_default();
    let commit = pushes
        .heads
        .get(branch)
        .filter(|_| spec.revision.is_empty())?;
    pushes.is_to(&spec.repo).then_some(commit)
}

/// Without any Secret every delivery counts, as in Fleet.
async fn is_authentic(
    kube: &Kube,
    repo: &GitRepo,
    host: Host,
    request: &Request<Bytes>,
) -> Result<bool, ApiError> {
    let own = &repo.spec.webhook_secret;
    let key = if own.is_empty() {
        Key::new(SYSTEM_NAMESPACE, SHARED_SECRET)
    } else {
        repo.key().sibling(own)
    };
    let secret = kube.get::<Secret>(&key).await?;
    Ok(secret.map_or(own.is_empty(), |secret| {
        host.verify(request, &secret.fields.data)
    }))
}
