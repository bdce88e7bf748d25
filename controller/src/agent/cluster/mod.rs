//! The downstream cluster: which kinds it serves, and which objects of them exist.

mod discovery;
mod kind;
mod live;
mod manifest;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use fleetlab_manifest::object;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;

use super::Bundle;
use crate::runtime::{ApiError, Key, Kube};
pub use discovery::Discovery;
pub use kind::Kind;
pub use live::Live;
pub use manifest::Manifest;

/// The agent's view of its own cluster.
pub struct Cluster {
    kube: Kube,
    pub discovery: Discovery,
    /// By API version, then by name.
    kinds: RefCell<BTreeMap<String, BTreeMap<String, Rc<Kind>>>>,
    to_follow: RefCell<Vec<Rc<Kind>>>,
    more_to_follow: Notify,
}

/// An object of a release, and its place in the cluster.
#[derive(Clone)]
pub struct Declared {
    pub kind: Rc<Kind>,
    pub key: Key,
    pub object: Rc<Manifest>,
}

/// What makes two manifests the same object: group, kind, namespace and name.
pub type Identity<'a> = (&'a str, &'a str, &'a Key);

impl Declared {
    fn new(kind: Rc<Kind>, object: &Rc<Manifest>, default_namespace: &str) -> Self {
        let namespace = match object["metadata"]["namespace"].as_str() {
            _ if !kind.resource.namespaced => "",
            None | Some("") => default_namespace,
            Some(namespace) => namespace,
        };
        Self {
            key: Key::new(namespace, object::name(object)),
            kind,
            object: object.clone(),
        }
    }

    pub fn identity(&self) -> Identity<'_> {
        self.kind.identify(&self.key)
    }

    pub fn is_among(&self, others: &[&Self]) -> bool {
        others
            .iter()
            .any(|other| other.identity() == self.identity())
    }
}

impl Cluster {
    pub fn new(kube: Kube) -> Self {
        Self {
            discovery: Discovery::new(kube.clone()),
            kube,
            kinds: RefCell::default(),
            to_follow: RefCell::default(),
            more_to_follow: Notify::new(),
        }
    }

    /// The connection, with the agent's own rights.
    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// A kind, if the cluster serves it.
    pub async fn kind(&self, api_version: &str, name: &str) -> Result<Option<Rc<Kind>>, ApiError> {
        if let Some(kind) = self
            .kinds
            .borrow()
            .get(api_version)
            .and_then(|kinds| kinds.get(name))
        {
            return Ok(Some(kind.clone()));
        }
        let Some(resource) = self.discovery.resource(api_version, name).await? else {
            return Ok(None);
        };
        let mut kinds = self.kinds.borrow_mut();
        let entry = kinds
            .entry(api_version.to_owned())
            .or_default()
            .entry(name.to_owned());
        Ok(Some(
            entry
                .or_insert_with(|| Rc::new(Kind::new(resource)))
                .clone(),
        ))
    }

    /// A core kind, watched from now on.
    pub async fn followed(&self, name: &str) -> Result<Rc<Kind>> {
        let kind = self
            .kind("v1", name)
            .await?
            .with_context(|| format!("the cluster does not serve {name}"))?;
        self.follow(&kind).await;
        Ok(kind)
    }

    /// Places an object, unless the cluster does not serve its kind.
    pub async fn try_place(
        &self,
        object: &Rc<Manifest>,
        default_namespace: &str,
    ) -> Result<Option<Declared>, ApiError> {
        let kind = self
            .kind(object::api_version(object), object::kind(object))
            .await?;
        Ok(kind.map(|kind| Declared::new(kind, object, default_namespace)))
    }

    /// Places an object of an earlier revision, whose kind may have moved on to another version.
    pub async fn place_stored(
        &self,
        object: &Rc<Manifest>,
        default_namespace: &str,
    ) -> Result<Option<Declared>, ApiError> {
        let (group, name) = (object::group(object), object::kind(object));
        if let Some(placed) = self.try_place(object, default_namespace).await?
            && (!placed.kind.is_out_of_reach()
                || (self
                    .discovery
                    .resource(object::api_version(object), name)
                    .await?)
                    .is_some())
        {
            return Ok(Some(placed));
        }
        let Some(api_version) = self.discovery.version_of(group, name).await? else {
            return Ok(None);
        };
        let kind = self.kind(&api_version, name).await?;
        Ok(kind.map(|kind| Declared::new(kind, object, default_namespace)))
    }

    /// Places an object that is about to be written.
    pub async fn place(&self, object: &Rc<Manifest>, default_namespace: &str) -> Result<Declared> {
        let (name, kind, version) = (
            object::name(object),
            object::kind(object),
            object::api_version(object),
        );
        ensure!(!name.is_empty(), "{kind}: resource name may not be empty");
        self.try_place(object, default_namespace).await?.with_context(|| {
            format!(
                "resource mapping not found for name: {name:?}: no matches for kind {kind:?} in version {version:?}\n\
                 ensure CRDs are installed first"
            )
        })
    }

    /// Makes sure that the kind is watched, and waits until that has been tried once.
    pub async fn follow(&self, kind: &Rc<Kind>) {
        if kind.open() {
            self.to_follow.borrow_mut().push(kind.clone());
            self.more_to_follow.notify_one();
        }
        kind.opened().await;
    }

    /// Whether some release has an object in the namespace.
    pub fn has_monitored_objects_in(&self, namespace: &str) -> bool {
        self.kinds
            .borrow()
            .values()
            .flat_map(BTreeMap::values)
            .any(|kind| kind.is_monitored_in(namespace))
    }

    /// Runs the watches, one for each followed kind, and wakes the bundles whose objects change.
    pub async fn keep_current(&self, wake: &dyn Fn(&Bundle)) -> Infallible {
        let watch = async |kind: Rc<Kind>| {
            kind.watch(&self.kube, wake).await;
            if let Some(kinds) = self.kinds.borrow_mut().get_mut(&*kind.resource.api_version) {
                kinds.remove(&*kind.resource.kind);
            }
        };
        let mut watches = FuturesUnordered::new();
        loop {
            watches.extend(self.to_follow.take().into_iter().map(watch));
            tokio::select! {
                biased;
                Some(()) = watches.next() => {}
                () = self.more_to_follow.notified() => {}
            }
        }
    }
}
