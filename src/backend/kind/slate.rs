//! Returns a cluster to the state in which it was made, and proves that it has.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use fleetlab_controller::runtime::{Key, Kube, Metadata, Resource, Scope};
use futures::future::{join_all, try_join_all};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::real::{discovery, eventually};

/// Kubernetes' own namespaces, in which pods, leases and events come and go.
const SYSTEM_NAMESPACES: [&str; 4] = [
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "local-path-storage",
];
/// Kinds that Kubernetes makes and removes by itself. Each of the last three follows another object.
const SYSTEM_KINDS: [&str; 5] = [
    "Node",
    "CertificateSigningRequest",
    "IPAddress",
    "Endpoints",
    "EndpointSlice",
];

type Inventory = BTreeMap<(Resource, Key), Metadata>;

/// The objects of a new cluster.
pub(super) struct Slate(Inventory);

impl Slate {
    /// Waits until Kubernetes has filled the new namespaces, and notes what there is.
    pub async fn take(kube: &Kube) -> anyhow::Result<Self> {
        eventually("the new cluster's namespaces to be filled", async || {
            let mut objects = inventory(kube).await?;
            objects.retain(|(resource, _), _| resource.kind != "Event");
            let has = |kind: &str, namespace: &str| {
                objects
                    .keys()
                    .any(|(resource, key)| resource.kind == kind && key.namespace == namespace)
            };
            let mut namespaces = objects.keys().filter(|(resource, key)| {
                resource.kind == "Namespace" && !SYSTEM_NAMESPACES.contains(&&*key.name)
            });
            let is_filled = namespaces
                .all(|(_, key)| has("ServiceAccount", &key.name) && has("ConfigMap", &key.name));
            Ok(is_filled.then_some(Self(objects)))
        })
        .await
    }

    /// Deletes what has been added, and restores labels and annotations. Fails if anything else is amiss.
    pub async fn restore(&self, kube: &Kube) -> anyhow::Result<()> {
        let mut left = String::new();
        let wiped = eventually("the cluster to be wiped", async || {
            let objects = inventory(kube).await?;
            if let Some((resource, key)) = self.0.keys().find(|id| !objects.contains_key(id)) {
                bail!(
                    "a scenario has deleted {} {key}, so the cluster cannot be used again",
                    resource.kind
                );
            }
            let changed: Vec<_> = objects
                .iter()
                .filter(|(id, now)| self.0.get(id).is_none_or(|then| !is_same(then, now)))
                .collect();
            join_all(changed.iter().map(|(id, now)| self.undo(kube, id, now))).await;
            // The node's own events go on arriving.
            let lasting = changed
                .iter()
                .find(|((resource, _), _)| resource.kind != "Event");
            left = lasting
                .map(|((resource, key), _)| format!("{} {key}", resource.kind))
                .unwrap_or_default();
            Ok(lasting.is_none().then_some(()))
        });
        wiped.await.with_context(|| {
            format!(
                "no clean slate{}{left}",
                if left.is_empty() {
                    ""
                } else {
                    ": there is still "
                }
            )
        })
    }

    /// A failure shows as an object that is still there in the next round.
    async fn undo(&self, kube: &Kube, id: &(Resource, Key), now: &Metadata) {
        let request = kube.at(&id.0, &id.1);
        let outcome = match self.0.get(id) {
            Some(then) => {
                let fields = [
                    ("labels", json!(then.labels)),
                    ("annotations", json!(then.annotations)),
                    ("finalizers", json!(then.finalizers)),
                ];
                let edits = fields.map(|(field, value)| json!({"op": "add", "path": format!("/metadata/{field}"), "value": value}));
                request.edit(&edits).await.map(drop)
            }
            // The controllers that would lift them are gone. A CRD's own removes its objects first.
            None if now.is_deleting()
                && !now.finalizers.is_empty()
                && id.0.kind != "CustomResourceDefinition" =>
            {
                request
                    .merge(&json!({"metadata": {"finalizers": Value::Null}}))
                    .await
                    .map(drop)
            }
            None if now.is_deleting() => Ok(()),
            None => request.delete().await.map(drop),
        };
        if let Err(error) = outcome {
            tracing::debug!(key = %id.1, %error, "could not wipe an object");
        }
    }
}

fn is_same(a: &Metadata, b: &Metadata) -> bool {
    a.labels == b.labels && a.annotations == b.annotations && a.finalizers == b.finalizers
}

async fn inventory(kube: &Kube) -> anyhow::Result<Inventory> {
    #[derive(Deserialize)]
    struct Item {
        metadata: Metadata,
    }

    let mut resources = discovery::resources(kube).await?;
    resources.retain(|resource| !SYSTEM_KINDS.contains(&&*resource.kind));
    let lists = try_join_all(resources.iter().map(async |resource| {
        match kube.list::<Item>(resource, &Scope::all()).await {
            // Its CRD has just been deleted.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            other => other,
        }
    }));
    let items = resources
        .iter()
        .zip(lists.await?)
        .flat_map(|(resource, items)| items.into_iter().map(move |item| (resource, item.metadata)));
    let ours = items.filter(|(_, metadata)| !SYSTEM_NAMESPACES.contains(&&*metadata.namespace));
    Ok(ours
        .map(|(resource, metadata)| ((resource.clone(), metadata.key()), metadata))
        .collect())
}
