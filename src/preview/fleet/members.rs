//! The clusters, with all that is known of each.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail, ensure};
use fleetlab_controller::runtime::Key;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::schema::{self, NEWEST_MINOR};
use fleetlab_manifest::selector::Selector;
use fleetlab_plan::decode::Shape;
use fleetlab_plan::spec::{ClusterGroupSpec, label};
use fleetlab_plan::{Cluster, Group, Project, glob, names};
use fleetlab_render::helm::KubeVersion;
use serde_json::Value;

use super::Side;
use super::documents::{self, Document, FLEET, Management, Provenance};
use super::facts::Supplied;
use crate::backend::ClusterId;
use crate::preview::session::existing;
use crate::preview::shape;
use crate::project::{Downstream, FILE_NAME};

/// The key of the management cluster's own Cluster.
pub const LOCAL: &str = "fleet-local/local";

/// A cluster of the fleet.
pub struct Member {
    /// As `namespace/name`.
    pub key: String,
    pub cluster: Cluster,
    pub is_made_up: bool,
    pub paused: bool,
    pub kube_version: KubeVersion,
    pub version_is_assumed: bool,
    /// What the project file says is true of it.
    pub given: Vec<Arc<Given>>,
    pub(super) supplied_crds: OnceLock<Supplied>,
    pub(super) supplied_data: OnceLock<Supplied>,
}

/// An entry of the project's `downstream`.
#[derive(Default, PartialEq)]
pub struct Given {
    clusters: Selector,
    kube_version: Option<KubeVersion>,
    kinds: Vec<String>,
    pub objects: BTreeMap<ObjectId, Arc<Value>>,
}

impl Member {
    pub fn is_local(&self) -> bool {
        self.key == LOCAL
    }

    /// What a backend calls it.
    pub fn id(&self) -> ClusterId {
        ClusterId(Key::new(&self.cluster.namespace, &self.cluster.name))
    }

    /// The minor version of Kubernetes 1.
    pub fn minor(&self) -> u32 {
        self.kube_version.minor.parse().unwrap_or(NEWEST_MINOR)
    }

    /// Has it start out with these objects too.
    pub fn give(&mut self, objects: Vec<Value>) {
        let objects = objects
            .into_iter()
            .map(|object| (ObjectId::of(&object), Arc::new(object)))
            .collect();
        self.given.push(Arc::new(Given {
            objects,
            ..Given::default()
        }));
    }

    /// The objects that the project file puts on it.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.given.iter().flat_map(|given| given.objects.values())
    }

    /// The globs of `Kind.group` that are installed by other means.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        let rancher = ["*.cattle.io"].into_iter().filter(|_| self.is_local());
        self.given
            .iter()
            .flat_map(|given| &given.kinds)
            .map(String::as_str)
            .chain(rancher)
    }

    /// Whether a kind is installed by other means.
    pub fn has_kind(&self, group: &str, kind: &str) -> bool {
        self.kinds()
            .any(|pattern| glob::matches(pattern, &format!("{kind}.{group}")))
    }

    /// What tells it from other clusters in a simulation.
    pub fn shape(&self) -> shape::Shape {
        let given: Vec<_> = self
            .given
            .iter()
            .map(|given| given.clusters.to_string())
            .collect();
        shape::Shape {
            outline: shape::hash((self.minor(), self.is_local(), given)),
            exact: 0,
        }
    }

    /// Whether a bundle would find no difference between the two.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.cluster, self.paused, &self.kube_version, &self.given)
            == (
                &other.cluster,
                other.paused,
                &other.kube_version,
                &other.given,
            )
    }
}

/// The Clusters that pass the test, by key.
pub fn members(
    management: &Management,
    side: &Side,
    wanted: impl Fn(&Document) -> bool,
) -> anyhow::Result<Vec<Member>> {
    let given = side
        .setup
        .downstream
        .iter()
        .map(|entry| Given::load(entry, side).map(Arc::new));
    let given = given.collect::<anyhow::Result<Vec<_>>>()?;
    let groups = groups(management)?;
    let mut projects: BTreeMap<&str, Vec<Project>> = BTreeMap::new();
    for project in management.of("management.cattle.io", "Project") {
        let display_name = project.value["spec"]["displayName"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let own = Project {
            name: project.name().to_owned(),
            display_name,
            labels: project.labels(),
        };
        projects.entry(project.namespace()).or_default().push(own);
    }
    let newest = KubeVersion::parse(&format!("1.{NEWEST_MINOR}.0"))?;
    let mut relabelled = vec![false; side.setup.relabel.len()];
    let mut members = Vec::new();
    for document in management
        .of(FLEET, "Cluster")
        .filter(|cluster| wanted(cluster))
    {
        let (key, spec) = (document.key(), &document.value["spec"]);
        if !names::is_subdomain(document.name()) || !names::is_subdomain(document.namespace()) {
            let place = document
                .place
                .as_ref()
                .map(|place| format!("{place}: "))
                .unwrap_or_default();
            bail!(
                "{place}`{key}` cannot be a Cluster's name; use lower-case letters, digits, `-` and `.`"
            );
        }
        let mut labels = document.labels();
        for (change, used) in side.setup.relabel.iter().zip(&mut relabelled) {
            if change.clusters.matches(&document.labels()) {
                *used = true;
                for (key, value) in change.labels.iter().cloned() {
                    match value {
                        Some(value) => labels.insert(key, value),
                        None => labels.remove(&key),
                    };
                }
            }
        }
        let joined = groups.iter().filter(|(namespace, selector, _)| {
            *namespace == document.namespace() && selector.matches(&labels)
        });
        let given: Vec<_> = given
            .iter()
            .filter(|given| given.clusters.matches(&document.labels()))
            .cloned()
            .collect();
        let version = side.setup.kube_version.as_ref().or_else(|| {
            given
                .iter()
                .rev()
                .find_map(|given| given.kube_version.as_ref())
        });
        members.push(Member {
            cluster: Cluster {
                namespace: document.namespace().to_owned(),
                name: document.name().to_owned(),
                annotations: document.annotations(),
                template_values: spec["templateValues"]
                    .as_object()
                    .cloned()
                    .unwrap_or_default()
                    .into(),
                groups: joined.map(|(_, _, group)| group.clone()).collect(),
                projects: labels
                    .get(label::RANCHER_CLUSTER)
                    .and_then(|id| projects.get(id.as_str()))
                    .cloned()
                    .unwrap_or_default(),
                labels,
            },
            is_made_up: document.provenance == Provenance::MadeUp,
            paused: spec["paused"] == true,
            version_is_assumed: version.is_none(),
            kube_version: version.unwrap_or(&newest).clone(),
            supplied_crds: OnceLock::new(),
            supplied_data: OnceLock::new(),
            given,
            key,
        });
    }
    if management.of(FLEET, "Cluster").all(&wanted) && members.len() > 1 {
        for (change, used) in side.setup.relabel.iter().zip(relabelled) {
            ensure!(used, "--label: no cluster matches `{}`", change.clusters);
        }
    }
    members.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(members)
}

fn groups(management: &Management) -> anyhow::Result<Vec<(&str, Selector, Group)>> {
    let shape = Shape::of::<ClusterGroupSpec>();
    let mut groups = Vec::new();
    for document in management.of(FLEET, "ClusterGroup") {
        let spec: ClusterGroupSpec = document.spec(&shape, &mut Vec::new())?;
        if let Some(selector) = spec.selector {
            let selector = selector
                .compile()
                .with_context(|| format!("the ClusterGroup {} is invalid", document.key()))?;
            groups.push((
                document.namespace(),
                selector,
                Group {
                    name: document.name().to_owned(),
                    labels: document.labels(),
                },
            ));
        }
    }
    Ok(groups)
}

impl Given {
    fn load(entry: &Downstream, side: &Side) -> anyhow::Result<Self> {
        let mut objects = BTreeMap::new();
        for path in &entry.files {
            for Document { mut value, .. } in
                documents::load(&side.library, &existing(&side.library.root.join(path))?)?
            {
                let resource = schema::resource(object::api_version(&value), object::kind(&value));
                if object::namespace(&value).is_empty()
                    && resource.is_some_and(|resource| resource.namespaced)
                {
                    object::set_namespace(Arc::make_mut(&mut value), "default");
                }
                objects.insert(ObjectId::of(&value), value);
            }
        }
        let invalid = |field| format!("{FILE_NAME}: `downstream` has an invalid `{field}`");
        Ok(Self {
            clusters: entry
                .clusters
                .parse()
                .with_context(|| invalid("clusters"))?,
            kube_version: entry
                .kube_version
                .as_deref()
                .map(KubeVersion::parse)
                .transpose()
                .with_context(|| invalid("kubeVersion"))?,
            kinds: entry.kinds.clone(),
            objects,
        })
    }
}
