//! Puts a cluster back as it was, in etcd itself.
//!
//! That takes one transaction, waits for no finalizer, and can be checked key by key.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::bail;
use base64::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::backend::real::eventually;

/// The API server's own, which it keeps renewing.
const LEASES: [&str; 2] = ["/registry/leases/kube-system/", "/registry/masterleases/"];
/// Long enough for Kubernetes' controllers to answer a change.
const REACTION: Duration = Duration::from_millis(300);
const MOST_PASSES: usize = 10;

/// Keys, values and numbers are kept as etcd's JSON gateway spells them.
#[derive(Deserialize, PartialEq)]
struct Stored {
    key: String,
    #[serde(default)]
    value: String,
    mod_revision: String,
}

/// Everything that a cluster stores, by key.
#[derive(Default)]
pub(super) struct Snapshot(BTreeMap<String, Stored>);

/// A connection to one etcd.
pub(super) struct Etcd(kube::Client);

impl Etcd {
    pub fn at(url: &str) -> anyhow::Result<Self> {
        Ok(Self(kube::Config::new(url.parse()?).try_into()?))
    }

    async fn call(&self, method: &str, body: &Value) -> anyhow::Result<Value> {
        let request =
            http::Request::post(format!("/v3/kv/{method}")).body(serde_json::to_vec(body)?)?;
        Ok(self.0.request(request).await?)
    }

    async fn read(&self, keys_only: bool) -> anyhow::Result<BTreeMap<String, Stored>> {
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let mut reply = self
            .call(
                "range",
                &json!({"key": key, "range_end": range_end, "keys_only": keys_only}),
            )
            .await?;
        let mut all = BTreeMap::new();
        for stored in Vec::<Stored>::deserialize(reply["kvs"].take())? {
            let key = BASE64_STANDARD.decode(&stored.key)?;
            if !LEASES
                .iter()
                .any(|prefix| key.starts_with(prefix.as_bytes()))
            {
                all.insert(stored.key.clone(), stored);
            }
        }
        Ok(all)
    }

    /// The cluster as it is once it has come to rest.
    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        eventually("a new cluster to come to rest", async || {
            let before = self.read(true).await?;
            sleep(2 * REACTION).await;
            Ok((self.read(true).await? == before).then_some(()))
        })
        .await?;
        Ok(Snapshot(self.read(false).await?))
    }

    /// Returns once the cluster has exactly the snapshot's contents, and has kept them for a moment.
    pub async fn restore(&self, Snapshot(clean): &mut Snapshot) -> anyhow::Result<()> {
        for _ in 0..MOST_PASSES {
            let found = self.read(true).await?;
            let is_changed = |kept: &&mut Stored| {
                found
                    .get(&kept.key)
                    .is_none_or(|now| now.mod_revision != kept.mod_revision)
            };
            let added = found.keys().filter(|key| !clean.contains_key(*key));
            let mut undo: Vec<_> = added
                .map(|key| json!({"request_delete_range": {"key": key}}))
                .collect();
            let changed: Vec<_> = clean.values_mut().filter(is_changed).collect();
            undo.extend(
                changed
                    .iter()
                    .map(|kept| json!({"request_put": {"key": kept.key, "value": kept.value}})),
            );
            if undo.is_empty() {
                return Ok(());
            }
            let reply = self.call("txn", &json!({"success": undo})).await?;
            for kept in changed {
                kept.mod_revision = String::deserialize(&reply["header"]["revision"])?;
            }
            sleep(REACTION).await;
        }
        bail!("it keeps changing")
    }
}
