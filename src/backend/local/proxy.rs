//! `git.test`, `charts.test` and `registry.test`, as an HTTP proxy that refuses every other host.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::Context;
use bytes::Bytes;
use fleetlab_controller::sources::hosted::{GitHost, Hosts};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::spawn_local;

use super::processes::isolated;

/// The request headers that `git http-backend` reads, and their variables.
const CGI_HEADERS: [(&str, &str); 3] = [
    ("content-type", "CONTENT_TYPE"),
    ("content-encoding", "HTTP_CONTENT_ENCODING"),
    ("git-protocol", "GIT_PROTOCOL"),
];

pub(super) struct Proxy {
    pub hosts: Hosts,
    /// The folder of the bare repositories.
    pub repositories: PathBuf,
    pub git: PathBuf,
}

impl Proxy {
    /// Serves on loopback until the scenario ends, and returns the proxy's URL.
    pub async fn serve(self) -> std::io::Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (url, proxy) = (format!("http://{}", listener.local_addr()?), Rc::new(self));
        spawn_local(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let proxy = proxy.clone();
                spawn_local(async move {
                    let service = hyper::service::service_fn(async |request| {
                        let answer = proxy.answer(request).await;
                        let answer = answer.unwrap_or_else(|error| {
                            refusal(StatusCode::BAD_GATEWAY, format!("{error:#}"))
                        });
                        Ok::<_, Infallible>(answer.map(Full::new))
                    });
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service)
                        .await
                });
            }
        });
        Ok(url)
    }

    async fn answer(&self, request: Request<Incoming>) -> anyhow::Result<Response<Bytes>> {
        let uri = request.uri();
        match uri.host().unwrap_or_default() {
            host if request.method() == Method::CONNECT => Ok(refusal(
                StatusCode::FORBIDDEN,
                format!("no tunnel leads to {host}"),
            )),
            GitHost::NAME => self.git(request).await,
            host => Ok(self.hosts.respond(host, uri.path())),
        }
    }

    async fn git(&self, request: Request<Incoming>) -> anyhow::Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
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

        let mut command = tokio::process::Command::from(isolated(&self.git, &self.repositories));
        command
            .arg("http-backend")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", head.method.as_str()),
            ("PATH_INFO", &format!("/{name}{endpoint}")),
            ("QUERY_STRING", head.uri.query().unwrap_or_default()),
        ]);
        command.env("GIT_PROJECT_ROOT", &self.repositories);
        command.envs(CGI_HEADERS.iter().filter_map(|(header, variable)| {
            Some((variable, head.headers.get(*header)?.to_str().ok()?))
        }));
        let body = body.collect().await?.to_bytes();
        let mut child = command.spawn()?;
        let mut input = child.stdin.take().context("git has no input")?;
        // Git may answer before it has read everything, so an unfinished write is no error.
        let (_, output) = tokio::join!(
            async move { input.write_all(&body).await },
            child.wait_with_output()
        );
        from_cgi(output?.stdout.into())
    }
}

fn from_cgi(mut output: Bytes) -> anyhow::Result<Response<Bytes>> {
    let end = output
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .context("git gave no answer")?;
    let head = output.split_to(end + 4);
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&head)?
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(output)?)
}

fn refusal(status: StatusCode, message: String) -> Response<Bytes> {
    let mut response = Response::new(message.into());
    *response.status_mut() = status;
    response
}
