//! Sets a real cluster's scene: built-in objects, CRDs and an agent's credentials.

use anyhow::Context;
use fleetlab_controller::api::names::AGENT_ACCOUNT;
use fleetlab_controller::runtime::{Key, Kube, Resource, Settings};
use fleetlab_manifest::{object, schema};
use serde_json::{Value, json};

use super::eventually;
use super::watcher::established;
use crate::backend::ClusterId;

const ACCOUNTS: Resource = Resource::namespaced("v1", "ServiceAccount", "serviceaccounts");
const TOKEN_SECONDS: u32 = 24 * 3600;

fn locate(object: &Value) -> anyhow::Result<(Resource, Key)> {
    let (api_version, kind) = (object::api_version(object), object::kind(object));
    let known = schema::resource(api_version, kind)
        .with_context(|| format!("{kind} is not a built-in kind"))?;
    let resource = Resource {
        api_version: api_version.to_owned().into(),
        kind: kind.to_owned().into(),
        plural: known.plural.to_string().into(),
        namespaced: known.namespaced,
    };
    Ok((
        resource,
        Key::new(object::namespace(object), object::name(object)),
    ))
}

/// Applies objects of built-in kinds in order, and waits until the CRDs among them are served.
pub async fn install(kube: &Kube, objects: &[Value]) -> anyhow::Result<()> {
    for object in objects {
        let (resource, key) = locate(object)?;
        kube.at(&resource, &key)
            .apply(object)
            .await
            .with_context(|| format!("cannot install {} {key}", resource.kind))?;
    }
    for crd in objects
        .iter()
        .filter(|object| object::kind(object) == "CustomResourceDefinition")
    {
        let (resource, key) = locate(crd)?;
        let served = async || {
            Ok(kube
                .at(&resource, &key)
                .get::<Value>()
                .await?
                .as_ref()
                .and_then(established))
        };
        eventually(&format!("the CRD {key}"), served).await?;
    }
    Ok(())
}

/// A token of the service account that fleetlab's controller makes for a cluster's agent.
pub async fn agent_token(management: &Kube, cluster: &ClusterId) -> anyhow::Result<String> {
    let key = Key::new(cluster.namespace(), AGENT_ACCOUNT);
    let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": TOKEN_SECONDS}});
    eventually(
        &format!("the controller to register {cluster}"),
        async || match management
            .at(&ACCOUNTS, &key)
            .subresource("token")
            .create(&request)
            .await
        {
            Err(error) if error.is_not_found() => Ok(None),
            reply => Ok(reply?.parse::<Value>()?["status"]["token"]
                .as_str()
                .map(str::to_owned)),
        },
    )
    .await
}

/// The flags of `fleetlab-controller manager` that give it these settings, and image automation.
pub fn controller_flags(settings: &Settings) -> Vec<String> {
    let Settings {
        no_cross_namespace_refs,
        image_scans,
        shard_id,
    } = settings;
    let switches = [
        ("--flux-images", true),
        ("--no-cross-namespace-refs", *no_cross_namespace_refs),
        ("--image-scans", *image_scans),
    ];
    let on = switches
        .into_iter()
        .filter(|(_, is_on)| *is_on)
        .map(|(flag, _)| flag.to_owned());
    on.chain([format!("--shard-id={shard_id}")]).collect()
}

/// A kubeconfig for one `cluster` entry, with a bearer token.
pub fn kubeconfig(cluster: Value, token: &str, namespace: &str) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "fleetlab",
        "contexts": [{"name": "fleetlab", "context": {"cluster": "fleetlab", "user": "fleetlab", "namespace": namespace}}],
        "clusters": [{"name": "fleetlab", "cluster": cluster}],
        "users": [{"name": "fleetlab", "user": {"token": token}}],
    });
    config.to_string()
}
