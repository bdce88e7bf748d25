//! One cluster: etcd, an API server and a controller manager, on loopback.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use base64::prelude::*;
use fleetlab_controller::runtime::Kube;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::processes::Processes;
use super::programs::Programs;
use crate::backend::real::{eventually, kubeconfig};

/// Those that a GitOps controller leans on. The others need nodes or a cloud.
const CONTROLLERS: [&str; 11] = [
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
];

pub(super) struct ControlPlane {
    /// An administrator's client.
    pub client: kube::Client,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    pub port: u16,
    pub admin_token: String,
    pub folder: PathBuf,
    pub processes: Processes,
    certificate: String,
}

impl ControlPlane {
    /// Starts the processes in a new folder, and waits until the cluster can be used.
    pub async fn start(programs: &Programs, folder: &Path) -> anyhow::Result<Self> {
        fs::create_dir_all(folder)?;
        let [port, etcd_port, peer_port] = free_ports()?;
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        // As unpredictable as the key, and no key can be found from it.
        let admin_token = hex::encode(Sha256::digest(identity.signing_key.serialize_der()));
        fs::write(folder.join("tls.crt"), identity.cert.pem())?;
        fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem())?;
        fs::write(
            folder.join("tokens.csv"),
            format!("{admin_token},admin,admin,system:masters\n"),
        )?;

        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        config.root_cert = Some(vec![identity.cert.der().to_vec()]);
        config.auth_info.token = Some(admin_token.clone().into());
        let mut plane = Self {
            client: config.try_into()?,
            kubeconfig: folder.join("kubeconfig"),
            port,
            admin_token,
            folder: folder.to_owned(),
            processes: Processes::new(folder),
            certificate: identity.cert.pem(),
        };
        fs::write(
            &plane.kubeconfig,
            plane.kubeconfig_for(port, &plane.admin_token, "default"),
        )?;

        let (etcd, peer) = (
            format!("http://127.0.0.1:{etcd_port}"),
            format!("http://127.0.0.1:{peer_port}"),
        );
        plane.run("etcd", &programs.etcd, &etcd_flags(&etcd, &peer))?;
        plane.run(
            "kube-apiserver",
            &programs.api_server,
            &api_server_flags(&etcd, port),
        )?;
        plane.await_path("/readyz").await?;
        plane.run(
            "kube-controller-manager",
            &programs.controller_manager,
            &controller_manager_flags(),
        )?;
        plane
            .await_path("/api/v1/namespaces/default/serviceaccounts/default")
            .await?;
        Ok(plane)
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

fn etcd_flags(url: &str, peer: &str) -> String {
    format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={url} --advertise-client-urls={url}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
}

fn api_server_flags(etcd: &str, port: u16) -> String {
    format!(
        "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
         --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 --allow-privileged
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
