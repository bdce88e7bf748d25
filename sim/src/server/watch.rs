//! Watches: starting one, and turning its events into bytes.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::Response;
use serde_json::json;
use tokio::time::Sleep;

use super::{Body, Server, body::JSON, list::ListOptions, media::Shape};
use crate::{
    Cluster,
    status::Status,
    storage::{Event, Filter, Next, Subscription},
};

/// While a watch lags, events that wait together go out in one frame, up to about this size.
/// Otherwise each has its own, since a client that keeps one event keeps its whole frame.
const FRAME_BYTES: usize = 64 << 10;

pub(crate) struct Watch {
    pub subscription: Arc<Subscription>,
    cluster: Cluster,
    shape: Shape,
    timeout: Option<Pin<Box<Sleep>>>,
    allows_bookmarks: bool,
    /// A frame that is on its way, while the watch lags.
    late: Option<(Pin<Box<Sleep>>, Bytes)>,
}

impl Server<'_> {
    pub(super) fn watch(
        &mut self,
        cluster: &Cluster,
        filter: Filter,
        options: &ListOptions,
        shape: Shape,
    ) -> Result<Response<Body>, Status> {
        let version = self.cluster.version;
        let subscription = Subscription::new(filter);
        let filter = &subscription.filter;
        let store = self.cluster.store_mut(&filter.kind);
        if options.send_initial_events.unwrap_or(options.version == 0) {
            options.check_not_ahead_of(version)?;
            for object in store
                .list_at(version, filter, "")?
                .filter(|object| filter.matches(object))
            {
                subscription.push(Event::Initial(object.clone()));
            }
            if options.send_initial_events.is_some() && options.allows_bookmarks {
                subscription.push(Event::Bookmark {
                    version,
                    ends_initial_events: true,
                });
            }
        } else if options.version != 0 {
            match options
                .check_not_ahead_of(version)
                .and_then(|()| store.since(options.version))
            {
                Ok(revisions) => revisions.for_each(|revision| {
                    subscription.offer(revision);
                }),
                Err(status) => subscription.fail(status),
            }
        }
        store.subscribe(&subscription);
        let timeout =
            (options.timeout_seconds > 0).then(|| Duration::from_secs(options.timeout_seconds));
        let watch = Watch {
            subscription,
            cluster: cluster.clone(),
            shape,
            timeout: timeout.map(|timeout| Box::pin(tokio::time::sleep(timeout))),
            allows_bookmarks: options.allows_bookmarks,
            late: None,
        };
        Ok(Body::Watch(Box::new(watch)).reply(200, JSON))
    }
}

impl Watch {
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<io::Result<Bytes>>> {
        loop {
            if let Some((arrival, _)) = &mut self.late {
                ready!(arrival.as_mut().poll(context));
                return Poll::Ready(self.late.take().map(|(_, frame)| Ok(frame)));
            }
            match (ready!(self.next_frame(context)), self.subscription.lag()) {
                (Some(Ok(frame)), lag) if !lag.is_zero() => {
                    self.late = Some((Box::pin(tokio::time::sleep(lag)), frame))
                }
                (next, _) => return Poll::Ready(next),
            }
        }
    }

    fn next_frame(&mut self, context: &mut Context<'_>) -> Poll<Option<io::Result<Bytes>>> {
        if self
            .timeout
            .take_if(|timeout| timeout.as_mut().poll(context).is_ready())
            .is_some()
        {
            self.time_out();
        }
        Poll::Ready(match ready!(self.subscription.poll(context.waker())) {
            Next::Event(first) => {
                let mut frame = Vec::with_capacity(first.size());
                let is_lagging = !self.subscription.lag().is_zero();
                self.write(&first, &mut frame);
                while is_lagging
                    && frame.len() < FRAME_BYTES
                    && let Some(event) = self.subscription.pop()
                {
                    self.write(&event, &mut frame);
                }
                Some(Ok(frame.into()))
            }
            Next::Ended => None,
            Next::Broken => Some(Err(io::ErrorKind::ConnectionReset.into())),
        })
    }

    /// The last bookmark lets the client resume without the server going through what it missed.
    fn time_out(&self) {
        self.cluster.with_server(|server| {
            if self.allows_bookmarks {
                let version = server.cluster.version;
                self.subscription.push(Event::Bookmark {
                    version,
                    ends_initial_events: false,
                });
            }
            self.subscription.end();
        });
    }

    fn write(&self, event: &Event, out: &mut Vec<u8>) {
        let kind = &self.subscription.filter.kind;
        let event_type = match event {
            Event::Initial(_) => "ADDED",
            Event::Change(event_type, _) => event_type,
            Event::Bookmark { .. } => "BOOKMARK",
            Event::Error(_) => "ERROR",
        };
        for part in ["{\"type\":\"", event_type, "\",\"object\":"] {
            out.extend(part.as_bytes());
        }
        match event {
            Event::Initial(object) | Event::Change(_, object) => {
                self.shape.write_object(
                    &kind.present(object),
                    || self.cluster.simulation().now(),
                    out,
                );
            }
            Event::Bookmark {
                version,
                ends_initial_events,
            } => {
                let mut metadata = json!({"resourceVersion": version.to_string()});
                if *ends_initial_events {
                    metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
                }
                out.extend(
                    format!(
                        "{{{}\"metadata\":{metadata}}}",
                        self.shape.type_members(kind)
                    )
                    .as_bytes(),
                );
            }
            Event::Error(status) => out.extend(status.to_value().to_string().as_bytes()),
        }
        out.extend(b"}\n");
    }
}
