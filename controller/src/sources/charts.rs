//! Helm chart repositories, over HTTP or OCI.

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_render::helm::choose_version;

use super::{Credentials, Error, Image, Result, Sources, oci, without_login};

/// Reads chart repositories.
#[async_trait(?Send)]
pub trait Charts {
    /// The versions of a chart in a repository at `http(s)://…` or `oci://…`.
    async fn versions(
        &self,
        repository: &str,
        chart: &str,
        credentials: &Credentials,
    ) -> Result<Vec<Published>>;

    /// The archive at `http(s)://…`, `oci://…:TAG` or `oci://…@DIGEST`.
    async fn archive(&self, url: &str, credentials: &Credentials) -> Result<Bytes>;

    /// The file that a kustomization names by its URL. Unlike an archive, it may change.
    async fn remote_file(&self, url: &str) -> Result<Bytes>;
}

/// One version of a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    /// Its version. Empty if it was named by a URL alone.
    pub version: String,
    /// Where [`Charts::archive`] finds it.
    pub url: String,
}

impl Sources {
    /// The version of a chart that a version or a range selects. An empty one selects the newest
    /// release. The chart is `chart` in the repository `repo`, or, if either is empty, whatever the
    /// other names. As in Fleet, an `oci://` URL in `repo` names the chart itself.
    pub async fn resolve_chart(
        &self,
        repo: &str,
        chart: &str,
        version: &str,
        credentials: &Credentials,
    ) -> Result<Published> {
        let address = match (repo.trim_end_matches('/'), chart) {
            (only, "") | ("", only) => only.to_owned(),
            (repo, _) if repo.starts_with(oci::SCHEME) => repo.to_owned(),
            (repo, chart) => return self.choose(repo, chart, version, credentials).await,
        };
        let Some(reference) = address.strip_prefix(oci::SCHEME) else {
            return Ok(Published {
                version: version.into(),
                url: address,
            });
        };
        let (_, tag) = Image::split_tag(reference);
        if tag.is_some() || reference.contains('@') {
            return Ok(Published {
                version: tag.unwrap_or(version).replace('_', "+"),
                url: address,
            });
        }
        let (registry, name) = reference.rsplit_once('/').ok_or_else(|| {
            Error::Invalid(format!("{address} names a registry, but no chart in it"))
        })?;
        self.choose(
            &format!("{}{registry}", oci::SCHEME),
            name,
            version,
            credentials,
        )
        .await
    }

    /// The archive of the version that [`Self::resolve_chart`] selects. If a repository's index
    /// points to another host, that host gets no credentials.
    pub async fn download_chart(
        &self,
        repo: &str,
        chart: &str,
        version: &str,
        credentials: &Credentials,
    ) -> Result<Bytes> {
        let Published { url, .. } = self
            .resolve_chart(repo, chart, version, credentials)
            .await?;
        if repo.is_empty() || repo.starts_with(oci::SCHEME) || same_origin(repo, &url) {
            self.charts.archive(&url, credentials).await
        } else {
            self.charts.archive(&url, &credentials.anonymous()).await
        }
    }

    async fn choose(
        &self,
        repository: &str,
        chart: &str,
        wanted: &str,
        credentials: &Credentials,
    ) -> Result<Published> {
        let versions = self.charts.versions(repository, chart, credentials).await?;
        let repository = without_login(repository);
        if versions.is_empty() {
            return Err(Error::NotFound(format!(
                "no chart name found: {repository} has no chart {chart:?}"
            )));
        }
        let chosen = choose_version(versions.iter().map(|published| &*published.version), wanted)
            .map_err(|error| {
            Error::Invalid(format!("version {wanted:?} of chart {chart:?}: {error}"))
        })?;
        let chosen = versions
            .iter()
            .find(|published| Some(&*published.version) == chosen);
        chosen.cloned().ok_or_else(|| {
            Error::NotFound(format!(
                "no chart version found for {chart}-{wanted} in {repository}"
            ))
        })
    }
}

/// The versions that an index lists with a URL, which is made absolute.
pub(super) fn listed<'a>(
    repository: &str,
    entries: impl Iterator<Item = (&'a String, &'a Vec<String>)>,
) -> Vec<Published> {
    let base = url::Url::parse(&format!("{}/", repository.trim_end_matches('/'))).ok();
    entries
        .filter_map(|(version, urls)| {
            let url = base.as_ref()?.join(urls.first()?).ok()?;
            Some(Published {
                version: version.clone(),
                url: url.into(),
            })
        })
        .collect()
}

fn same_origin(one: &str, other: &str) -> bool {
    let origin = |address| url::Url::parse(address).map(|url| url.origin()).ok();
    origin(one).is_some_and(|one| Some(one) == origin(other))
}
