//! Content: a bundle's files, stored once for all its agents and for as long as one needs them.

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetlab_plan::content::Packed;
use serde_json::json;

use super::Manager;
use super::store::ContentName;
use crate::api::{API_VERSION, Content};
use crate::runtime::{Key, Kube, Metadata, Next};

impl Manager {
    pub(super) async fn store_content(&self, kube: &Kube, packed: &Packed) -> anyhow::Result<()> {
        let key = Key::global(&packed.name);
        if self.store.contents.get(&key).is_some() {
            return Ok(());
        }
        let content = json!({
            "apiVersion": API_VERSION,
            "kind": "Content",
            "metadata": Metadata::named(&key),
            "content": BASE64_STANDARD.encode(packed.gzip()),
            "sha256sum": packed.sha256,
        });
        match kube.of::<Content>(&key).create(&content).await {
            Err(error) if error.is_conflict() => {}
            reply => self.wrote::<ContentName>(
                reply.context("could not copy manifest into Content resource")?,
            ),
        }
        Ok(())
    }

    pub(super) async fn reconcile_content(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        if self.store.contents.get(key).is_some() && !self.store.is_content_used(&key.name) {
            kube.of::<Content>(key).delete().await?;
        }
        Ok(Next::OnChange)
    }
}
