//! Real git hosts, chart repositories and registries.
//!
//! The work is blocking and runs on tokio's blocking pool, which also keeps a paused clock from
//! running ahead of it. `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` are honoured.

mod cache;
mod charts;
mod git;
mod http;
mod registry;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_plan::Tree;

use super::git::parse_id;
use super::git::snapshot::Snapshot;
use super::{
    Charts, Credentials, Error, Git, Image, Published, Push, Reference, Registry, Result, Sources,
};
use cache::Cache;

/// Who the network sources work for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A controller with many tenants. The cache holds only each repository's last few commits,
    /// and gives one only to the credentials that fetched it.
    Controller,
    /// One user's command. Every answer is kept in the cache, an archive is fetched only once,
    /// and SSH without a key uses that user's own configuration. Nothing is pushed.
    Online,
    /// One user's command, answered only from what [`Mode::Online`] kept.
    Offline,
}

/// How to reach the network.
#[derive(Clone, Debug)]
pub struct Options {
    /// A folder for what is fetched. It is made when first needed.
    pub cache: PathBuf,
    /// Who the sources work for.
    pub mode: Mode,
    /// Registries to talk to over HTTP, whatever their credentials say, and the hosts from which a
    /// kustomization may take a file that way.
    pub plain_http_registries: Vec<String>,
}

/// Connections and caches. Clones share them, across threads too.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

struct Shared {
    cache: Cache,
    clients: Arc<http::Clients>,
    indexes: charts::Indexes,
    plain_http_registries: Vec<String>,
}

impl Network {
    /// Connects to nothing yet.
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Shared {
            cache: Cache {
                folder: options.cache,
                mode: options.mode,
            },
            clients: Arc::default(),
            indexes: charts::Indexes::default(),
            plain_http_registries: options.plain_http_registries,
        }))
    }

    /// The sources, for use inside a tokio runtime.
    pub fn sources(&self) -> Sources {
        let network = Rc::new(self.clone());
        Sources {
            git: network.clone(),
            charts: network.clone(),
            registry: network,
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        credentials: &Credentials,
        work: impl FnOnce(&Shared, &Credentials) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (shared, credentials) = (self.0.clone(), credentials.clone());
        let outcome = tokio::task::spawn_blocking(move || work(&shared, &credentials)).await;
        outcome.map_err(|error| Error::Unavailable(error.to_string()))?
    }

    async fn with_remote<T: Send + 'static>(
        &self,
        url: &str,
        credentials: &Credentials,
        work: impl FnOnce(&git::Remote) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let url = url.to_owned();
        self.run(credentials, move |shared, credentials| {
            work(&git::Remote {
                shared,
                url: &url,
                credentials,
            })
        })
        .await
    }
}

#[async_trait(?Send)]
impl Git for Network {
    async fn resolve(
        &self,
        url: &str,
        credentials: &Credentials,
        reference: &Reference,
    ) -> Result<String> {
        let reference = reference.clone();
        self.with_remote(url, credentials, move |remote| remote.resolve(&reference))
            .await
    }

    async fn tags(&self, url: &str, credentials: &Credentials) -> Result<Vec<String>> {
        self.with_remote(url, credentials, |remote| remote.tags())
            .await
    }

    async fn tree(
        &self,
        url: &str,
        credentials: &Credentials,
        commit: &str,
    ) -> Result<Rc<dyn Tree>> {
        let commit = parse_id(commit)?;
        let objects = self
            .with_remote(url, credentials, move |remote| remote.objects(commit))
            .await?;
        Ok(Rc::new(Snapshot::of(&objects, commit)?))
    }

    async fn push(&self, url: &str, credentials: &Credentials, push: &Push) -> Result<String> {
        if self.0.cache.mode != Mode::Controller {
            return Err(Error::Rejected(
                "only a deployed controller pushes to a real repository".into(),
            ));
        }
        let push = push.clone();
        self.with_remote(url, credentials, move |remote| remote.push(&push))
            .await
    }
}

#[async_trait(?Send)]
impl Charts for Network {
    async fn versions(
        &self,
        repository: &str,
        chart: &str,
        credentials: &Credentials,
    ) -> Result<Vec<Published>> {
        let (repository, chart) = (repository.to_owned(), chart.to_owned());
        self.run(credentials, move |shared, credentials| {
            charts::versions(shared, &repository, &chart, credentials)
        })
        .await
    }

    async fn archive(&self, url: &str, credentials: &Credentials) -> Result<Bytes> {
        let url = url.to_owned();
        self.run(credentials, move |shared, credentials| {
            charts::archive(shared, &url, credentials)
        })
        .await
    }

    async fn remote_file(&self, url: &str) -> Result<Bytes> {
        let url = url.to_owned();
        self.run(&Credentials::default(), move |shared, _| {
            charts::file(shared, &url)
        })
        .await
    }
}

#[async_trait(?Send)]
impl Registry for Network {
    async fn tags(&self, image: &Image, credentials: &Credentials) -> Result<Vec<String>> {
        let image = image.clone();
        self.run(credentials, move |shared, credentials| {
            let ask = || registry::Repository::open(shared, &image, credentials)?.tags();
            shared.cache.answer(&format!("the tags of {image}"), ask)
        })
        .await
    }

    async fn digest(&self, image: &Image, tag: &str, credentials: &Credentials) -> Result<String> {
        let (image, tag) = (image.clone(), tag.to_owned());
        self.run(credentials, move |shared, credentials| {
            let ask = || registry::Repository::open(shared, &image, credentials)?.digest(&tag);
            shared
                .cache
                .answer(&format!("the digest of {image}:{tag}"), ask)
        })
        .await
    }
}
