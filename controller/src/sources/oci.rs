//! What the OCI distribution specification and Helm's use of it fix.

use sha2::{Digest, Sha256};

use super::charts::Published;
use super::{Error, Image, Result};

pub(super) const SCHEME: &str = "oci://";
pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
pub(super) const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

pub(super) fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

/// A tag cannot hold `+`, so Helm writes `_` for it.
pub(super) fn tag_of_version(version: &str) -> String {
    version.replace('+', "_")
}

/// A chart's tags as its versions.
pub(super) fn versions(chart: &Image, tags: Vec<String>) -> Vec<Published> {
    let published = |tag: String| Published {
        version: tag.replace('_', "+"),
        url: format!("{SCHEME}{chart}:{tag}"),
    };
    tags.into_iter().map(published).collect()
}

/// Parts `host/path:tag` or `host/path@digest` into the repository and the tag or digest.
pub(super) fn parse_reference(reference: &str) -> Result<(Image, &str)> {
    let (name, tag) = Image::split_tag(reference);
    let pinned = reference.split_once('@').map(|(_, digest)| digest).or(tag);
    let pinned = pinned
        .ok_or_else(|| Error::Invalid(format!("{SCHEME}{reference} has no tag or digest")))?;
    Ok((Image::parse(name)?, pinned))
}
