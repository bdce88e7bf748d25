//! Follows the objects of one kind through broken connections and expired versions.
//!
//! kube's own watcher reconnects every five minutes and backs off by a random amount. This one
//! stays connected for as long as the server allows, and waits the same in every run.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout_at};

use super::{ApiError, Backoff, Kube, MetadataOnly, Reply, Resource, Scope};

/// How long the server is asked to keep a watch open: the longest that it would of its own accord.
const LIFETIME: Duration = Duration::from_hours(1);
/// A connection that outlives its watch by this much has died without a word.
const GRACE: Duration = Duration::from_secs(30);
/// A watch that ends sooner, having delivered nothing, is not opened again at once.
const SHORTEST_HEALTHY: Duration = Duration::from_secs(1);

/// News about the watched objects.
#[derive(Debug)]
pub enum WatchEvent {
    /// All the objects there are. It comes first, and again whenever events were missed.
    Listed(Vec<Reply>),
    /// An object was created or changed.
    Applied(Reply),
    /// An object is gone, or has left the scope.
    Deleted(Reply),
}

/// A list followed by a watch, for ever.
pub struct Watch {
    kube: Kube,
    resource: Resource,
    scope: Scope,
    version: Option<String>,
    /// The last object delivered, whose version is only read if the watch must be reopened.
    last: Option<Reply>,
    stream: Option<Stream>,
    backoff: Backoff,
}

impl Watch {
    /// Nothing is sent until the first call of [`Watch::next`].
    pub fn new(kube: &Kube, resource: &Resource, scope: Scope) -> Self {
        Self {
            kube: kube.clone(),
            resource: resource.clone(),
            scope,
            version: None,
            last: None,
            stream: None,
            backoff: Backoff::default(),
        }
    }

    /// The next event. Failures are logged and retried.
    pub async fn next(&mut self) -> WatchEvent {
        loop {
            match self.try_next().await {
                Ok(event) => return event,
                Err(error) => {
                    tracing::warn!(kind = %self.resource.kind, %error, "watch failed");
                    self.pause().await;
                }
            }
        }
    }

    /// The next event, or the failure that came instead. [`Watch::pause`] before calling it again.
    pub async fn try_next(&mut self) -> Result<WatchEvent, ApiError> {
        loop {
            match self.advance().await {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {}
                Err(error) => {
                    self.stream = None;
                    if error.code() != Some(410) {
                        return Err(error);
                    }
                    self.list_again();
                }
            }
        }
    }

    /// After a failure, makes the next event a list of all the objects.
    pub fn list_again(&mut self) {
        (self.version, self.last) = (None, None);
    }

    /// Waits out the back-off after a failure.
    pub async fn pause(&mut self) {
        sleep(self.backoff.next_delay()).await;
    }

    /// The resource version of the last list.
    pub fn listed_version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    async fn advance(&mut self) -> Result<Option<WatchEvent>, ApiError> {
        let Some(stream) = &mut self.stream else {
            return self.connect().await;
        };
        let Some(line) = stream.next_line().await? else {
            let healthy = self.last.is_some() || stream.opened.elapsed() >= SHORTEST_HEALTHY;
            self.stream = None;
            return if healthy {
                Ok(None)
            } else {
                Err(ApiError::Unreachable("the watch ended at once".into()))
            };
        };

        let (r#type, object) = split(&line)?;
        if r#type == "ERROR" {
            return Err(ApiError::Refused(object.parse()?));
        }
        self.backoff = Backoff::default();
        self.last = Some(object.clone());
        Ok(match r#type {
            "BOOKMARK" => None,
            "DELETED" => Some(WatchEvent::Deleted(object)),
            _ => Some(WatchEvent::Applied(object)),
        })
    }

    async fn connect(&mut self) -> Result<Option<WatchEvent>, ApiError> {
        if let Some(last) = self.last.take() {
            self.version = Some(last.parse::<MetadataOnly>()?.metadata.resource_version);
        }
        let Some(version) = &self.version else {
            let (items, version) = self.kube.list_raw(&self.resource, &self.scope).await?;
            self.version = Some(version);
            return Ok(Some(WatchEvent::Listed(items)));
        };
        let seconds = LIFETIME.as_secs().to_string();
        let query = [
            ("watch", "true"),
            ("resourceVersion", version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
        ];
        let uri = self.scope.uri(&self.resource, &query);
        let body = self
            .kube
            .open(Method::GET, uri, "application/json", Bytes::new())
            .await?;
        self.stream = Some(Stream {
            body,
            unread: Bytes::new(),
            begun: Vec::new(),
            opened: Instant::now(),
        });
        Ok(None)
    }
}

/// An event's type and object.
fn split(line: &Reply) -> serde_json::Result<(&str, Reply)> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    // As API servers write it, an object can be cut out without being read.
    const STARTS: [(&str, &str); 2] = [
        ("ADDED", r#"{"type":"ADDED","object":"#),
        ("MODIFIED", r#"{"type":"MODIFIED","object":"#),
    ];
    for (r#type, start) in STARTS {
        let rest = line.0.strip_prefix(start.as_bytes());
        if let Some(object) = rest.and_then(|rest| rest.strip_suffix(b"}\n")) {
            return Ok((r#type, Reply(line.0.slice_ref(object))));
        }
    }
    let Line { r#type, object } = serde_json::from_slice(&line.0)?;
    Ok((r#type, line.part(object)))
}

/// An open watch, cut into lines.
struct Stream {
    body: Body,
    unread: Bytes,
    /// The start of a line whose end is in a later frame.
    begun: Vec<u8>,
    opened: Instant,
}

impl Stream {
    async fn next_line(&mut self) -> Result<Option<Reply>, ApiError> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                let line = self.unread.split_to(end + 1);
                if self.begun.is_empty() {
                    return Ok(Some(Reply(line)));
                }
                self.begun.extend_from_slice(&line);
                return Ok(Some(Reply(std::mem::take(&mut self.begun).into())));
            }
            self.begun
                .extend_from_slice(&std::mem::take(&mut self.unread));
            let Ok(Some(frame)) =
                timeout_at(self.opened + LIFETIME + GRACE, self.body.frame()).await
            else {
                return Ok(None);
            };
            self.unread = frame
                .map_err(ApiError::unreachable)?
                .into_data()
                .unwrap_or_default();
        }
    }
}
