//! A connection to an API server, whose requests are labelled with the reason for them.

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::doubts::Doubts;
use super::{ApiError, Key, Kind, Reply, Request, Resource, Scope};

pub(super) const JSON: &str = "application/json";
const PAGE_SIZE: &str = "500";

/// A `kube::Client` whose requests say who makes them, and why.
///
/// The reason travels in the User-Agent, so it shows in a real server's audit log and in the
/// simulator's journal.
#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    program: &'static str,
    user_agent: HeaderValue,
    impersonated: Option<String>,
    pub(super) doubts: Arc<Doubts>,
}

impl Kube {
    /// `program` is also the field manager of writes that name no other.
    pub fn new(client: kube::Client, program: &'static str) -> Self {
        Self {
            client,
            program,
            user_agent: HeaderValue::from_static(program),
            impersonated: None,
            doubts: Arc::default(),
        }
    }

    /// The same connection, for work on `cause`, such as `Bundle fleet-default/shop`.
    pub fn because(&self, cause: impl Display) -> Self {
        let user_agent = HeaderValue::try_from(format!("{} ({cause})", self.program));
        Self {
            user_agent: user_agent.unwrap_or_else(|_| self.user_agent.clone()),
            ..self.clone()
        }
    }

    /// The same connection, with the rights of `user`.
    pub fn impersonating(&self, user: impl Into<String>) -> Self {
        Self {
            impersonated: Some(user.into()),
            ..self.clone()
        }
    }

    /// Starts a request about one object.
    pub fn at<'a>(&'a self, resource: &'a Resource, key: &'a Key) -> Request<'a> {
        Request::new(self, resource, key, self.program)
    }

    /// Starts a request about one object of a typed kind.
    pub fn of<'a, K: Kind>(&'a self, key: &'a Key) -> Request<'a> {
        self.at(K::RESOURCE, key)
    }

    /// Reads an object of a typed kind, if it exists.
    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, ApiError> {
        self.of::<K>(key).get().await
    }

    /// Reads all the objects in `scope`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        scope: &Scope,
    ) -> Result<Vec<T>, ApiError> {
        let (items, _) = self.list_raw(resource, scope).await?;
        items.iter().map(Reply::parse).collect()
    }

    /// Reads a path that names no object, such as `/version` or `/apis`.
    pub async fn get_path(&self, path: &str) -> Result<Reply, ApiError> {
        self.send(Method::GET, path.to_owned(), JSON, Bytes::new())
            .await
    }

    /// Makes sure that `object` has, or does not have, a finalizer. Returns the changed object.
    pub async fn set_finalizer<K: Kind>(
        &self,
        object: &K,
        finalizer: &str,
        wanted: bool,
    ) -> Result<Option<Reply>, ApiError> {
        let metadata = object.metadata();
        let mut finalizers: Vec<&str> = metadata.finalizers.iter().map(String::as_str).collect();
        if finalizers.contains(&finalizer) == wanted {
            return Ok(None);
        }
        finalizers.retain(|each| *each != finalizer);
        finalizers.extend(wanted.then_some(finalizer));
        // The version keeps a finalizer that somebody else has just added from being dropped.
        let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": metadata.resource_version}});
        let reply = self.of::<K>(&object.key()).merge(&patch).await;
        // What is made for an object that has gone without its finalizer would never be removed.
        if wanted {
            reply.map(Some)
        } else {
            found(reply)
        }
    }

    /// The objects in `scope`, and the version from which a watch carries on.
    pub(super) async fn list_raw(
        &self,
        resource: &Resource,
        scope: &Scope,
    ) -> Result<(Vec<Reply>, String), ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: PageMetadata,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct PageMetadata {
            resource_version: String,
            r#continue: String,
        }

        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let uri = scope.uri(resource, &[("limit", PAGE_SIZE), ("continue", &token)]);
            let reply = self.send(Method::GET, uri, JSON, Bytes::new()).await?;
            let page: Page = serde_json::from_slice(&reply.0)?;
            items.extend(page.items.iter().flatten().map(|item| reply.part(item)));
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok((items, page.metadata.resource_version));
            }
        }
    }

    /// Sends a request, and returns the body of a successful reply unread.
    pub(super) async fn open(
        &self,
        method: Method,
        uri: String,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<Body, ApiError> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(uri)
            .header(USER_AGENT, self.user_agent.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static(content_type))
            .header(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(user) = &self.impersonated {
            request = request.header("impersonate-user", user);
        }
        let request = request
            .body(Body::from(body))
            .map_err(ApiError::unreachable)?;
        let response = self
            .client
            .send(request)
            .await
            .map_err(ApiError::unreachable)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(ApiError::refused(
            status.as_u16(),
            &read(response.into_body()).await?,
        ))
    }

    pub(super) async fn send(
        &self,
        method: Method,
        uri: String,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<Reply, ApiError> {
        read(self.open(method, uri, content_type, body).await?)
            .await
            .map(Reply)
    }
}

async fn read(body: Body) -> Result<Bytes, ApiError> {
    Ok(body
        .collect()
        .await
        .map_err(ApiError::unreachable)?
        .to_bytes())
}

pub(super) fn found(result: Result<Reply, ApiError>) -> Result<Option<Reply>, ApiError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
