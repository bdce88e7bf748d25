//! Kubernetes Events, for what a person should notice.

use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Environment, Key, Kind, Kube, Metadata, Resource};

const EVENTS: &Resource = &Resource::namespaced("v1", "Event", "events");
/// Leaves room for the suffix in a name of 253 characters.
const LONGEST_PREFIX: usize = 230;

/// Whether an Event calls for attention.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

/// Writes Events about one object.
pub struct Events<'a> {
    kube: &'a Kube,
    env: &'a Environment,
    resource: &'a Resource,
    subject: &'a Metadata,
}

impl<'a> Events<'a> {
    /// Events whose involved object is `subject`.
    pub fn about<K: Kind>(subject: &'a K, kube: &'a Kube, env: &'a Environment) -> Self {
        Self {
            kube,
            env,
            resource: K::RESOURCE,
            subject: subject.metadata(),
        }
    }

    /// Records an Event, or renews an equal one. An Event is a courtesy, so a failure is only logged.
    pub async fn record(&self, r#type: EventType, reason: &str, message: &str) {
        let Metadata {
            name,
            namespace,
            uid,
            ..
        } = self.subject;
        let digest = Sha256::new()
            .chain_update(uid)
            .chain_update(reason)
            .chain_update(message)
            .finalize();
        let prefix = name[..name.floor_char_boundary(LONGEST_PREFIX)].trim_end_matches(['.', '-']);
        let key = Key::new(
            if namespace.is_empty() {
                "default"
            } else {
                namespace
            },
            format!("{prefix}.{}", hex::encode(&digest[..8])),
        );
        let now = self.env.now();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": Metadata::named(&key),
            "involvedObject": {
                "apiVersion": self.resource.api_version,
                "kind": self.resource.kind,
                "namespace": namespace,
                "name": name,
                "uid": uid,
            },
            "type": r#type,
            "reason": reason,
            "message": message,
            "source": {"component": "fleetlab-controller"},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        let renewal = json!({"lastTimestamp": now});
        let request = self.kube.at(EVENTS, &key);
        let outcome = match request.create(&event).await {
            Err(error) if error.is_conflict() => request.merge(&renewal).await,
            other => other,
        };
        if let Err(error) = outcome {
            tracing::warn!(%key, %error, "could not record an Event");
        }
    }
}
