//! Which objects a step means, and reading and applying them.

use std::fmt;

use anyhow::{Context, bail};
use base64::prelude::*;
use fleetlab_controller::api;
use fleetlab_controller::runtime::{Key, Kind, Kube, Request, Resource};
use fleetlab_manifest::object::{self, ObjectId, Path};
use serde_json::{Value, json};

use super::{Finding, World};
use crate::backend::{ClusterId, DEFAULT_WORKSPACE, NewCluster, RELEASE_PREFIX};
use crate::steps::{Args, ObjectName};

/// One object on one cluster, whether or not it exists.
#[derive(Clone)]
pub struct Target {
    /// The cluster.
    pub cluster: ClusterId,
    /// The object's kind.
    pub resource: Resource,
    /// Its namespace and name.
    pub key: Key,
    /// A connection to the cluster.
    pub kube: Kube,
}

impl Target {
    /// Starts a request about the object.
    pub fn request(&self) -> Request<'_> {
        self.kube.at(&self.resource, &self.key)
    }

    /// The object, if it exists. A Secret also has its decoded data, as `stringData`.
    pub async fn get(&self) -> anyhow::Result<Option<Value>> {
        let mut found: Option<Value> = self.request().get().await?;
        if let Some(secret) = found.as_mut().filter(|_| self.is_secret()) {
            let decode = |(key, value): (&String, &Value)| {
                let bytes = BASE64_STANDARD.decode(value.as_str()?).ok()?;
                Some((key.clone(), Value::from(String::from_utf8_lossy(&bytes))))
            };
            secret["stringData"] = secret["data"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(decode)
                .collect();
        }
        Ok(found)
    }

    /// The object, or an error that it does not exist.
    pub async fn require(&self) -> anyhow::Result<Value> {
        self.get().await?.ok_or_else(|| self.absent().into())
    }

    /// Whether it is a Secret.
    pub fn is_secret(&self) -> bool {
        self.resource.kind == "Secret" && self.resource.api_version == "v1"
    }

    /// Whether it is the record of a Helm release.
    pub fn is_release(&self) -> bool {
        self.is_secret() && self.key.name.starts_with(RELEASE_PREFIX)
    }

    /// Its identity on its cluster.
    pub fn id(&self) -> ObjectId {
        let (group, _) = self.resource.group_and_version();
        ObjectId::new(
            group,
            &self.resource.kind,
            &self.key.namespace,
            &self.key.name,
        )
    }

    /// The finding "on CLUSTER, OBJECT `text`".
    pub fn finding(&self, text: impl fmt::Display) -> Finding {
        format!("on {}, {self} {text}", self.cluster).into()
    }

    /// The same, about its being there or not. The report adds who created or deleted it.
    pub fn presence(&self, text: impl fmt::Display) -> Finding {
        Finding {
            target: Some(self.clone()),
            ..self.finding(text)
        }
    }

    /// The finding that it does not exist.
    pub fn absent(&self) -> Finding {
        self.presence("does not exist")
    }

    /// The finding that a field, which the step calls `name`, has another value. Null is absent.
    pub fn mismatch(
        &self,
        name: impl fmt::Display,
        field: Path,
        expected: &Value,
        found: &Value,
    ) -> Finding {
        Finding {
            text: format!(
                "on {}, {name}: expected {}, found {}",
                self.cluster,
                show(expected),
                show(found)
            ),
            target: Some(self.clone()),
            field: Some(field),
        }
    }
}

fn show(value: &Value) -> String {
    if value.is_null() {
        "nothing".to_owned()
    } else {
        value.to_string()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.key)
    }
}

impl World {
    /// A step's OBJECT, on each cluster of its `on …` prefix.
    pub async fn targets(&self, args: &Args) -> anyhow::Result<Vec<Target>> {
        let mut targets = Vec::new();
        for cluster in self.clusters(args.on()).await? {
            targets.push(self.target(&cluster, args.object()).await?);
        }
        Ok(targets)
    }

    /// An object on a cluster. A cluster's BundleDeployment is found on the management cluster.
    pub async fn target(&self, cluster: &ClusterId, name: &ObjectName) -> anyhow::Result<Target> {
        let (kind, group) = match name.kind.split_once('.') {
            Some((kind, group)) => (kind, Some(group)),
            None => (name.kind.as_str(), None),
        };
        let (cluster, namespace) = match &name.namespace {
            _ if kind == "BundleDeployment" => (
                &ClusterId::management(),
                name.namespace
                    .clone()
                    .unwrap_or_else(|| cluster.namespace()),
            ),
            Some(namespace) => (cluster, namespace.clone()),
            None => (cluster, default_namespace(cluster).to_owned()),
        };
        let resource = self.resource(cluster, kind, group).await?;
        if !resource.namespaced && name.namespace.is_some() {
            bail!("a {kind} has no namespace: write {kind} \"{}\"", name.name);
        }
        let is_label = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let is_possible = !namespace.is_empty()
            && namespace.chars().all(is_label)
            && !name.name.is_empty()
            && !name.name.contains('/');
        anyhow::ensure!(
            is_possible,
            "no {kind} can be called that: write \"name\" or \"namespace/name\""
        );
        Ok(self.located(cluster, resource, &namespace, &name.name))
    }

    fn located(
        &self,
        cluster: &ClusterId,
        resource: Resource,
        namespace: &str,
        name: &str,
    ) -> Target {
        Target {
            key: Key::new(if resource.namespaced { namespace } else { "" }, name),
            cluster: cluster.clone(),
            kube: self.kube(cluster),
            resource,
        }
    }

    async fn resource(
        &self,
        cluster: &ClusterId,
        kind: &str,
        group: Option<&str>,
    ) -> anyhow::Result<Resource> {
        let mut served = self.backend.kinds(cluster, kind).await?;
        let in_group = |wanted: &str, each: &Resource| each.group_and_version().0 == wanted;
        // The core group has no name to settle a clash with.
        if let Some(group) = group.or(served.iter().any(|each| in_group("", each)).then_some("")) {
            served.retain(|each| in_group(group, each));
        }
        match &served[..] {
            [only] => Ok(only.clone()),
            [first, second, ..] => bail!(
                "{cluster} has several kinds {kind}: write {kind}.{} or {kind}.{}",
                first.group_and_version().0,
                second.group_and_version().0
            ),
            [] => {
                let group = group
                    .filter(|group| !group.is_empty())
                    .map(|group| format!(" in the group {group}"));
                bail!("{cluster} has no kind {kind}{}", group.unwrap_or_default())
            }
        }
    }

    /// Applies objects as another party would, with the namespaces that they need. Each Cluster
    /// applied to the management cluster is started, at the default version of Kubernetes.
    pub async fn apply(&mut self, cluster: &ClusterId, objects: &[Value]) -> anyhow::Result<()> {
        let records = self.write(cluster, objects).await?;
        self.start_clusters(
            records
                .into_iter()
                .map(|id| NewCluster { id, minor: None })
                .collect(),
        )
        .await
    }

    /// Applies objects and starts nothing. Returns the Clusters among them.
    pub async fn write(
        &self,
        cluster: &ClusterId,
        objects: &[Value],
    ) -> anyhow::Result<Vec<ClusterId>> {
        let mut records = Vec::new();
        let mut known_namespace = String::new();
        for object in objects.iter().flat_map(items) {
            let mut object = object.clone();
            self.backend.prepare(&mut object)?;
            let target = self.target_of(cluster, &object).await?;
            if target.resource.namespaced && target.key.namespace != known_namespace {
                known_namespace.clone_from(&target.key.namespace);
                ensure_namespace(&target.kube, &known_namespace).await?;
            }
            let applied = target.request().apply(&object).await;
            applied.with_context(|| format!("{cluster} refused {target}"))?;
            let id = target.id();
            if cluster.is_management() && (&*id.group, &*id.kind) == ("fleet.cattle.io", "Cluster")
            {
                records.push(ClusterId(target.key));
            }
        }
        Ok(records)
    }

    async fn target_of(&self, cluster: &ClusterId, object: &Value) -> anyhow::Result<Target> {
        let (api_version, kind, name) = (
            object::api_version(object),
            object::kind(object),
            object::name(object),
        );
        if [api_version, kind, name].contains(&"") {
            bail!("each object needs an apiVersion, a kind and a metadata.name, all of them text");
        }
        let mut resource = self
            .resource(cluster, kind, Some(object::group(object)))
            .await?;
        resource.api_version = api_version.to_owned().into();
        let namespace = Some(object::namespace(object)).filter(|namespace| !namespace.is_empty());
        Ok(self.located(
            cluster,
            resource,
            namespace.unwrap_or(default_namespace(cluster)),
            name,
        ))
    }
}

fn default_namespace(cluster: &ClusterId) -> &'static str {
    if cluster.is_management() {
        DEFAULT_WORKSPACE
    } else {
        "default"
    }
}

/// A List's items, or else the object itself.
fn items(object: &Value) -> &[Value] {
    match object["items"].as_array() {
        Some(items) if object::kind(object).ends_with("List") => items,
        _ => std::slice::from_ref(object),
    }
}

async fn ensure_namespace(kube: &Kube, name: &str) -> anyhow::Result<()> {
    let key = Key::global(name);
    let request = kube.at(api::Namespace::RESOURCE, &key);
    if request.get::<serde::de::IgnoredAny>().await?.is_none() {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        if let Err(error) = request.create(&namespace).await
            && !error.is_conflict()
        {
            return Err(error.into());
        }
    }
    Ok(())
}
