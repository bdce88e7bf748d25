//! One cluster: etcd, an API server and a controller manager, on loopback.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use base64::prelude::*;
use fleetlab_controller::runtime::Kube;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::processes::Processes;
use super::programs::Programs;
use super::snapshot::{Etcd, Snapshot};
use crate::backend::private_folder;
use crate::backend::real::{eventually, install, kubeconfig};

/// Those that a GitOps controller leans on. The others need nodes or a cloud.
const CONTROLLERS: [&str; 12] = [
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "serviceaccount-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
];

/// The fields are dropped in order, so the processes have ended before their folder goes.
pub(super) struct ControlPlane {
    /// An administrator's client, for the scenario that has the cluster.
    pub client: kube::Client,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    pub port: u16,
    pub admin_token: String,
    config: kube::Config,
    certificate: String,
    etcd: String,
    clean: Snapshot,
    pub processes: Processes,
    pub folder: TempDir,
}

impl ControlPlane {
    /// Starts the processes in a new folder, and installs what each of its scenarios starts with.
    pub async fn start(programs: &Programs, manifests: &[Value]) -> anyhow::Result<Self> {
        let folder = private_folder("fleetlab-cluster-")?;
        let [port, etcd_port, peer_port] = free_ports()?;
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        // As unpredictable as the key, and no key can be found from it.
        let admin_token = hex::encode(Sha256::digest(identity.signing_key.serialize_der()));
        let write = |name, content| fs::write(folder.path().join(name), content);
        write("tls.crt", identity.cert.pem())?;
        write("tls.key", identity.signing_key.serialize_pem())?;
        write(
            "tokens.csv",
            format!("{admin_token},admin,admin,system:masters\n"),
        )?;

        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        config.root_cert = Some(vec![identity.cert.der().to_vec()]);
        config.auth_info.token = Some(admin_token.clone().into());
        let mut plane = Self {
            client: config.clone().try_into()?,
            kubeconfig: folder.path().join("kubeconfig"),
            port,
            admin_token,
            config,
            certificate: identity.cert.pem(),
            etcd: format!("http://127.0.0.1:{etcd_port}"),
            clean: Snapshot::default(),
            processes: Processes::new(folder.path()),
            folder,
        };
        fs::write(
            &plane.kubeconfig,
            plane.kubeconfig_for(port, &plane.admin_token, "default"),
        )?;

        plane.run("etcd", &programs.etcd, &etcd_flags(&plane.etcd, peer_port))?;
        plane.run(
            "kube-apiserver",
            &programs.api_server,
            &api_server_flags(&plane.etcd, port),
        )?;
        plane.await_path("/readyz").await?;
        // The garbage collector would take half a minute to notice CRDs that come after it.
        install(&plane.kube(), manifests).await?;
        plane.run(
            "kube-controller-manager",
            &programs.controller_manager,
            &controller_manager_flags(),
        )?;
        plane
            .await_path("/api/v1/namespaces/default/serviceaccounts/default")
            .await?;
        plane.clean = Etcd::at(&plane.etcd)?.snapshot().await?;
        Ok(plane)
    }

    /// Makes the cluster as it was when it had started, for the scenario of this thread.
    pub async fn wipe(&mut self) -> anyhow::Result<()> {
        self.processes.check()?;
        // A client works only as long as the runtime that it was made in.
        self.client = self.config.clone().try_into()?;
        Etcd::at(&self.etcd)?.restore(&mut self.clean).await
    }

    /// A kubeconfig that reaches this cluster through a port of loopback.
    pub fn kubeconfig_for(&self, port: u16, token: &str, namespace: &str) -> String {
        let authority = BASE64_STANDARD.encode(&self.certificate);
        let server = format!("https://127.0.0.1:{port}");
        let cluster = json!({"server": server, "certificate-authority-data": authority});
        kubeconfig(cluster, token, namespace)
    }

    /// An administrator's connection, for setting the scene.
    pub fn kube(&self) -> Kube {
        Kube::new(self.client.clone(), "fleetlab")
    }

    fn run(&mut self, name: &str, program: &Path, flags: &str) -> anyhow::Result<()> {
        let mut command = self.processes.command(program);
        self.processes
            .start(name, command.args(flags.split_whitespace()))
    }

    async fn await_path(&mut self, path: &str) -> anyhow::Result<()> {
        let kube = self.kube();
        eventually(path, async || {
            self.processes.check()?;
            Ok(kube.get_path(path).await.ok().map(drop))
        })
        .await
    }
}

fn free_ports() -> std::io::Result<[u16; 3]> {
    let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (a, b, c) = (listen()?, listen()?, listen()?);
    Ok([
        a.local_addr()?.port(),
        b.local_addr()?.port(),
        c.local_addr()?.port(),
    ])
}

fn etcd_flags(url: &str, peer_port: u16) -> String {
    let peer = format!("http://127.0.0.1:{peer_port}");
    format!(
        "--data-dir=etcd --unsafe-no-fsync --max-txn-ops=100000 --heartbeat-interval=500 --election-timeout=2500
         --listen-client-urls={url} --advertise-client-urls={url}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
}

/// Without its caches and queues, an idle API server costs a third as much.
fn api_server_flags(etcd: &str, port: u16) -> String {
    format!(
        "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
         --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 --allow-privileged
         --watch-cache=false --enable-priority-and-fairness=false --profiling=false
         --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
         --authorization-mode=RBAC --disable-admission-plugins=TaintNodesByCondition
         --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=tls.crt
         --service-account-signing-key-file=tls.key"
    )
}

fn controller_manager_flags() -> String {
    format!(
        "--kubeconfig=kubeconfig --controllers={} --leader-elect=false --bind-address=127.0.0.1 --secure-port=0
         --kube-api-qps=200 --kube-api-burst=400",
        CONTROLLERS.join(",")
    )
}
