//! Follows the ConfigMaps and Secrets on the cluster that `valuesFrom` reads.

use std::rc::Rc;

use anyhow::Result;
use fleetlab_manifest::object;
use fleetlab_plan::quirk::Quirk;
use fleetlab_plan::release::{self, values_sources};
use fleetlab_plan::spec::BundleDeploymentOptions;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Bundle;
use super::cluster::Kind;
use super::pass::Pass;
use crate::runtime::Key;

/// A bundle's sources of values, as they were last read. A change to one wakes the bundle.
#[derive(Default)]
pub struct ValuesFrom {
    /// Of the keys that are read, or nothing if there are none.
    pub digest: String,
    sources: Vec<Followed>,
}

struct Followed {
    kind: Rc<Kind>,
    key: Key,
    bundle: Bundle,
    version: Option<u64>,
}

impl ValuesFrom {
    /// Leaves out the copies of `downstreamResources`, which have a digest of their own.
    pub async fn read(pass: &Pass<'_>, options: &BundleDeploymentOptions) -> Result<Self> {
        let (mut sources, mut digest) = (Vec::new(), Sha256::new());
        for source in values_sources(options, &pass.agent.env.profile) {
            if source.copied {
                continue;
            }
            let kind = pass.agent.cluster.followed(&source.object.kind).await?;
            let key = Key::new(source.object.namespace, source.object.name);
            let request = pass.downstream.at(&kind.resource, &key);
            sources.push(Followed::new(&kind, &key, pass.bundle));
            let found: Value = request.get().await?.unwrap_or_default();
            // A release that rewrites its own source would otherwise be made again without end.
            if object::annotation(&found, release::SET_ID)
                != Some(&release::set_id(pass.bundle.name()))
            {
                digest.update(found["data"][&source.key].to_string());
            }
        }
        let digest = match sources.is_empty() {
            true => String::new(),
            false => hex::encode(digest.finalize()),
        };
        Ok(Self { digest, sources })
    }

    /// Whether a source has been written since it was read.
    pub fn is_outdated(&self) -> bool {
        let has_changed = |source: &Followed| source.kind.version(&source.key) != source.version;
        self.sources.iter().any(has_changed)
    }
}

/// Whether the step from one digest to another calls for a new revision.
pub fn must_release(pass: &Pass<'_>, released: &str, current: &str) -> bool {
    released != current && !pass.has(Quirk::ValuesFromEditIgnored)
}

impl Followed {
    fn new(kind: &Rc<Kind>, key: &Key, bundle: &Bundle) -> Self {
        kind.monitor(key, bundle);
        Self {
            kind: kind.clone(),
            key: key.clone(),
            bundle: bundle.clone(),
            version: kind.version(key),
        }
    }
}

impl Drop for Followed {
    fn drop(&mut self) {
        self.kind.unmonitor(&self.key, &self.bundle);
    }
}
