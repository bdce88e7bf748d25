//! The host `registry.test`: an OCI registry in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};

use super::{Outages, lock};
use crate::sources::registry::is_tag;
use crate::sources::{Credentials, Error, Image, Registry, Result, oci};

/// Images and charts by repository and tag. Clones share their state.
#[derive(Clone)]
pub struct RegistryHost {
    outages: Outages,
    repositories: Arc<Mutex<BTreeMap<String, Repository>>>,
}

#[derive(Default)]
struct Repository {
    tags: BTreeMap<String, Artifact>,
    pushes: u64,
}

/// What a tag names. Uploaded to a real registry as it is, it has the same digest there.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// The manifest's digest.
    pub digest: String,
    /// An OCI image manifest.
    pub manifest: Bytes,
    /// The configuration and the one layer, with their digests.
    pub blobs: [(String, Bytes); 2],
}

impl Artifact {
    fn new(config_type: &str, config: &Value, layer_type: &str, layer: Bytes) -> Self {
        let blobs =
            [config.to_string().into(), layer].map(|blob: Bytes| (oci::digest(&blob), blob));
        let describe = |media_type: &str, (digest, blob): &(String, Bytes)| json!({"mediaType": media_type, "digest": digest, "size": blob.len()});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": oci::MANIFEST,
            "config": describe(config_type, &blobs[0]),
            "layers": [describe(layer_type, &blobs[1])],
        });
        let manifest = Bytes::from(manifest.to_string());
        Self {
            digest: oci::digest(&manifest),
            manifest,
            blobs,
        }
    }
}

impl RegistryHost {
    /// The host's name.
    pub const NAME: &str = "registry.test";

    pub(super) fn new(outages: Outages) -> Self {
        Self {
            outages,
            repositories: Arc::default(),
        }
    }

    /// Pushes a new, empty image to a tag of `registry.test/NAME`. Pushing to the same tag again
    /// gives it another digest.
    pub fn push_tag(&self, image: &str, tag: &str) -> Result<Artifact> {
        self.push(image, tag, |build| {
            let empty_tar = Bytes::from_static(&[0; 1024]);
            let config = json!({
                "architecture": "amd64",
                "os": "linux",
                "config": {"Labels": {"image": image, "build": build.to_string()}},
                "rootfs": {"type": "layers", "diff_ids": [oci::digest(&empty_tar)]},
            });
            let layer_type = "application/vnd.oci.image.layer.v1.tar";
            Artifact::new(
                "application/vnd.oci.image.config.v1+json",
                &config,
                layer_type,
                empty_tar,
            )
        })
    }

    /// Deletes a tag of `registry.test/NAME`.
    pub fn delete_tag(&self, image: &str, tag: &str) -> Result<()> {
        let image = Image::parse(image)?;
        let mut repositories = lock(&self.repositories);
        let deleted = repositories
            .get_mut(&image.path)
            .and_then(|repository| repository.tags.remove(tag));
        deleted.map(drop).ok_or_else(|| no_manifest(&image, tag))
    }

    /// What a tag or a digest names.
    pub fn artifact(&self, image: &Image, reference: &str) -> Result<Artifact> {
        let found = self.read(image, |tags| {
            let by_digest = || tags.values().find(|artifact| artifact.digest == reference);
            tags.get(reference).or_else(by_digest).cloned()
        });
        found?.ok_or_else(|| no_manifest(image, reference))
    }

    pub(super) fn push_chart(
        &self,
        repository: &str,
        name: &str,
        version: &str,
        archive: Bytes,
    ) -> Result<Artifact> {
        let config = json!({"apiVersion": "v2", "name": name, "version": version});
        self.push(
            &format!("{repository}/{name}"),
            &oci::tag_of_version(version),
            |_| Artifact::new(oci::CHART_CONFIG, &config, oci::CHART_LAYER, archive),
        )
    }

    pub(super) fn read<T>(
        &self,
        image: &Image,
        view: impl FnOnce(&BTreeMap<String, Artifact>) -> T,
    ) -> Result<T> {
        check_host(image)?;
        self.outages.check(Self::NAME)?;
        let repositories = lock(&self.repositories);
        let repository = repositories.get(&image.path).ok_or_else(|| {
            Error::NotFound(format!(
                "repository {:?} not found in the registry {}",
                image.path, image.host
            ))
        })?;
        Ok(view(&repository.tags))
    }

    fn push(&self, image: &str, tag: &str, make: impl FnOnce(u64) -> Artifact) -> Result<Artifact> {
        let image = Image::parse(image)?;
        check_host(&image)?;
        if !is_tag(tag) {
            return Err(Error::Invalid(format!(
                "{tag:?} cannot be a tag: use up to 128 letters, digits, \".\", \"_\" and \"-\""
            )));
        }
        let mut repositories = lock(&self.repositories);
        let repository = repositories.entry(image.path).or_default();
        repository.pushes += 1;
        let artifact = make(repository.pushes);
        repository.tags.insert(tag.to_owned(), artifact.clone());
        Ok(artifact)
    }
}

#[async_trait(?Send)]
impl Registry for RegistryHost {
    async fn tags(&self, image: &Image, _: &Credentials) -> Result<Vec<String>> {
        self.read(image, |tags| tags.keys().cloned().collect())
    }

    async fn digest(&self, image: &Image, tag: &str, _: &Credentials) -> Result<String> {
        Ok(self.artifact(image, tag)?.digest)
    }
}

fn check_host(image: &Image) -> Result<()> {
    if image.host != RegistryHost::NAME {
        return Err(super::not_hosted(&image.to_string()));
    }
    Ok(())
}

fn no_manifest(image: &Image, reference: &str) -> Error {
    Error::NotFound(format!("{image} has no manifest for {reference}"))
}
