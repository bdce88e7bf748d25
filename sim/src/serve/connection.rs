//! From a socket to a cluster's link.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, header, request::Parts};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256, digest::Output};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tower::BoxError;

use super::CLUSTERS_PATH;
use crate::{
    Cluster, Simulation,
    auth::User,
    server::{Body, MAX_BODY_BYTES},
    status::Status,
};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A body that is too large is read this far and dropped, so that its sender gets to see the 413.
const MAX_DISCARDED_BYTES: usize = 16 * MAX_BODY_BYTES;

pub(super) struct Endpoint {
    simulation: Simulation,
    acceptor: TlsAcceptor,
    /// Of the administrator's `Authorization` header. Comparing digests leaks nothing through timing.
    authorization_digest: Output<Sha256>,
    admin: User,
}

impl Endpoint {
    pub fn new(simulation: Simulation, acceptor: TlsAcceptor, token: &str) -> Self {
        let authorization_digest = Sha256::digest(format!("Bearer {token}"));
        Self {
            simulation,
            acceptor,
            authorization_digest,
            admin: User::admin(),
        }
    }

    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(connections.spawn(self.clone().converse(socket))),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
            while let Some(ended) = connections.try_join_next() {
                if let Ok(Err(error)) = ended {
                    tracing::trace!("a connection ended: {error}");
                }
            }
        }
    }

    async fn converse(self: Arc<Self>, socket: TcpStream) -> Result<(), BoxError> {
        socket.set_nodelay(true)?;
        let stream = tokio::time::timeout(HANDSHAKE_TIME, self.acceptor.accept(socket)).await??;
        let service = service_fn(|request| self.answer(request));
        Ok(http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service)
            .await?)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, BoxError> {
        let (mut parts, body) = request.into_parts();
        let body = read(body).await?;
        let Some(cluster) = self.cluster(&mut parts)? else {
            return Ok(Status::new(401, "Unauthorized").into());
        };
        let is_admin = parts
            .headers
            .get(header::AUTHORIZATION)
            .is_some_and(|value| Sha256::digest(value) == self.authorization_digest);
        if is_admin {
            parts.headers.remove(header::AUTHORIZATION);
        }
        // Go's clients put their platform in parentheses, which the journal would take for a cause.
        let agent = parts
            .headers
            .get(header::USER_AGENT)
            .and_then(|agent| agent.to_str().ok());
        let program = agent
            .and_then(|agent| agent.split('/').next())
            .unwrap_or("unknown")
            .to_owned();
        parts
            .headers
            .insert(header::USER_AGENT, HeaderValue::try_from(&program)?);
        let response = cluster
            .link(&program)
            .exchange(is_admin.then_some(&self.admin), &parts, &body)
            .await?;
        tracing::debug!(
            cluster = cluster.name(),
            program,
            "{} {} {}",
            response.status().as_u16(),
            parts.method,
            parts.uri
        );
        Ok(response)
    }

    /// The cluster that a request is for, whose name this takes out of the path.
    fn cluster(&self, parts: &mut Parts) -> Result<Option<Cluster>, BoxError> {
        let path = parts.uri.path_and_query().map_or("", |path| path.as_str());
        let Some(rest) = path.strip_prefix(CLUSTERS_PATH) else {
            return Ok(self.simulation.find(|_| Some(0)));
        };
        let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let name = percent_decode_str(name).decode_utf8_lossy();
        let cluster = self
            .simulation
            .find(|state| state.by_name.get(&*name).copied());
        parts.uri = format!("/{rest}").parse()?;
        Ok(cluster)
    }
}

/// The body, or enough of it to show that it is too large.
async fn read(mut body: Incoming) -> Result<Vec<u8>, BoxError> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length < MAX_DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let data = frame?.into_data().unwrap_or_default();
        if length <= MAX_BODY_BYTES {
            bytes.extend(&data);
        }
        length += data.len();
    }
    Ok(bytes)
}
