//! What the features cannot see of the agent: its requests, and taking over from stock Fleet.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fleetlab_controller::agent;
use fleetlab_controller::api::{self, BundleDeployment};
use fleetlab_controller::runtime::{Environment, Key, Kind, Kube, Resource};
use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_plan::Profile;
use fleetlab_plan::content::Packed;
use fleetlab_plan::spec::BundleResource;
use fleetlab_sim::{Cluster, Crds, Simulation};
use serde_json::{Value, json};

const NAMESPACES: &Resource = &Resource::cluster_wide("v1", "Namespace", "namespaces");

/// One agent, whose BundleDeployments the test writes itself.
struct Bench {
    simulation: Simulation,
    hub: Cluster,
    edge: Cluster,
    config: agent::Config,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Bench {
    async fn new() -> Self {
        let simulation = Simulation::new(0);
        let bench = Self {
            hub: simulation.cluster("hub"),
            edge: simulation.cluster("edge"),
            simulation,
            config: agent::Config::new("fleet-default", "edge"),
            requests: Arc::default(),
        };
        bench.hub.install(&Crds::new(api::crds()).unwrap());
        for name in ["fleet-default", &bench.config.cluster_namespace] {
            bench.apply(NAMESPACES, &Key::global(name), json!({})).await;
        }
        bench
            .apply(
                api::Cluster::RESOURCE,
                &bench.config.cluster,
                json!({"spec": {}}),
            )
            .await;
        bench
    }

    async fn apply(&self, resource: &Resource, key: &Key, mut object: Value) {
        object["apiVersion"] = json!(resource.api_version);
        object["kind"] = json!(resource.kind);
        object["metadata"]["name"] = json!(key.name);
        Kube::new(self.hub.client(), "test")
            .at(resource, key)
            .apply(&object)
            .await
            .unwrap();
    }

    /// Asks for a bundle of ConfigMaps, one for each of `data`.
    async fn deploy(&self, bundle: &str, data: &[Value]) {
        let resources = data.iter().enumerate().map(|(index, data)| {
            let metadata = json!({"name": format!("{bundle}-{index}")});
            let content = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
            BundleResource { name: format!("{index}.json"), content: content.to_string(), ..Default::default() }
        });
        let packed = Packed::new(&resources.collect::<Vec<_>>());
        let content = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, packed.gzip());
        self.apply(
            api::Content::RESOURCE,
            &Key::global(&*packed.name),
            json!({"content": content}),
        )
        .await;
        let id = format!("{}:options", packed.name);
        let spec = json!({"spec": {"deploymentID": id, "stagedDeploymentID": id}});
        self.apply(
            BundleDeployment::RESOURCE,
            &Key::new(&*self.config.cluster_namespace, bundle),
            spec,
        )
        .await;
    }

    /// Has a bundle copy the ConfigMap `shared`, as the manager does for each edit of it.
    async fn copy_shared(&self, bundle: &str, generation: u8) {
        let options = json!({"downstreamResources": [{"kind": "ConfigMap", "name": "shared"}]});
        let patch =
            json!({"spec": {"options": options, "downstreamResourcesGeneration": generation}});
        let key = Key::new(&*self.config.cluster_namespace, bundle);
        Kube::new(self.hub.client(), "test")
            .of::<BundleDeployment>(&key)
            .merge(&patch)
            .await
            .unwrap();
    }

    fn revisions(&self) -> Vec<Value> {
        let deployments = self.hub.list("fleet.cattle.io", "BundleDeployment", None);
        deployments
            .iter()
            .map(|deployment| deployment["status"]["release"].clone())
            .collect()
    }

    /// Lets time pass, and returns the agent's requests in it, as `METHOD last-segment`.
    async fn requests_within(&self, time: Duration) -> Vec<String> {
        self.simulation.advance(time).await;
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Runs `test` beside an agent, which is killed when it ends.
    async fn with_agent(&self, profile: Profile, test: impl Future<Output = ()>) {
        let (repositories, clock) = (tempfile::tempdir().unwrap(), self.simulation.clone());
        let env = Environment::new(
            profile,
            Hosts::new(repositories.path()).sources(),
            move || clock.now(),
            [0; 32],
        );
        let agent = agent::run(
            self.recorded(&self.hub),
            self.recorded(&self.edge),
            self.config.clone(),
            env,
        );
        tokio::select! {
            biased;
            never = agent => match never {},
            () = test => {}
        }
    }

    fn recorded(&self, cluster: &Cluster) -> kube::Client {
        let (client, requests) = (cluster.client(), self.requests.clone());
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let target = request.uri().path().rsplit('/').next().unwrap();
            let is_watch = request
                .uri()
                .query()
                .is_some_and(|query| query.contains("watch=true"));
            let verb = if is_watch {
                "WATCH"
            } else {
                request.method().as_str()
            };
            requests.lock().unwrap().push(format!("{verb} {target}"));
            let client = client.clone();
            async move { client.send(request).await }
        });
        kube::Client::new(service, "default")
    }

    fn config_maps(&self) -> Vec<Value> {
        let mut all = self.edge.list("", "ConfigMap", Some("default"));
        all.retain(|object| object["metadata"]["name"] != "kube-root-ca.crt");
        all
    }
}

const MINUTE: Duration = Duration::from_mins(1);

#[tokio::test(start_paused = true)]
async fn a_deployment_costs_a_request_for_each_changed_object_and_a_handful_more() {
    let bench = Bench::new().await;
    let mut data = vec![json!({"edition": "first"}); 10];
    bench
        .with_agent(Profile::fleetlab(), async {
            bench.deploy("warm-up", &data).await;
            bench.requests_within(MINUTE).await;

            bench.deploy("shop", &data).await;
            let install = bench.requests_within(MINUTE).await;
            assert_eq!(bench.config_maps().len(), 20);
            assert!(install.len() <= 16, "{install:#?}");

            data[3] = json!({"edition": "second"});
            bench.deploy("shop", &data).await;
            let upgrade = bench.requests_within(MINUTE).await;
            let applies: Vec<_> = upgrade
                .iter()
                .filter(|request| request.contains(" shop-"))
                .collect();
            assert_eq!(applies, ["PATCH shop-3"]);
            assert!(upgrade.len() <= 8, "{upgrade:#?}");
        })
        .await;
}

#[tokio::test(start_paused = true)]
async fn an_idle_agent_only_checks_in() {
    let bench = Bench::new().await;
    bench
        .with_agent(Profile::fleetlab(), async {
            bench.deploy("shop", &[json!({"edition": "first"})]).await;
            bench.requests_within(MINUTE).await;
            let mut idle = bench.requests_within(60 * MINUTE).await;
            idle.retain(|request| !request.starts_with("WATCH"));
            assert_eq!(idle, ["PATCH status"; 4]);
        })
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_ends_in_the_same_error_writes_no_status() {
    let bench = Bench::new().await;
    bench
        .with_agent(Profile::fleetlab(), async {
            bench
                .deploy("shop", &[json!({"not a key": "refused"})])
                .await;
            bench.requests_within(MINUTE).await;
            let retries = bench.requests_within(10 * MINUTE).await;
            assert_eq!(
                retries
                    .iter()
                    .filter(|request| *request == "PATCH shop-0")
                    .count(),
                20
            );
            assert!(!retries.contains(&"PATCH status".to_owned()));
        })
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_field_that_stock_fleet_wrote_is_removed_when_git_drops_it() {
    let bench = Bench::new().await;
    let stock = async {
        bench
            .deploy("shop", &[json!({"kept": "yes", "dropped": "yes"})])
            .await;
        bench.simulation.advance(MINUTE).await;
    };
    bench.with_agent(Profile::stock(), stock).await;
    assert_eq!(
        bench.config_maps()[0]["metadata"]["managedFields"][0]["manager"],
        "fleetagent"
    );

    let ours = async {
        bench.deploy("shop", &[json!({"kept": "yes"})]).await;
        bench.simulation.advance(MINUTE).await;
    };
    bench.with_agent(Profile::fleetlab(), ours).await;
    assert_eq!(bench.config_maps()[0]["data"], json!({"kept": "yes"}));
}

#[tokio::test(start_paused = true)]
async fn each_bundle_that_shares_a_copy_is_released_once_for_an_edit_and_not_for_a_restart() {
    let bench = Bench::new().await;
    let source = Key::new(&*bench.config.cluster_namespace, "shared");
    for bundle in ["blog", "shop"] {
        bench.deploy(bundle, &[json!({})]).await;
    }
    let edit = async |generation: u8| {
        let data = json!({"data": {"edition": generation.to_string()}});
        bench.apply(api::ConfigMap::RESOURCE, &source, data).await;
        for bundle in ["blog", "shop"] {
            bench.copy_shared(bundle, generation).await;
        }
    };
    edit(1).await;
    let first_run = async {
        bench.simulation.advance(MINUTE).await;
        edit(2).await;
        bench.simulation.advance(MINUTE).await;
    };
    bench.with_agent(Profile::fleetlab(), first_run).await;
    assert_eq!(bench.revisions(), ["default/blog:2", "default/shop:2"]);

    bench
        .with_agent(Profile::fleetlab(), bench.simulation.advance(MINUTE))
        .await;
    assert_eq!(bench.revisions(), ["default/blog:2", "default/shop:2"]);
}
