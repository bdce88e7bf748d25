//! The controller's sources: the scenario's hosts, and behind them a project's own.

use std::cell::OnceCell;
use std::rc::Rc;

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_controller::sources::hosted::{ChartHost, GitHost, Hosts, RegistryHost};
use fleetlab_controller::sources::{
    Charts, Credentials, Git, Published, Push, Reference, Result, Sources,
};
use fleetlab_plan::Tree;

use crate::backend::{Outside, PROJECT_URL};

/// Answers from the hosts, and for other URLs from the outside, once there is one.
pub(super) struct Layered {
    hosts: Hosts,
    pub outside: OnceCell<Outside>,
}

impl Layered {
    pub fn new(hosts: Hosts) -> Rc<Self> {
        Rc::new(Self {
            hosts,
            outside: OnceCell::new(),
        })
    }

    pub fn sources(self: &Rc<Self>) -> Sources {
        Sources {
            git: self.clone(),
            charts: self.clone(),
            ..self.hosts.sources()
        }
    }

    fn beyond(&self, url: &str) -> Option<&Outside> {
        let outside = self.outside.get()?;
        let host = url
            .split_once("://")
            .and_then(|(_, rest)| rest.split('/').next());
        let is_hosted = host.is_some_and(|host| {
            [GitHost::NAME, ChartHost::NAME, RegistryHost::NAME].contains(&host)
        });
        (!is_hosted).then_some(outside)
    }

    fn charts(&self, url: &str) -> &dyn Charts {
        self.beyond(url)
            .map_or(&self.hosts.charts, |outside| &*outside.sources.charts)
    }
}

#[async_trait(?Send)]
impl Git for Layered {
    async fn resolve(
        &self,
        url: &str,
        credentials: &Credentials,
        reference: &Reference,
    ) -> Result<String> {
        match self.beyond(url) {
            None => self.hosts.git.resolve(url, credentials, reference).await,
            Some(outside) if (outside.is_project)(url, reference) => {
                let branch = Reference::Branch(GitHost::DEFAULT_BRANCH.into());
                self.hosts
                    .git
                    .resolve(PROJECT_URL, credentials, &branch)
                    .await
            }
            Some(outside) => {
                outside
                    .sources
                    .git
                    .resolve(url, credentials, reference)
                    .await
            }
        }
    }

    async fn tags(&self, url: &str, credentials: &Credentials) -> Result<Vec<String>> {
        match self.beyond(url) {
            None => self.hosts.git.tags(url, credentials).await,
            Some(outside) => outside.sources.git.tags(url, credentials).await,
        }
    }

    async fn tree(
        &self,
        url: &str,
        credentials: &Credentials,
        commit: &str,
    ) -> Result<Rc<dyn Tree>> {
        let Some(outside) = self.beyond(url) else {
            return self.hosts.git.tree(url, credentials, commit).await;
        };
        match self.hosts.git.tree(PROJECT_URL, credentials, commit).await {
            Ok(tree) => Ok(tree),
            Err(_) => outside.sources.git.tree(url, credentials, commit).await,
        }
    }

    /// Nothing is ever pushed outside.
    async fn push(&self, url: &str, credentials: &Credentials, push: &Push) -> Result<String> {
        self.hosts.git.push(url, credentials, push).await
    }
}

#[async_trait(?Send)]
impl Charts for Layered {
    async fn versions(
        &self,
        repository: &str,
        chart: &str,
        credentials: &Credentials,
    ) -> Result<Vec<Published>> {
        self.charts(repository)
            .versions(repository, chart, credentials)
            .await
    }

    async fn archive(&self, url: &str, credentials: &Credentials) -> Result<Bytes> {
        self.charts(url).archive(url, credentials).await
    }

    async fn remote_file(&self, url: &str) -> Result<Bytes> {
        self.charts(url).remote_file(url).await
    }
}
