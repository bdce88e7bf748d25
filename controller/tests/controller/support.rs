//! Servers on loopback, and sources to aim at them.

use std::convert::Infallible;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use fleetlab_controller::sources::network::{Mode, Network, Options};
use fleetlab_controller::sources::{Credentials, Login, Sources};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsAcceptor;

/// `Authorization` for [`login`].
pub const BASIC: &str = "Basic YWxpOnNlc2FtZQ==";

pub fn login() -> Credentials {
    Credentials {
        login: Some(Login {
            username: "ali".into(),
            password: "sesame".into(),
        }),
        ..Credentials::default()
    }
}

pub fn network(cache: &Path, mode: Mode) -> Sources {
    Network::new(Options {
        cache: cache.into(),
        mode,
        plain_http_registries: Vec::new(),
    })
    .sources()
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Response<Bytes> {
    let builder = headers
        .iter()
        .fold(Response::builder(), |builder, (name, value)| {
            builder.header(*name, *value)
        });
    builder.status(status).body(body.into()).unwrap()
}

pub fn header<'a>(request: &'a Request<Bytes>, name: &str) -> &'a str {
    request
        .headers()
        .get(name)
        .map_or("", |value| value.to_str().unwrap())
}

/// An HTTP server that lives as long as the test's runtime.
pub struct Server {
    pub address: SocketAddr,
    pub url: String,
    /// The `Authorization` of each request so far.
    authorizations: Arc<Mutex<Vec<String>>>,
}

type Handler = Arc<dyn Fn(&Request<Bytes>) -> Response<Bytes> + Send + Sync>;

impl Server {
    pub async fn http(
        handler: impl Fn(&Request<Bytes>) -> Response<Bytes> + Send + Sync + 'static,
    ) -> Self {
        Self::start(Arc::new(handler), None).await
    }

    /// Also returns the server's certificate, as PEM.
    pub async fn https(
        handler: impl Fn(&Request<Bytes>) -> Response<Bytes> + Send + Sync + 'static,
    ) -> (Self, Vec<u8>) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "it picks the provider that the sources use")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key);
        (
            Self::start(Arc::new(handler), Some(Arc::new(config.unwrap()).into())).await,
            made.cert.pem().into(),
        )
    }

    pub fn authorizations(&self) -> Vec<String> {
        self.authorizations.lock().unwrap().clone()
    }

    async fn start(handler: Handler, tls: Option<TlsAcceptor>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!(
            "{}://{address}",
            if tls.is_some() { "https" } else { "http" }
        );
        let authorizations = Arc::<Mutex<Vec<String>>>::default();
        let seen = authorizations.clone();
        let service = service_fn(move |request: Request<hyper::body::Incoming>| {
            let (handler, seen) = (handler.clone(), seen.clone());
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, body.collect().await.unwrap().to_bytes());
                seen.lock()
                    .unwrap()
                    .push(header(&request, "authorization").to_owned());
                Ok::<_, Infallible>(handler(&request).map(Full::new))
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (service, tls) = (service.clone(), tls.clone());
                tokio::spawn(async move {
                    let server = http1::Builder::new();
                    match tls {
                        Some(tls) => server
                            .serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service)
                            .await
                            .ok(),
                        None => server
                            .serve_connection(TokioIo::new(stream), service)
                            .await
                            .ok(),
                    }
                });
            }
        });
        Self {
            address,
            url,
            authorizations,
        }
    }
}

/// Serves the repositories in a folder with `git http-backend`, in protocol version 2 or 0.
pub fn http_backend(
    root: PathBuf,
    version_2: bool,
) -> impl Fn(&Request<Bytes>) -> Response<Bytes> + Send + Sync {
    move |request| {
        let mut backend = git(&root)
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &root)
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env(
                "GIT_PROTOCOL",
                if version_2 {
                    header(request, "git-protocol")
                } else {
                    ""
                },
            )
            .env("REQUEST_METHOD", request.method().as_str())
            .env("PATH_INFO", request.uri().path())
            .env("QUERY_STRING", request.uri().query().unwrap_or_default())
            .env("CONTENT_TYPE", header(request, "content-type"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        backend
            .stdin
            .take()
            .unwrap()
            .write_all(request.body())
            .unwrap();
        let output = backend.wait_with_output().unwrap().stdout;
        let end = output
            .windows(4)
            .position(|window| window == b"\r\n\r\n")
            .unwrap();
        let headers: Vec<_> = str::from_utf8(&output[..end])
            .unwrap()
            .lines()
            .filter_map(|line| line.split_once(": "))
            .collect();
        let status = headers
            .iter()
            .find(|(name, _)| *name == "Status")
            .map_or(200, |(_, status)| status[..3].parse().unwrap());
        reply(status, &headers, output[end + 4..].to_vec())
    }
}

/// `git` in a folder, without the user's configuration.
pub fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    git
}

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

/// A server process, killed when this is dropped.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command, address: SocketAddr) -> Self {
        let mut daemon = Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        while TcpStream::connect(address).is_err() {
            assert_eq!(daemon.0.try_wait().unwrap(), None, "{command:?} ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        daemon
    }

    /// Sends SIGTERM, and waits for the exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        output(
            Command::new("/bin/sh")
                .arg("-c")
                .arg(format!("kill {}", self.0.id())),
        );
        loop {
            match self.0.try_wait().unwrap() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
