//! Installs the controller as a user would, from the manifests that it prints.

use anyhow::Context;
use fleetlab_controller::api::names::SYSTEM_NAMESPACE;
use fleetlab_controller::runtime::{Key, Kube, Resource, Scope};
use fleetlab_controller::sources::hosted::RegistryHost;
use fleetlab_manifest::{object, yaml};
use serde_json::{Value, json};

use super::stand_ins::toleration;
use super::tools::run;
use crate::backend::real::{PODS, eventually, install};
use crate::backend::{ClusterId, management};

pub(super) const MANAGER: &str = "fleetlab-manager";
pub(super) const AGENT: &str = "fleetlab-agent";

const DEPLOYMENTS: &Resource = &Resource::namespaced("apps/v1", "Deployment", "deployments");
const REPLICA_SETS: &Resource = &Resource::namespaced("apps/v1", "ReplicaSet", "replicasets");
const LEASES: &Resource = &Resource::namespaced("coordination.k8s.io/v1", "Lease", "leases");

/// What a cluster keeps from one scenario to the next.
pub(super) async fn foundation(is_management: bool) -> anyhow::Result<Vec<Value>> {
    let mut objects = vec![management::system_namespace()];
    if is_management {
        objects.extend(manifests(&["crds", "--flux-images"]).await?);
    }
    Ok(objects)
}

async fn manifests(arguments: &[&str]) -> anyhow::Result<Vec<Value>> {
    let printed = run(
        &std::env::current_exe()?,
        ["controller", "manifests"].iter().chain(arguments),
    )
    .await?;
    Ok(yaml::parse_all(printed)?)
}

/// The controller on one cluster.
pub(super) struct Installation<'a> {
    pub kube: &'a Kube,
    pub image: String,
    /// The URL of the proxy that leads to the sources.
    pub proxy: &'a str,
}

impl Installation<'_> {
    pub async fn start_manager(&self, flags: &[String]) -> anyhow::Result<()> {
        // The manifests add this flag themselves, with the rights that it needs.
        let flags = flags
            .iter()
            .map(String::as_str)
            .filter(|flag| *flag != "--flux-images");
        self.start(
            MANAGER,
            &["manager", "--flux-images"],
            &flags.collect::<Vec<_>>(),
        )
        .await
    }

    pub async fn start_agent(&self, cluster: &ClusterId, kubeconfig: &str) -> anyhow::Result<()> {
        let metadata = json!({"namespace": SYSTEM_NAMESPACE, "name": "fleet-agent"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"kubeconfig": kubeconfig}});
        install(self.kube, &[secret]).await?;
        self.start(AGENT, &["agent", "--cluster", &cluster.0.to_string()], &[])
            .await
    }

    async fn start(&self, name: &str, mode: &[&str], flags: &[&str]) -> anyhow::Result<()> {
        let proxy = format!("ALL_PROXY={}", self.proxy);
        let pod = [
            "--image",
            &self.image,
            "--env",
            &proxy,
            "--",
            "--plain-http-registry",
            RegistryHost::NAME,
        ];
        let mut objects = manifests(&[mode, &pod, flags].concat()).await?;
        for deployment in objects
            .iter_mut()
            .filter(|each| object::kind(each) == "Deployment")
        {
            deployment["spec"]["template"]["spec"]["tolerations"] = json!([toleration()]);
        }
        install(self.kube, &objects).await?;
        let key = Key::new(SYSTEM_NAMESPACE, name);
        let leads = async || Ok(self.kube.at(LEASES, &key).get::<Value>().await?);
        match eventually(&format!("{name} to take its Lease"), leads).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error).context(self.log(name).await),
        }
    }

    /// Ends its pods without a grace period. The Lease goes too, so that the next need not wait for it.
    pub async fn kill(&self, name: &str) -> anyhow::Result<()> {
        let key = Key::new(SYSTEM_NAMESPACE, name);
        if !self.kube.at(DEPLOYMENTS, &key).delete().await? {
            return Ok(());
        }
        eventually(&format!("{name} to end"), async || {
            let mut is_over = true;
            for resource in [REPLICA_SETS, PODS] {
                for each in self.kube.list::<Value>(resource, &of(name)).await? {
                    self.kube
                        .at(resource, &key.sibling(object::name(&each)))
                        .delete_now()
                        .await?;
                    is_over = false;
                }
            }
            Ok(is_over.then_some(()))
        })
        .await?;
        self.kube.at(LEASES, &key).delete().await?;
        Ok(())
    }

    /// What its pods have written, as far as it can be read.
    pub async fn log(&self, name: &str) -> String {
        let mut log = String::new();
        for pod in self
            .kube
            .list::<Value>(PODS, &of(name))
            .await
            .unwrap_or_default()
        {
            let path = format!(
                "/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{}/log",
                object::name(&pod)
            );
            match self.kube.get_path(&path).await {
                Ok(reply) => log += &String::from_utf8_lossy(&reply.0),
                Err(error) => log += &format!("{error}\n"),
            }
        }
        log
    }
}

fn of(deployment: &str) -> Scope {
    Scope::namespace(SYSTEM_NAMESPACE).with_labels(format!("app.kubernetes.io/name={deployment}"))
}
