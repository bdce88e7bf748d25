//! `git.test`, `charts.test` and `registry.test`, as an HTTP proxy that refuses every other host.

use std::cell::Cell;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use bytes::Bytes;
use fleetlab_controller::sources::hosted::{GitHost, Hosts, RegistryHost};
use http::{Method, Request, Response, StatusCode};
use tokio::net::TcpListener;
use tokio::task::spawn_local;

use super::GitBackend;
use super::web::{self, refusal};

/// What answers for `git.test`.
pub enum GitServer {
    /// A program of this machine.
    Program(GitBackend),
    /// A server that runs one.
    At(SocketAddr),
}

/// Whether a host or a repository is reachable is decided here, whatever serves it.
pub struct Proxy {
    /// The sources, as steps write them.
    pub hosts: Hosts,
    /// What serves the repositories.
    pub git: GitServer,
    /// A real registry, if one has been started. Otherwise the hosts answer for it.
    pub registry: Rc<Cell<Option<SocketAddr>>>,
}

impl Proxy {
    /// Serves on this address of the machine until the scenario ends, and returns the proxy's URL.
    pub async fn serve(self, address: IpAddr) -> std::io::Result<String> {
        let listener = TcpListener::bind((address, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        spawn_local(web::serve(listener, async move |request| {
            self.answer(request).await
        }));
        Ok(url)
    }

    async fn answer(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let uri = request.uri();
        match (uri.host().unwrap_or_default(), self.registry.get()) {
            (host, _) if request.method() == Method::CONNECT => Ok(refusal(
                StatusCode::FORBIDDEN,
                format!("no tunnel leads to {host}"),
            )),
            (GitHost::NAME, _) => self.git(request).await,
            (host @ RegistryHost::NAME, Some(registry))
                if self.hosts.respond(host, "/v2/").status().is_success() =>
            {
                let path = uri.path().to_owned();
                web::send(registry, with_path(request, &path)?).await
            }
            (host, _) => Ok(self.hosts.respond(host, uri.path())),
        }
    }

    async fn git(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let path = request.uri().path();
        let endpoint = ["/info/refs", "/git-upload-pack", "/git-receive-pack"]
            .into_iter()
            .find(|end| path.ends_with(end));
        let name = endpoint.and_then(|end| {
            self.hosts.git.name_in(&format!(
                "http://{}{}",
                GitHost::NAME,
                path.strip_suffix(end)?
            ))
        });
        let Some((name, endpoint)) = name
            .filter(|name| self.hosts.git.exists(name))
            .zip(endpoint)
        else {
            return Ok(refusal(
                StatusCode::NOT_FOUND,
                "repository not found".into(),
            ));
        };
        if !self.hosts.git.is_reachable(&name) {
            return Ok(refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{name} is unreachable"),
            ));
        }
        let request = with_path(request, &format!("/{name}{endpoint}"))?;
        match &self.git {
            GitServer::Program(backend) => backend.answer(request).await,
            GitServer::At(server) => web::send(*server, request).await,
        }
    }
}

/// The request as its server expects it: with no host in its target.
fn with_path(mut request: Request<Bytes>, path: &str) -> anyhow::Result<Request<Bytes>> {
    let query = request
        .uri()
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    *request.uri_mut() = format!("{path}{query}").parse()?;
    Ok(request)
}
