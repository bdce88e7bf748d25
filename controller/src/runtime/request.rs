//! Requests to an API server, each labelled with the reason for it.

use std::fmt::{Display, Write};

use bytes::Bytes;
use fleetlab_manifest::patch::create_merge;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::{ApiError, Key, Kind, Payload, Reply, Resource};

const JSON: &str = "application/json";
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
}

impl Kube {
    /// `program` is also the field manager of writes that name no other.
    pub fn new(client: kube::Client, program: &'static str) -> Self {
        Self {
            client,
            program,
            user_agent: HeaderValue::from_static(program),
            impersonated: None,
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
        Request {
            kube: self,
            resource,
            key,
            subresource: None,
            manager: self.program,
            strict: false,
        }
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
        found(self.of::<K>(&object.key()).merge(&patch).await)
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

    async fn send(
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

fn found(result: Result<Reply, ApiError>) -> Result<Option<Reply>, ApiError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Which objects of a kind a list or a watch covers. An empty field sets no limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Scope {
    /// Every object, in every namespace.
    pub fn all() -> Self {
        Self::default()
    }

    /// Every object in one namespace.
    pub fn namespace(namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            ..Self::default()
        }
    }

    /// Only the objects that match a label selector.
    pub fn with_labels(self, selector: impl Into<String>) -> Self {
        Self {
            labels: selector.into(),
            ..self
        }
    }

    /// Only the objects that match a field selector.
    pub fn with_fields(self, selector: impl Into<String>) -> Self {
        Self {
            fields: selector.into(),
            ..self
        }
    }

    pub(super) fn uri(&self, resource: &Resource, query: &[(&str, &str)]) -> String {
        let selectors = [
            ("labelSelector", &*self.labels),
            ("fieldSelector", &*self.fields),
        ];
        with_query(
            collection(resource, &self.namespace),
            selectors.iter().chain(query),
        )
    }
}

/// What becomes of an object's dependants when it is deleted.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// A request about one object.
#[derive(Clone, Copy)]
#[must_use]
pub struct Request<'a> {
    kube: &'a Kube,
    resource: &'a Resource,
    key: &'a Key,
    subresource: Option<&'static str>,
    manager: &'a str,
    strict: bool,
}

impl<'a> Request<'a> {
    /// Addresses the object's status.
    pub fn status(self) -> Self {
        self.subresource("status")
    }

    /// Addresses a subresource, such as `token`.
    pub fn subresource(self, name: &'static str) -> Self {
        Self {
            subresource: Some(name),
            ..self
        }
    }

    /// Writes as this field manager.
    pub fn managed_by(self, manager: &'a str) -> Self {
        Self { manager, ..self }
    }

    /// Has the server refuse unknown fields, which it would otherwise drop.
    pub fn strict(self) -> Self {
        Self {
            strict: true,
            ..self
        }
    }

    /// Reads the object, if it exists.
    pub async fn get<T: DeserializeOwned>(self) -> Result<Option<T>, ApiError> {
        let reply = found(
            self.kube
                .send(Method::GET, self.path(), JSON, Bytes::new())
                .await,
        )?;
        reply.as_ref().map(Reply::parse).transpose()
    }

    /// Creates the object, or posts to its subresource.
    pub async fn create(self, object: impl Payload) -> Result<Reply, ApiError> {
        let path = match self.subresource {
            Some(_) => self.path(),
            None => collection(self.resource, &self.key.namespace),
        };
        self.write(Method::POST, path, JSON, object.into_json()?, false)
            .await
    }

    /// Replaces the whole object.
    pub async fn replace(self, object: impl Payload) -> Result<Reply, ApiError> {
        self.write(Method::PUT, self.path(), JSON, object.into_json()?, false)
            .await
    }

    /// Applies server-side, taking over any field that another manager owns.
    pub async fn apply(self, object: impl Payload) -> Result<Reply, ApiError> {
        self.patch("application/apply-patch+yaml", object.into_json()?, true)
            .await
    }

    /// Applies server-side, and fails on a field that another manager has set differently.
    pub async fn apply_unforced(self, object: impl Payload) -> Result<Reply, ApiError> {
        self.patch("application/apply-patch+yaml", object.into_json()?, false)
            .await
    }

    /// Sends a JSON merge patch.
    pub async fn merge(self, patch: impl Payload) -> Result<Reply, ApiError> {
        self.patch("application/merge-patch+json", patch.into_json()?, false)
            .await
    }

    /// Sends a strategic merge patch.
    pub async fn merge_strategically(self, patch: &Value) -> Result<Reply, ApiError> {
        self.patch(
            "application/strategic-merge-patch+json",
            patch.into_json()?,
            false,
        )
        .await
    }

    /// Sends a JSON Patch.
    pub async fn edit(self, operations: impl Payload) -> Result<Reply, ApiError> {
        self.patch(
            "application/json-patch+json",
            operations.into_json()?,
            false,
        )
        .await
    }

    /// Turns the status `old` into `new`, sending only what differs, and nothing if they are equal.
    pub async fn change_status<T: PartialEq + Serialize>(
        self,
        old: &T,
        new: &T,
    ) -> Result<Option<Reply>, ApiError> {
        if old == new {
            return Ok(None);
        }
        let status = create_merge(&serde_json::to_value(old)?, &serde_json::to_value(new)?);
        found(self.status().merge(&json!({"status": status})).await)
    }

    /// Deletes the object, and says whether it was there.
    pub async fn delete(self) -> Result<bool, ApiError> {
        self.delete_with(Propagation::Background, None).await
    }

    /// Deletes a pod without the grace period in which its containers could finish.
    pub async fn delete_now(self) -> Result<bool, ApiError> {
        self.delete_as(
            &json!({"propagationPolicy": Propagation::Background, "gracePeriodSeconds": 0}),
        )
        .await
    }

    /// Deletes the object, unless a `uid` is given and it has another one by now.
    pub async fn delete_with(
        self,
        propagation: Propagation,
        uid: Option<&str>,
    ) -> Result<bool, ApiError> {
        let mut options = json!({"propagationPolicy": propagation});
        if let Some(uid) = uid {
            options["preconditions"] = json!({"uid": uid});
        }
        self.delete_as(&options).await
    }

    async fn delete_as(self, options: &Value) -> Result<bool, ApiError> {
        let reply = self
            .kube
            .send(Method::DELETE, self.path(), JSON, options.into_json()?);
        Ok(found(reply.await)?.is_some())
    }

    async fn patch(
        self,
        content_type: &'static str,
        body: Bytes,
        force: bool,
    ) -> Result<Reply, ApiError> {
        self.write(Method::PATCH, self.path(), content_type, body, force)
            .await
    }

    async fn write(
        self,
        method: Method,
        path: String,
        content_type: &'static str,
        body: Bytes,
        force: bool,
    ) -> Result<Reply, ApiError> {
        let query = [
            ("fieldManager", self.manager),
            ("fieldValidation", if self.strict { "Strict" } else { "" }),
            ("force", if force { "true" } else { "" }),
        ];
        self.kube
            .send(method, with_query(path, query.iter()), content_type, body)
            .await
    }

    fn path(self) -> String {
        let mut path = collection(self.resource, &self.key.namespace);
        for segment in [Some(&*self.key.name), self.subresource]
            .into_iter()
            .flatten()
        {
            path.push('/');
            push_escaped(&mut path, segment);
        }
        path
    }
}

fn collection(resource: &Resource, namespace: &str) -> String {
    let (group, version) = resource.group_and_version();
    let mut path = String::with_capacity(192);
    path.push_str(if group.is_empty() { "/api" } else { "/apis/" });
    push_escaped(&mut path, group);
    path.push('/');
    push_escaped(&mut path, version);
    if resource.namespaced && !namespace.is_empty() {
        path.push_str("/namespaces/");
        push_escaped(&mut path, namespace);
    }
    path.push('/');
    push_escaped(&mut path, &resource.plural);
    path
}

/// Appends the parameters that have a value.
fn with_query<'a>(mut uri: String, query: impl Iterator<Item = &'a (&'a str, &'a str)>) -> String {
    for (index, (name, value)) in query.filter(|(_, value)| !value.is_empty()).enumerate() {
        let _ = write!(uri, "{}{name}=", if index == 0 { '?' } else { '&' });
        push_escaped(&mut uri, value);
    }
    uri
}

fn push_escaped(uri: &mut String, text: &str) {
    // A form writes a space as `+`, which in a path stands for itself.
    uri.extend(byte_serialize(text.as_bytes()).map(|part| if part == "+" { "%20" } else { part }));
}
