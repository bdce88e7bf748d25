//! Reading and writing an object of any kind that the manager reconciles.

use std::rc::Rc;

use fleetlab_plan::spec::Labels;
use serde::Serialize;
use serde_json::json;

use super::Manager;
use super::triggers::Watched;
use crate::runtime::{ApiError, Key, Kube, Metadata, Object, Spec};

impl Manager {
    /// An object, if it exists and belongs to this manager's shard.
    pub(super) fn handled<K: Watched>(&self, key: &Key) -> Option<Rc<K>> {
        let object = K::cache(self).get(key)?;
        self.handles(object.metadata()).then_some(object)
    }

    /// Creates an object, or replaces its spec and labels, and adds its annotations.
    pub(super) async fn put<S>(
        &self,
        kube: &Kube,
        old: Option<&Object<S>>,
        metadata: Metadata,
        spec: &S,
    ) -> Result<(), ApiError>
    where
        S: Spec + Serialize + PartialEq,
        Object<S>: Watched,
    {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Manifest<'a, S> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Metadata,
            spec: &'a S,
        }

        let key = metadata.key();
        let request = kube.at(S::RESOURCE, &key);
        let Some(old) = old else {
            let manifest = Manifest {
                api_version: &S::RESOURCE.api_version,
                kind: &S::RESOURCE.kind,
                metadata,
                spec,
            };
            self.wrote::<Object<S>>(request.create(&manifest).await?);
            return Ok(());
        };
        // A merge patch could not carry the nulls that Helm values give meaning to.
        let mut edits = Vec::new();
        if old.spec != *spec {
            edits.push(json!({"op": "add", "path": "/spec", "value": spec}));
        }
        if old.metadata.labels != metadata.labels {
            edits.push(json!({"op": "add", "path": "/metadata/labels", "value": metadata.labels}));
        }
        let annotations: Labels = old
            .metadata
            .annotations
            .clone()
            .into_iter()
            .chain(metadata.annotations)
            .collect();
        if old.metadata.annotations != annotations {
            edits.push(json!({"op": "add", "path": "/metadata/annotations", "value": annotations}));
        }
        if !edits.is_empty() {
            self.wrote::<Object<S>>(request.edit(&edits).await?);
        }
        Ok(())
    }

    /// Gives an object a status, unless it has that already.
    pub(super) async fn put_status<S>(
        &self,
        kube: &Kube,
        old: &Object<S>,
        status: &S::Status,
    ) -> Result<(), ApiError>
    where
        S: Spec<Status: Serialize + PartialEq>,
        Object<S>: Watched,
    {
        let key = old.metadata.key();
        let request = kube.at(S::RESOURCE, &key);
        self.wrote::<Object<S>>(request.change_status(&old.status, status).await?);
        Ok(())
    }
}
