//! The two HTTP servers: probes and metrics, and webhooks.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};

use super::metrics::Metrics;
use crate::webhook::Receiver;

const MAX_CONNECTIONS: usize = 64;
/// Git hosts give up on a delivery after about as long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DELIVERY_BYTES: usize = 8 << 20;
/// Each delivery lists the GitRepos before it can be authenticated.
const MAX_DELIVERIES_A_SECOND: u32 = 20;

pub(super) async fn bind(address: Option<SocketAddr>) -> anyhow::Result<Option<TcpListener>> {
    let Some(address) = address else {
        return Ok(None);
    };
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("could not listen on {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    Ok(Some(listener))
}

/// They share the reconcilers' thread, so `/healthz` fails if that hangs.
pub(super) async fn probes(
    listener: Option<TcpListener>,
    metrics: &Metrics,
    ready: &Cell<bool>,
) -> Infallible {
    let answer = async |request: Request<Incoming>| match request.uri().path() {
        "/readyz" if !ready.get() => plain(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        "/healthz" | "/readyz" => plain(StatusCode::OK, "ok\n"),
        "/metrics" => plain(StatusCode::OK, metrics.to_string()),
        _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"),
    };
    serve(listener, answer).await
}

pub(super) async fn webhooks(listener: Option<TcpListener>, receiver: Receiver) -> Infallible {
    let (second, deliveries) = (Cell::new(Instant::now()), Cell::new(0));
    let answer = async |request: Request<Incoming>| {
        if second.get().elapsed() >= Duration::from_secs(1) {
            second.set(Instant::now());
            deliveries.set(0);
        }
        if deliveries.replace(deliveries.get() + 1) >= MAX_DELIVERIES_A_SECOND {
            return plain(
                StatusCode::TOO_MANY_REQUESTS,
                format!("over {MAX_DELIVERIES_A_SECOND} deliveries a second\n"),
            );
        }
        let (head, body) = request.into_parts();
        match Limited::new(body, MAX_DELIVERY_BYTES).collect().await {
            Ok(body) => {
                receiver
                    .handle(&Request::from_parts(head, body.to_bytes()))
                    .await
            }
            Err(_) => plain(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("over {} MiB, or cut short\n", MAX_DELIVERY_BYTES >> 20),
            ),
        }
    };
    serve(listener, answer).await
}

async fn serve(
    listener: Option<TcpListener>,
    answer: impl AsyncFn(Request<Incoming>) -> Response<Bytes>,
) -> Infallible {
    let Some(listener) = listener else {
        return std::future::pending().await;
    };
    let answer = &answer;
    let converse = async |stream: TcpStream| {
        let service = service_fn(|request| async move {
            Ok::<_, Infallible>(answer(request).await.map(Full::new))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        // A client that leaves or dawdles is its own problem.
        let _ = timeout(CONNECTION_TIMEOUT, connection).await;
    };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = connections.next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => connections.push(converse(stream)),
                Err(error) => {
                    tracing::warn!(%error, "could not accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

fn plain(status: StatusCode, text: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; version=0.0.4"),
    );
    response
}
