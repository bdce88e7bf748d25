//! The binary and its manifests, against simulated clusters.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use fleetlab_controller::api::names::SYSTEM_NAMESPACE;
use fleetlab_controller::runtime::{Attempts, Environment, Key, Kube, Resource};
use fleetlab_controller::sources::Blob;
use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_controller::webhook::{Receiver, github_push};
use fleetlab_controller::{images, manager};
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::yaml;
use fleetlab_plan::Profile;
use fleetlab_sim::{Cluster, Crds};
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::support::{Daemon, free_address, output};

/// Something for each of the manager's reconcilers to do.
const WORKSPACE: &str = "
- {apiVersion: v1, kind: Namespace, metadata: {name: team}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: team, name: scanner}}
- {apiVersion: v1, kind: Secret, metadata: {namespace: team, name: login}, type: kubernetes.io/basic-auth, stringData: {username: a, password: b}}
- {apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: team, name: dev}, spec: {}}
- {apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterGroup, metadata: {namespace: team, name: default}, spec: {selector: {}}}
- {apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistrationToken, metadata: {namespace: team, name: join}, spec: {ttl: 1m}}
- {apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {namespace: team, name: new}, spec: {clientID: a, clientRandom: b}}
- apiVersion: fleet.cattle.io/v1alpha1
  kind: GitRepo
  metadata: {namespace: team, name: shop}
  spec: {repo: 'http://git.test/shop', clientSecretName: login, imageScanCommit: {authorEmail: a@b}}
- {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: team, name: shop}, spec: {url: 'http://git.test/shop', interval: 1m, ref: {branch: master}}}
- {apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageRepository, metadata: {namespace: team, name: web}, spec: {image: registry.test/web, interval: 1m, serviceAccountName: scanner}}
- {apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy, metadata: {namespace: team, name: web}, spec: {imageRepositoryRef: {name: web}, policy: {alphabetical: {}}}}
- {apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageUpdateAutomation, metadata: {namespace: team, name: shop}, spec: {sourceRef: {name: shop}, interval: 1m, git: {commit: {author: {email: a@b}}}}}
";
const FLEET_YAML: &str = "
imageScans: [{tagName: web, image: registry.test/web}]
downstreamResources: [{kind: Secret, name: login}]
labels:
  flux: old # {\"$imagepolicy\": \"team:web:tag\"}
  fleet: old # {\"$imagescan\": \"web:tag\"}
";

fn controller() -> Command {
    Command::new(env!("CARGO_BIN_EXE_fleetlab-controller"))
}

fn manifests(arguments: &str) -> Vec<Value> {
    yaml::parse_all(output(
        controller().arg("manifests").args(arguments.split(' ')),
    ))
    .unwrap()
}

async fn apply(cluster: &Cluster, objects: &[Value]) {
    let kube = Kube::new(cluster.client(), "test");
    for each in objects {
        let id = ObjectId::of(each);
        let kind = cluster
            .find_kinds(&id.kind)
            .into_iter()
            .find(|kind| kind.group == id.group)
            .unwrap();
        let resource = Resource {
            api_version: object::api_version(each).to_owned().into(),
            kind: id.kind.into(),
            plural: kind.plural.into(),
            namespaced: kind.namespaced,
        };
        kube.at(&resource, &Key::new(id.namespace, id.name))
            .strict()
            .apply(each)
            .await
            .unwrap();
    }
}

async fn installed() -> Cluster {
    let cluster = Cluster::new();
    cluster.install(&Crds::new(manifests("crds --flux-images")).unwrap());
    apply(
        &cluster,
        &manifests("manager --image example --flux-images --webhooks"),
    )
    .await;
    cluster
}

#[derive(Default)]
struct Refusals(RefCell<Vec<String>>);

impl Attempts for Refusals {
    fn started(&self, _: &str) {}

    fn finished(&self, _: &str, error: Option<&str>) {
        self.0.borrow_mut().extend(
            error
                .filter(|error| error.to_lowercase().contains("forbidden: user"))
                .map(str::to_owned),
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_managers_rights_cover_its_work_and_no_workloads() {
    let (cluster, folder) = (installed().await, TempDir::new().unwrap());
    let (hosts, simulation) = (Hosts::new(folder.path()), cluster.simulation().clone());
    let files = [
        ("fleet.yaml", FLEET_YAML),
        (
            "a.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
        ),
    ];
    let files = files.map(|(path, text)| (path.to_owned(), Some(Blob::File(text.into()))));
    let commit = hosts
        .git
        .commit("shop", "master", files.into(), "First", simulation.now())
        .unwrap();
    hosts
        .registry
        .push_tag("registry.test/web", "1.0.0")
        .unwrap();
    apply(
        &cluster,
        yaml::parse(WORKSPACE).unwrap().as_array().unwrap(),
    )
    .await;

    let client = cluster
        .link("manager")
        .service_account_client(SYSTEM_NAMESPACE, "fleetlab-manager");
    let mut env = Environment::new(
        Profile::fleetlab(),
        hosts.sources(),
        move || simulation.now(),
        [0; 32],
    );
    let refusals = Rc::new(Refusals::default());
    (env.attempts, env.settings.image_scans) = (refusals.clone(), true);
    let deployments = || cluster.list("fleet.cattle.io", "BundleDeployment", None);
    let play = async {
        sleep(Duration::from_mins(2)).await;
        let labels: Vec<_> = deployments()
            .iter()
            .map(|each| ["flux", "fleet"].map(|key| object::label(each, key) == Some("1.0.0")))
            .collect();
        assert_eq!(labels, [[true; 2]; 2], "{:?}", refusals.0.borrow());
        let delivery = github_push("http://git.test/shop", "master", &commit, None);
        assert_eq!(
            Receiver::new(client.clone(), env.clone())
                .handle(&delivery)
                .await
                .status(),
            200
        );
        let admin = Kube::new(cluster.client(), "test");
        admin
            .at(
                &Resource::cluster_wide("v1", "Namespace", "namespaces"),
                &Key::global("team"),
            )
            .delete()
            .await
            .unwrap();
        sleep(Duration::from_mins(2)).await;
    };
    tokio::select! {
        () = play => {}
        () = manager::run(client.clone(), env.clone()) => unreachable!(),
        never = images::run(client.clone(), env.clone()) => match never {},
    }
    assert_eq!(*refusals.0.borrow(), [""; 0]);
    assert_eq!(deployments(), [Value::Null; 0]);
    let pods = Kube::new(client, "test").get_path("/api/v1/pods").await;
    assert_eq!(pods.unwrap_err().code(), Some(403));
}

#[tokio::test(start_paused = true)]
async fn an_agents_manifests_carry_its_flags() {
    let cluster = Cluster::new();
    apply(
        &cluster,
        &manifests(
            "agent --image example --register team/join --label env=dev -- --no-leader-election",
        ),
    )
    .await;
    let pod =
        &cluster.list("apps", "Deployment", Some(SYSTEM_NAMESPACE))[0]["spec"]["template"]["spec"];
    let arguments = pod["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|argument| argument.as_str().unwrap());
    let parsed = <fleetlab_controller::process::Cli as clap::Parser>::try_parse_from(
        ["controller"].into_iter().chain(arguments),
    );
    let parsed = format!("{:?}", parsed.unwrap());
    assert!(
        parsed.contains(r#"labels: [("env", "dev")]"#)
            && parsed.contains("no_leader_election: true"),
        "{parsed}"
    );
}

async fn request(address: SocketAddr, path: &str, body: Option<Vec<u8>>) -> (u16, String) {
    let (client, url) = (
        reqwest::Client::builder().no_proxy().build().unwrap(),
        format!("http://{address}{path}"),
    );
    let request = match body {
        Some(body) => client.post(url).header("x-github-event", "ping").body(body),
        None => client.get(url),
    };
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn until_it_shows(address: SocketAddr, path: &str, text: &str) {
    let shown = async {
        while !request(address, path, None).await.1.contains(text) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_mins(1), shown)
        .await
        .unwrap_or_else(|_| panic!("{path} never showed {text:?}"));
}

#[tokio::test]
async fn one_manager_works_while_another_stands_by_and_sigterm_frees_the_lease() {
    let (cluster, folder) = (installed().await, TempDir::new().unwrap());
    let served = cluster.simulation().serve().await.unwrap();
    let kubeconfig = folder.path().join("kubeconfig");
    std::fs::write(&kubeconfig, served.kubeconfig()).unwrap();
    let start = || {
        let (probes, webhooks) = (free_address(), free_address());
        let mut command = controller();
        command
            .env_clear()
            .env("TMPDIR", folder.path())
            .arg("manager")
            .arg("--kubeconfig")
            .arg(&kubeconfig);
        (
            Daemon::start(
                command.args([
                    format!("--listen={probes}"),
                    format!("--webhook-listen={webhooks}"),
                ]),
                probes,
            ),
            probes,
            webhooks,
        )
    };

    let (mut leader, probes, _) = start();
    apply(
        &cluster,
        &yaml::parse(WORKSPACE).unwrap().as_array().unwrap()[..4],
    )
    .await;
    until_it_shows(
        probes,
        "/metrics",
        r#"fleetlab_reconciles_total{kind="Cluster",result="success"}"#,
    )
    .await;
    let (_standby, probes, webhooks) = start();
    until_it_shows(probes, "/readyz", "ok").await;
    assert!(
        request(probes, "/metrics", None)
            .await
            .1
            .contains("fleetlab_leader 0")
    );
    assert_eq!(request(webhooks, "/", Some("{}".into())).await.0, 200);
    assert_eq!(request(webhooks, "/", Some("{".into())).await.0, 400);

    let holder = || {
        cluster.list("coordination.k8s.io", "Lease", Some(SYSTEM_NAMESPACE))[0]["spec"]["holderIdentity"].clone()
    };
    let first = holder();
    assert!(leader.terminate().await.success());
    assert_ne!(holder(), first);
}
