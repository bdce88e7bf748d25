//! The pull side of the OCI distribution specification, with Docker's token authentication.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::header::{ACCEPT, HeaderMap, HeaderValue, LINK, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use reqwest::blocking::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Shared;
use super::http::{Session, read, succeeded};
use crate::sources::registry::{DOCKER_HUB, is_tag};
use crate::sources::{Credentials, Error, Image, Login, Result, oci};

const MAX_JSON_BYTES: u64 = 32 << 20;
const MAX_PAGES: usize = 2_000;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

/// One repository of a registry.
pub(super) struct Repository<'a> {
    shared: &'a Shared,
    image: &'a Image,
    base: Url,
    session: Session,
    /// Held back until the registry says how it wants it.
    login: Option<Login>,
}

impl<'a> Repository<'a> {
    pub fn open(shared: &'a Shared, image: &'a Image, credentials: &Credentials) -> Result<Self> {
        let is_plain = credentials.plain_http || shared.plain_http_registries.contains(&image.host);
        let scheme = if is_plain { "http" } else { "https" };
        let host = if image.host == DOCKER_HUB {
            "registry-1.docker.io"
        } else {
            &image.host
        };
        let address = format!("{scheme}://{host}/v2/{}/", image.path);
        let (mut session, base) = Session::open(&shared.clients, &address, credentials)?;
        let login = session
            .credentials
            .login
            .take()
            .or_else(|| credentials.registries.get(&image.host).cloned());
        Ok(Self {
            shared,
            image,
            base,
            session,
            login,
        })
    }

    /// Every tag, or an error: part of the list would pass for the whole.
    pub fn tags(&mut self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }

        let mut tags = BTreeSet::new();
        let mut url = self.url("tags/list?n=1000")?;
        for _ in 0..MAX_PAGES {
            let response = self.request(&Method::GET, url.clone(), "application/json")?;
            let next = next_page(response.headers()).map(|next| url.join(next));
            let page: Page = self.parse(&read(response, MAX_JSON_BYTES)?)?;
            tags.extend(page.tags.into_iter().flatten().filter(|tag| is_tag(tag)));
            match next {
                Some(next) => {
                    url = next.map_err(|error| self.invalid(format_args!("a bad link: {error}")))?
                }
                None => return Ok(tags.into_iter().collect()),
            }
        }
        Err(self.invalid(format_args!("over {MAX_PAGES} pages of tags")))
    }

    pub fn digest(&mut self, tag: &str) -> Result<String> {
        // Docker Hub counts a GET against the rate limit, but not a HEAD.
        let response = self.request(&Method::HEAD, self.manifest_url(tag)?, MANIFEST_TYPES)?;
        let stated = response
            .headers()
            .get("docker-content-digest")
            .and_then(|digest| digest.to_str().ok());
        match stated.filter(|digest| is_digest(digest)) {
            Some(digest) => Ok(digest.to_owned()),
            None => Ok(oci::digest(&self.manifest(tag)?)),
        }
    }

    /// The archive of the chart that a tag or a digest names.
    pub fn chart(&mut self, reference: &str, limit: u64) -> Result<Bytes> {
        #[derive(Deserialize)]
        struct Manifest {
            #[serde(default)]
            layers: Vec<Layer>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Layer {
            media_type: String,
            digest: String,
        }

        let manifest = self.manifest(reference)?;
        if is_digest(reference) {
            self.verify(&manifest, reference)?;
        }
        let Manifest { layers } = self.parse(&manifest)?;
        let is_chart = |layer: &&Layer| {
            [oci::CHART_LAYER, "application/tar+gzip"].contains(&&*layer.media_type)
        };
        let layer = layers
            .iter()
            .find(is_chart)
            .filter(|layer| is_digest(&layer.digest));
        let layer = layer.ok_or_else(|| {
            Error::Invalid(format!("{}:{reference} is not a Helm chart", self.image))
        })?;
        let response = self.request(
            &Method::GET,
            self.url(&format!("blobs/{}", layer.digest))?,
            "*/*",
        )?;
        let archive = read(response, limit)?;
        self.verify(&archive, &layer.digest)?;
        Ok(archive)
    }

    fn manifest(&mut self, reference: &str) -> Result<Bytes> {
        read(
            self.request(&Method::GET, self.manifest_url(reference)?, MANIFEST_TYPES)?,
            MAX_JSON_BYTES,
        )
    }

    fn manifest_url(&self, reference: &str) -> Result<Url> {
        if !is_tag(reference) && !is_digest(reference) {
            return Err(Error::Invalid(format!(
                "{reference:?} is neither a tag nor a SHA-256 digest"
            )));
        }
        self.url(&format!("manifests/{reference}"))
    }

    fn url(&self, endpoint: &str) -> Result<Url> {
        self.base
            .join(endpoint)
            .map_err(|error| Error::Invalid(error.to_string()))
    }

    fn request(&mut self, method: &Method, url: Url, accept: &'static str) -> Result<Response> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        let response = self.session.send(method, url.clone(), &headers, None)?;
        // Only the registry itself may say where the login goes.
        let is_challenge =
            response.status() == StatusCode::UNAUTHORIZED && self.session.is_home(response.url());
        let challenge = response
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|value| value.to_str().ok());
        let Some(challenge) = challenge.filter(|_| is_challenge) else {
            return succeeded(response);
        };
        match challenge.split_once(' ') {
            Some((scheme, parameters)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.session.credentials.bearer_token = Some(self.token(parameters)?);
            }
            _ => self.session.credentials.login.clone_from(&self.login),
        }
        succeeded(self.session.send(method, url, &headers, None)?)
    }

    fn token(&self, challenge: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }

        let realm = parameter(challenge, "realm")
            .ok_or_else(|| self.invalid("a challenge with no realm"))?;
        let credentials = Credentials {
            login: self.login.clone(),
            bearer_token: None,
            ..self.session.credentials.clone()
        };
        let (session, mut url) = Session::open(&self.shared.clients, realm, &credentials)?;
        if self.base.scheme() == "https" && url.scheme() != "https" {
            return Err(self.invalid("a token service that is not on HTTPS"));
        }
        url.query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", self.image.path))
            .extend_pairs(parameter(challenge, "service").map(|service| ("service", service)));
        let grant: Grant =
            self.parse(&read(session.get(url, &HeaderMap::new())?, MAX_JSON_BYTES)?)?;
        grant
            .token
            .or(grant.access_token)
            .ok_or_else(|| self.invalid("no token"))
    }

    fn verify(&self, content: &[u8], digest: &str) -> Result<()> {
        if oci::digest(content) != digest {
            return Err(self.invalid(format_args!("content that does not match {digest}")));
        }
        Ok(())
    }

    fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|_| self.invalid("unexpected JSON"))
    }

    fn invalid(&self, what: impl std::fmt::Display) -> Error {
        Error::Invalid(format!(
            "the registry of {} answered with {what}",
            self.image
        ))
    }
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A value in `realm="https://…",service=…`. A quoted one may hold commas.
fn parameter<'a>(mut challenge: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, rest) = challenge.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        challenge = rest;
    }
}

/// The target of `Link: <…>; rel="next"`.
fn next_page(headers: &HeaderMap) -> Option<&str> {
    let links = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok());
    links.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters.contains("next").then_some(target)
    })
}
