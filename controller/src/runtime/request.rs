//! Requests about one object.

use bytes::Bytes;
use fleetlab_manifest::patch::create_merge;
use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::connection::{JSON, found};
use super::uri::{collection, push_escaped, with_query};
use super::{ApiError, Key, Kube, Payload, Reply, Resource};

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
    pub(super) fn new(
        kube: &'a Kube,
        resource: &'a Resource,
        key: &'a Key,
        manager: &'a str,
    ) -> Self {
        Self {
            kube,
            resource,
            key,
            subresource: None,
            manager,
            strict: false,
        }
    }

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
        let reply = found(self.read().await)?;
        reply.as_ref().map(Reply::parse).transpose()
    }

    pub(super) async fn read(self) -> Result<Reply, ApiError> {
        (self.kube.send(Method::GET, self.path(), JSON, Bytes::new())).await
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
        self.delete_exactly(None).await
    }

    /// Deletes a pod without the grace period in which its containers could finish.
    pub async fn delete_now(self) -> Result<bool, ApiError> {
        let options = json!({"gracePeriodSeconds": 0});
        Ok(self.delete_as(options).await?.is_some())
    }

    /// Deletes the object. If a finalizer holds it back, the reply is the object as it now is.
    pub async fn begin_deletion(self) -> Result<Option<Reply>, ApiError> {
        self.delete_as(json!({})).await
    }

    /// Deletes the object, unless a `uid` is given and it has another one by now.
    pub async fn delete_exactly(self, uid: Option<&str>) -> Result<bool, ApiError> {
        let options = uid.map_or(json!({}), |uid| json!({"preconditions": {"uid": uid}}));
        Ok(self.delete_as(options).await?.is_some())
    }

    async fn delete_as(self, mut options: Value) -> Result<Option<Reply>, ApiError> {
        options["propagationPolicy"] = "Background".into();
        let body = (&options).into_json()?;
        found(self.change(Method::DELETE, self.path(), JSON, body).await)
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
        self.change(method, with_query(path, query.iter()), content_type, body)
            .await
    }

    async fn change(
        self,
        method: Method,
        uri: String,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<Reply, ApiError> {
        let reply = self.kube.send(method, uri, content_type, body).await;
        if reply.as_ref().is_err_and(ApiError::is_outage) {
            (self.kube.doubts).add(self.resource.clone(), self.key.clone());
        }
        reply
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
