//! Chart repositories over HTTP, and charts in registries.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use fleetlab_render::helm::Index;
use http::header::{ETAG, HeaderMap, HeaderValue, IF_NONE_MATCH};
use http::{Method, StatusCode};

use super::http::{Session, read, succeeded};
use super::registry::Repository;
use super::{Mode, Shared};
use crate::sources::charts::listed;
use crate::sources::{Credentials, Error, Image, Published, Result, lock, oci, without_login};

const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_ARCHIVE_BYTES: u64 = 100 << 20;

/// The last index of each repository. Each has a lock of its own, so that many charts from one
/// repository wait for a single download.
#[derive(Default)]
pub(super) struct Indexes(Mutex<BTreeMap<String, Arc<Mutex<Option<Known>>>>>);

struct Known {
    index: Arc<Index>,
    digest: String,
    etag: Option<HeaderValue>,
}

pub(super) fn versions(
    shared: &Shared,
    repository: &str,
    chart: &str,
    credentials: &Credentials,
) -> Result<Vec<Published>> {
    let question = format!(
        "the versions of chart {chart:?} in {}",
        without_login(repository)
    );
    if let Some(registry) = repository.strip_prefix(oci::SCHEME) {
        let image = Image::parse(&format!("{registry}/{chart}"))?;
        let tags = shared.cache.answer(&question, || {
            Repository::open(shared, &image, credentials)?.tags()
        })?;
        return Ok(oci::versions(&image, tags));
    }
    let entries = shared.cache.answer(&question, || {
        Ok(index(shared, repository, credentials)?
            .entries
            .get(chart)
            .into_iter()
            .flatten()
            .map(|entry| (entry.version.clone(), entry.urls.clone()))
            .collect::<Vec<_>>())
    })?;
    Ok(listed(
        repository,
        entries.iter().map(|(version, urls)| (version, urls)),
    ))
}

pub(super) fn archive(shared: &Shared, address: &str, credentials: &Credentials) -> Result<Bytes> {
    shared.cache.archive(address, || {
        if let Some(reference) = address.strip_prefix(oci::SCHEME) {
            let (image, pinned) = oci::parse_reference(reference)?;
            return Repository::open(shared, &image, credentials)?.chart(pinned, MAX_ARCHIVE_BYTES);
        }
        let (session, url) = Session::open(&shared.clients, address, credentials)?;
        read(session.get(url, &HeaderMap::new())?, MAX_ARCHIVE_BYTES)
    })
}

/// What is fetched can be read back from the objects, so a repository must not reach the services
/// that trust the local network. Those speak plain HTTP.
pub(super) fn file(shared: &Shared, address: &str) -> Result<Bytes> {
    let (session, url) = Session::open(&shared.clients, address, &Credentials::default())?;
    shared.cache.file(address, || {
        let host = url.authority().to_owned();
        if url.scheme() == "http" && !shared.plain_http_registries.contains(&host) {
            return Err(Error::Denied(format!(
                "plain HTTP needs --plain-http-registry {host}"
            )));
        }
        read(session.get(url, &HeaderMap::new())?, MAX_ARCHIVE_BYTES)
    })
}

fn index(shared: &Shared, repository: &str, credentials: &Credentials) -> Result<Arc<Index>> {
    let slot = lock(&shared.indexes.0)
        .entry(repository.to_owned())
        .or_default()
        .clone();
    let mut known = lock(&slot);
    if let Some(known) = known
        .as_ref()
        .filter(|_| shared.cache.mode != Mode::Controller)
    {
        return Ok(known.index.clone());
    }
    let (session, mut url) = Session::open(&shared.clients, repository, credentials)?;
    url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
    let condition = known
        .as_ref()
        .and_then(|known| Some((IF_NONE_MATCH, known.etag.clone()?)));
    let response = session.send(&Method::GET, url, &HeaderMap::from_iter(condition), None)?;
    if let Some(known) = known
        .as_ref()
        .filter(|_| response.status() == StatusCode::NOT_MODIFIED)
    {
        return Ok(known.index.clone());
    }
    let etag = response.headers().get(ETAG).cloned();
    let text = read(succeeded(response)?, MAX_INDEX_BYTES)?;
    let digest = oci::digest(&text);
    let index = match known.take().filter(|known| known.digest == digest) {
        Some(known) => known.index,
        None => Index::parse(&String::from_utf8_lossy(&text))
            .map_err(|error| {
                Error::Invalid(format!(
                    "the index.yaml of {}: {error}",
                    without_login(repository)
                ))
            })?
            .into(),
    };
    Ok(known
        .insert(Known {
            index,
            digest,
            etag,
        })
        .index
        .clone())
}
