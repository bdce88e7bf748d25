//! Replies.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use hyper::body::{Frame, SizeHint};
use serde_json::Value;

use super::watch::Watch;
use crate::{status::Status, storage::Subscription};

pub(crate) const JSON: &str = "application/json";

pub(crate) enum Body {
    Whole(Bytes),
    Watch(Box<Watch>),
}

impl Body {
    pub fn subscription(&self) -> Option<&Arc<Subscription>> {
        match self {
            Self::Whole(_) => None,
            Self::Watch(watch) => Some(&watch.subscription),
        }
    }

    pub fn reply(self, code: u16, content_type: &'static str) -> Response<Self> {
        let mut response = Response::new(self);
        *response.status_mut() =
            StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        response
    }
}

pub(super) fn json(code: u16, json: impl Into<Bytes>) -> Response<Body> {
    Body::Whole(json.into()).reply(code, JSON)
}

pub(super) fn value(code: u16, value: &Value) -> Response<Body> {
    json(code, value.to_string())
}

impl From<Status> for Response<Body> {
    fn from(status: Status) -> Self {
        value(status.code, &status.to_value())
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))))
            }
            Self::Watch(watch) => watch.poll(context).map_ok(Frame::data),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Watch(_) => SizeHint::default(),
        }
    }
}
