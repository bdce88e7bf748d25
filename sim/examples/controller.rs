//! Tests an ordinary kube-rs controller on a simulated cluster.
//!
//! `cargo run --example controller` prints the journal of a short story; `cargo test` runs the tests.

use std::time::Duration;

use fleetlab_sim::{Cluster, Crds};
use kube::Api;
use operator::{Site, SiteSpec};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs a Deployment for each Site, and reports whether it is up. It knows nothing of the simulator.
mod operator {
    use std::{sync::Arc, time::Duration};

    use futures::StreamExt;
    use k8s_openapi::api::apps::v1::Deployment;
    use kube::{
        Api, Client, CustomResource, Resource, ResourceExt,
        api::{Patch, PatchParams},
        runtime::{Controller, controller::Action, watcher},
    };
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "example.com",
        version = "v1",
        kind = "Site",
        namespaced,
        status = "SiteStatus"
    )]
    pub struct SiteSpec {
        pub image: String,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct SiteStatus {
        pub up: bool,
    }

    pub async fn run(client: Client) {
        let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(30));
        Controller::new(Api::<Site>::all(client.clone()), watcher::Config::default())
            .owns(
                Api::<Deployment>::all(client.clone()),
                watcher::Config::default(),
            )
            .run(reconcile, retry, Arc::new(client))
            .for_each(|_| async {})
            .await;
    }

    async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> kube::Result<Action> {
        let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
        let wanted = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "ownerReferences": [site.controller_owner_ref(&())]},
            "spec": {
                "selector": {"matchLabels": {"site": name}},
                "template": {
                    "metadata": {"labels": {"site": name}},
                    "spec": {"containers": [{"name": "web", "image": site.spec.image}]},
                },
            },
        });
        let deployments = Api::<Deployment>::namespaced(Client::clone(&client), &namespace);
        let deployment = deployments
            .patch(
                &name,
                &PatchParams::apply("sites").force(),
                &Patch::Apply(wanted),
            )
            .await?;

        let up = deployment
            .status
            .is_some_and(|status| status.available_replicas > Some(0));
        let sites = Api::<Site>::namespaced(Client::clone(&client), &namespace);
        sites
            .patch_status(
                &name,
                &PatchParams::default(),
                &Patch::Merge(json!({"status": {"up": up}})),
            )
            .await?;
        Ok(Action::await_change())
    }
}

/// Starts the operator on `cluster`, and creates the Site `shop`.
async fn open_shop(cluster: &Cluster) -> Result<Api<Site>> {
    cluster.install(&Crds::of::<Site>()?);
    tokio::spawn(operator::run(cluster.client_as("operator")));
    let sites = Api::default_namespaced(cluster.client());
    sites
        .create(
            &Default::default(),
            &Site::new(
                "shop",
                SiteSpec {
                    image: "shop:1".into(),
                },
            ),
        )
        .await?;
    Ok(sites)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result {
    let cluster = Cluster::new();
    let simulation = cluster.simulation();
    let sites = open_shop(&cluster).await?;
    simulation.advance(Duration::from_secs(3600)).await;
    cluster.crash_image("shop:1");
    simulation.settle().await?;
    sites.delete("shop", &Default::default()).await?;
    for entry in simulation.journal() {
        println!("{entry}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use fleetlab_sim::{ObjectId, Requests};

    use super::*;

    fn deployment() -> ObjectId {
        ObjectId::new("apps", "Deployment", "default", "shop")
    }

    async fn is_up(sites: &Api<Site>) -> Result<bool> {
        Ok(sites
            .get("shop")
            .await?
            .status
            .is_some_and(|status| status.up))
    }

    #[tokio::test(start_paused = true)]
    async fn a_site_is_up_while_its_pods_run() -> Result {
        let cluster = Cluster::new();
        let sites = open_shop(&cluster).await?;
        cluster.simulation().settle().await?;
        assert!(is_up(&sites).await?);

        cluster.crash_image("shop:1");
        cluster.simulation().settle().await?;
        assert!(!is_up(&sites).await?);
        Ok(())
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_write_is_retried_after_thirty_seconds() -> Result {
        let cluster = Cluster::new();
        cluster.fail_next(Requests::writes().to(deployment()), 500);
        open_shop(&cluster).await?;
        cluster.simulation().advance(Duration::from_secs(29)).await;
        assert!(cluster.get(&deployment()).is_none());
        cluster.simulation().advance(Duration::from_secs(2)).await;
        assert!(cluster.get(&deployment()).is_some());
        Ok(())
    }

    #[tokio::test(start_paused = true)]
    async fn a_site_deleted_in_mid_reconcile_leaves_nothing_behind() -> Result {
        let cluster = Cluster::new();
        let mut write = cluster.hold_next(Requests::writes().to(deployment()));
        let sites = open_shop(&cluster).await?;
        write.reached().await;
        sites.delete("shop", &Default::default()).await?;
        write.release();

        cluster.simulation().settle().await?;
        let journal = cluster.simulation().journal();
        let history = journal.iter().filter(|entry| entry.id() == deployment());
        let history: Vec<_> = history
            .map(|entry| format!("{} {}", entry.actor, entry.verb))
            .collect();
        assert_eq!(
            history,
            ["operator create", "kube-controller-manager delete"]
        );
        Ok(())
    }
}
