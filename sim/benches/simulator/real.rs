//! The least that a real cluster can be, as envtest runs it: etcd and kube-apiserver, on loopback.

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Namespace;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct ControlPlane {
    pub client: kube::Client,
    /// From starting the processes until the namespace `default` can be read.
    pub ready: Duration,
    processes: [Process; 2],
    _folder: TempDir,
}

struct Process(Child);

impl ControlPlane {
    /// `None` if the programs are not on PATH.
    pub async fn start() -> Result<Option<Self>> {
        let folder = TempDir::new()?;
        let listeners = [(); 3].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let ports: Vec<_> = listeners
            .into_iter()
            .map(|listener| Ok(listener?.local_addr()?.port()))
            .collect::<io::Result<_>>()?;
        let (port, etcd, peer) = (
            ports[0],
            format!("http://127.0.0.1:{}", ports[1]),
            format!("http://127.0.0.1:{}", ports[2]),
        );
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let token: String = Sha256::digest(identity.signing_key.serialize_der())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        fs::write(folder.path().join("tls.crt"), identity.cert.pem())?;
        fs::write(
            folder.path().join("tls.key"),
            identity.signing_key.serialize_pem(),
        )?;
        fs::write(
            folder.path().join("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        )?;

        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        config.root_cert = Some(vec![identity.cert.der().to_vec()]);
        config.auth_info.token = Some(token.into());
        let client = kube::Client::try_from(config)?;

        let start = Instant::now();
        let commands = [
            format!(
                "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd}
                 --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
            ),
            format!(
                "kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                 --secure-port={port} --endpoint-reconciler-type=none --tls-cert-file=tls.crt
                 --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC
                 --service-account-issuer=bench --service-account-key-file=tls.crt
                 --service-account-signing-key-file=tls.key --service-cluster-ip-range=10.96.0.0/16"
            ),
        ];
        let processes = match commands.map(|command| Process::spawn(&command, folder.path())) {
            [Ok(etcd), Ok(server)] => [etcd, server],
            [Err(error), _] | [_, Err(error)] if error.kind() == io::ErrorKind::NotFound => {
                return Ok(None);
            }
            [Err(error), _] | [_, Err(error)] => return Err(error.into()),
        };
        while let Err(error) = kube::Api::<Namespace>::all(client.clone())
            .get("default")
            .await
        {
            if start.elapsed() > PATIENCE {
                return Err(format!("the real control plane did not start: {error}").into());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Some(Self {
            client,
            ready: start.elapsed(),
            processes,
            _folder: folder,
        }))
    }

    pub fn process_ids(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().map(|process| process.0.id())
    }
}

impl Process {
    fn spawn(command: &str, folder: &Path) -> io::Result<Self> {
        let mut words = command.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .current_dir(folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
