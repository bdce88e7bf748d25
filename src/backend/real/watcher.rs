//! Watches every kind on a cluster, including those that are installed later.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Mutex;

use fleetlab_controller::runtime::{Kube, Reply, Resource, Scope, Watch, WatchEvent};
use fleetlab_manifest::object::ObjectId;
use futures::future::join_all;
use serde_json::Value;

use super::discovery;
use super::record::Record;
use crate::backend::{ClusterId, History, lock, management};

/// What Kubernetes keeps changing for its own sake, and packed files, which go some time after their bundle.
const IGNORED_KINDS: [&str; 6] = [
    "Content",
    "Node",
    "Endpoints",
    "EndpointSlice",
    "FlowSchema",
    "PriorityLevelConfiguration",
];

/// The watches of one cluster. Clones share them.
#[derive(Clone)]
pub(super) struct Watcher {
    pub cluster: ClusterId,
    pub kube: Kube,
    pub record: Rc<RefCell<Record>>,
    pub history: Rc<Mutex<History>>,
    /// Groups and kinds.
    pub watched: Rc<RefCell<BTreeSet<(String, String)>>>,
}

impl Watcher {
    /// Returns once the objects that are there have been listed.
    pub async fn start(&self) -> anyhow::Result<()> {
        let resources = discovery::resources(&self.kube).await?;
        let unwatched: Vec<_> = resources
            .into_iter()
            .filter(|resource| self.claim(resource))
            .collect();
        let begin = async |resource: Resource| {
            let mut watch = Watch::new(&self.kube, &resource, Scope::all());
            if let Ok(listed) = watch.try_next().await {
                self.note(&resource, listed);
            }
            self.follow(resource, watch);
        };
        join_all(unwatched.into_iter().map(begin)).await;
        Ok(())
    }

    /// Whether this kind is worth watching and nobody does yet.
    fn claim(&self, resource: &Resource) -> bool {
        let (group, kind) = (resource.group_and_version().0, &*resource.kind);
        !IGNORED_KINDS.contains(&kind)
            && !management::HEARTBEAT_KINDS.contains(&(group, kind))
            && self
                .watched
                .borrow_mut()
                .insert((group.to_owned(), kind.to_owned()))
    }

    fn follow(&self, resource: Resource, mut watch: Watch) {
        let watcher = self.clone();
        tokio::task::spawn_local(async move {
            loop {
                watcher.note(&resource, watch.next().await);
            }
        });
    }

    fn note(&self, resource: &Resource, event: WatchEvent) {
        // The items of a built-in kind's list do not say what they are.
        let typed = |reply: &Reply| {
            let mut object: Value = reply.parse().ok()?;
            object["apiVersion"] = resource.api_version.as_ref().into();
            object["kind"] = resource.kind.as_ref().into();
            Some(object)
        };
        let (mut record, mut history) = (self.record.borrow_mut(), lock(&self.history));
        let (present, gone): (Vec<Value>, Vec<ObjectId>) = match &event {
            WatchEvent::Applied(reply) => (typed(reply).into_iter().collect(), Vec::new()),
            WatchEvent::Deleted(reply) => {
                (Vec::new(), typed(reply).iter().map(ObjectId::of).collect())
            }
            WatchEvent::Listed(replies) => {
                let present: Vec<_> = replies.iter().filter_map(typed).collect();
                let listed: BTreeSet<_> = present.iter().map(ObjectId::of).collect();
                let is_of_kind = |id: &&ObjectId| {
                    id.kind == resource.kind && id.group == resource.group_and_version().0
                };
                let known = record
                    .objects(&self.cluster)
                    .map(|(id, _)| id)
                    .filter(is_of_kind);
                (
                    present,
                    known.filter(|id| !listed.contains(id)).cloned().collect(),
                )
            }
        };
        for id in gone {
            record.lost(&mut history, &self.cluster, id);
        }
        for object in present {
            if let Some(defined) = established(&object).filter(|defined| self.claim(defined)) {
                let watch = Watch::new(&self.kube, &defined, Scope::all());
                self.follow(defined, watch);
            }
            record.saw(&mut history, &self.cluster, object);
        }
    }
}

/// The kind that a CRD defines, once it is served.
pub(super) fn established(crd: &Value) -> Option<Resource> {
    let conditions = crd["status"]["conditions"]
        .as_array()
        .filter(|_| crd["kind"] == "CustomResourceDefinition")?;
    conditions
        .iter()
        .find(|each| each["type"] == "Established" && each["status"] == "True")?;
    let spec = &crd["spec"];
    let version = spec["versions"]
        .as_array()?
        .iter()
        .find(|version| version["served"] == true)?;
    Some(Resource {
        api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?).into(),
        kind: spec["names"]["kind"].as_str()?.to_owned().into(),
        plural: spec["names"]["plural"].as_str()?.to_owned().into(),
        namespaced: spec["scope"] == "Namespaced",
    })
}
