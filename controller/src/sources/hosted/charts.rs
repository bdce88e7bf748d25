//! The host `charts.test`: chart repositories in memory, at any path.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_render::helm::{Index, IndexEntry};

use super::{Artifact, Outages, RegistryHost, lock};
use crate::sources::{Charts, Credentials, Error, Image, Published, Registry, Result, charts, oci};

/// Charts under `http://charts.test` and `oci://registry.test`. Clones share their state.
#[derive(Clone)]
pub struct ChartHost {
    registry: RegistryHost,
    outages: Outages,
    state: Arc<Mutex<State>>,
}

/// Both maps are keyed by a URL's path.
#[derive(Default)]
struct State {
    indexes: BTreeMap<String, Index>,
    archives: BTreeMap<String, Bytes>,
}

impl ChartHost {
    /// The host's name.
    pub const NAME: &str = "charts.test";

    pub(super) fn new(registry: RegistryHost, outages: Outages) -> Self {
        Self {
            registry,
            outages,
            state: Arc::default(),
        }
    }

    /// Adds a chart's archive to a repository, reachable or not, replacing that version if it is
    /// there. For an OCI repository it returns what was pushed.
    pub fn publish(
        &self,
        repository: &str,
        name: &str,
        version: &str,
        archive: Bytes,
    ) -> Result<Option<Artifact>> {
        if let Some(repository) = repository.trim_end_matches('/').strip_prefix(oci::SCHEME) {
            return self
                .registry
                .push_chart(repository, name, version, archive)
                .map(Some);
        }
        let folder = path_of(repository)?;
        let file = format!("{name}-{version}.tgz");
        let digest = oci::digest(&archive).split_off("sha256:".len());
        let mut state = lock(&self.state);
        state.archives.insert(format!("{folder}/{file}"), archive);
        let entries = state
            .indexes
            .entry(folder)
            .or_default()
            .entries
            .entry(name.into())
            .or_default();
        entries.retain(|entry| entry.version != version);
        entries.push(IndexEntry {
            version: version.into(),
            urls: vec![file],
            digest,
        });
        Ok(None)
    }

    /// The `index.yaml` or archive at a path.
    pub(super) fn file(&self, path: &str) -> Result<Bytes> {
        self.outages.check(Self::NAME)?;
        let state = lock(&self.state);
        let found = match path.strip_suffix("/index.yaml") {
            Some(folder) => state
                .indexes
                .get(folder)
                .map(|index| index.to_yaml().into()),
            None => state.archives.get(path).cloned(),
        };
        found.ok_or_else(|| no_file(path))
    }
}

#[async_trait(?Send)]
impl Charts for ChartHost {
    async fn versions(
        &self,
        repository: &str,
        chart: &str,
        credentials: &Credentials,
    ) -> Result<Vec<Published>> {
        if let Some(repository) = repository.strip_prefix(oci::SCHEME) {
            let chart = Image::parse(&format!("{repository}/{chart}"))?;
            return Ok(oci::versions(
                &chart,
                self.registry.tags(&chart, credentials).await?,
            ));
        }
        let folder = path_of(repository)?;
        self.outages.check(Self::NAME)?;
        let state = lock(&self.state);
        let index = state
            .indexes
            .get(&folder)
            .ok_or_else(|| no_file(&format!("{folder}/index.yaml")))?;
        let entries = index.entries.get(chart).into_iter().flatten();
        Ok(charts::listed(
            repository,
            entries.map(|entry| (&entry.version, &entry.urls)),
        ))
    }

    async fn archive(&self, url: &str, _: &Credentials) -> Result<Bytes> {
        let Some(reference) = url.strip_prefix(oci::SCHEME) else {
            return self.file(&path_of(url)?);
        };
        let (chart, pinned) = oci::parse_reference(reference)?;
        let [_, (_, layer)] = self.registry.artifact(&chart, pinned)?.blobs;
        Ok(layer)
    }

    async fn remote_file(&self, url: &str) -> Result<Bytes> {
        self.archive(url, &Credentials::default()).await
    }
}

fn path_of(address: &str) -> Result<String> {
    let url = url::Url::parse(address)
        .ok()
        .filter(|url| url.host_str() == Some(ChartHost::NAME));
    let url = url.ok_or_else(|| super::not_hosted(address))?;
    Ok(url.path().trim_end_matches('/').to_owned())
}

fn no_file(path: &str) -> Error {
    Error::NotFound(format!(
        "failed to read http://{}{path}, error code: 404",
        ChartHost::NAME
    ))
}
