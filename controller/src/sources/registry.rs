//! Container image registries.

use std::fmt;

use async_trait::async_trait;

use super::{Credentials, Error, Result};

/// Docker Hub's name in an image reference.
pub(super) const DOCKER_HUB: &str = "index.docker.io";

/// Reads image repositories.
#[async_trait(?Send)]
pub trait Registry {
    /// Every tag of an image.
    async fn tags(&self, image: &Image, credentials: &Credentials) -> Result<Vec<String>>;

    /// The digest of a tag's manifest, as `sha256:…`.
    async fn digest(&self, image: &Image, tag: &str, credentials: &Credentials) -> Result<String>;
}

/// A repository in a registry, such as `index.docker.io/library/nginx`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image {
    /// The registry, with its port if it has one.
    pub host: String,
    /// The repository's path in the registry.
    pub path: String,
}

impl Image {
    /// Parses a name with no scheme, tag or digest. One without a registry is on Docker Hub.
    pub fn parse(name: &str) -> Result<Self> {
        let invalid = |problem: &str| Error::Invalid(format!("image {name:?} {problem}"));
        if let Some((scheme, _)) = name.split_once("://") {
            return Err(invalid(&format!(
                "must not start with a scheme: remove \"{scheme}://\""
            )));
        }
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if let Some(start) = path.find([':', '@']) {
            let suffix = &path[start..];
            return Err(invalid(&format!(
                "must not have a tag or digest: remove {suffix:?}"
            )));
        }
        if !host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        {
            return Err(invalid("does not start with a valid host name"));
        }
        if !path.split('/').all(is_path_component) {
            return Err(invalid(
                "may only have lower-case letters and digits, separated by \".\", \"_\", \"-\" or \"/\"",
            ));
        }
        let host = canonical_host(host);
        let official = host == DOCKER_HUB && !path.contains('/');
        let path = if official {
            format!("library/{path}")
        } else {
            path.to_owned()
        };
        Ok(Self { host, path })
    }

    /// Parts `name:tag` and `name:tag@digest` into the name and the tag.
    pub fn split_tag(reference: &str) -> (&str, Option<&str>) {
        let tagged = reference
            .split_once('@')
            .map_or(reference, |(tagged, _)| tagged);
        match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.host, self.path)
    }
}

/// Whether the OCI distribution specification allows a tag.
pub(super) fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub(super) fn canonical_host(host: &str) -> String {
    match host {
        "docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        _ => host.to_ascii_lowercase(),
    }
}

fn is_path_component(part: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    part.starts_with(is_alphanumeric)
        && part.ends_with(is_alphanumeric)
        && part
            .chars()
            .all(|c| is_alphanumeric(c) || "._-".contains(c))
}
