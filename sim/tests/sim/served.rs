use fleetlab_sim::{ObjectId, Served, Simulation};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::json;

use crate::support::*;

async fn config(served: &Served, context: &str) -> Config {
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let options = KubeConfigOptions {
        context: Some(context.into()),
        ..Default::default()
    };
    let kubeconfig = Kubeconfig::from_yaml(&served.kubeconfig()).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
        .await
        .unwrap();
    config.proxy_url = None;
    config
}

fn connect(config: Config) -> Api {
    Api::new(config.try_into().unwrap())
}

#[tokio::test]
async fn each_context_reaches_its_own_cluster() {
    let simulation = Simulation::new(0);
    let clusters = [simulation.cluster("hub"), simulation.cluster("team/edge 1")];
    let served = simulation.serve().await.unwrap();
    for (cluster, name) in clusters.iter().zip(["a", "b"]) {
        let api = connect(config(&served, cluster.name()).await);
        api.post(MAPS, named(name)).await.ok();
        assert_eq!(names(&api.get(MAPS).await.ok()), [name]);
        assert!(
            cluster
                .get(&ObjectId::new("", "ConfigMap", "default", name))
                .is_some()
        );
        api.post(MAPS, json!({"data": {"k": "x".repeat(4 << 20)}}))
            .await
            .fails(413, "too large");
    }
}

#[tokio::test]
async fn nothing_is_served_without_the_token() {
    let simulation = Simulation::new(0);
    simulation.cluster("hub");
    let (served, other) = (
        simulation.serve().await.unwrap(),
        Simulation::new(0)
            .cluster("hub")
            .simulation()
            .serve()
            .await
            .unwrap(),
    );
    for auth_info in [Default::default(), config(&other, "hub").await.auth_info] {
        let mut config = config(&served, "hub").await;
        config.auth_info = auth_info;
        let api = connect(config);
        api.get("/version").await.fails(401, "Unauthorized");
    }
}
