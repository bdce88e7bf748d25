//! Plain HTTP, with whole bodies, between the parts of a lab.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;

/// Answers requests until the listener fails. It must run inside a `LocalSet`.
pub async fn serve(
    listener: TcpListener,
    answer: impl AsyncFn(Request<Bytes>) -> anyhow::Result<Response<Bytes>> + 'static,
) {
    let answer = Rc::new(answer);
    while let Ok((stream, _)) = listener.accept().await {
        let answer = answer.clone();
        spawn_local(async move {
            let service = hyper::service::service_fn(async |request: Request<Incoming>| {
                let (head, body) = request.into_parts();
                let response = async {
                    answer(Request::from_parts(head, body.collect().await?.to_bytes())).await
                }
                .await;
                let response = response
                    .unwrap_or_else(|error| refusal(StatusCode::BAD_GATEWAY, format!("{error:#}")));
                Ok::<_, Infallible>(response.map(Full::new))
            });
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await
        });
    }
}

/// Sends one request to a server, over a connection of its own.
pub async fn send(server: SocketAddr, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(TcpStream::connect(server).await?))
            .await?;
    spawn_local(connection);
    let (head, body) = sender
        .send_request(request.map(Full::new))
        .await?
        .into_parts();
    Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
}

/// An error, in plain text.
pub fn refusal(status: StatusCode, message: String) -> Response<Bytes> {
    let mut response = Response::new(message.into());
    *response.status_mut() = status;
    response
}
