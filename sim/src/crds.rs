use std::sync::Arc;

use fleetlab_manifest::schema::NEWEST_MINOR;
use kube::CustomResourceExt;
use serde::Serialize;

use crate::{
    Error, builtin,
    catalog::{CRDS, Kind, Versions},
    server::{ClusterState, Server, Write},
    storage::Content,
    world::{EPOCH, Shared},
};

/// CustomResourceDefinitions, validated and compiled once, for any number of clusters and
/// simulations. [Installing](crate::Cluster::install) them takes microseconds.
///
/// Creating a definition through a client works too, as on any cluster.
///
/// ```
/// use fleetlab_sim::{Cluster, Crds};
///
/// #[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
/// struct WidgetSpec {
///     size: i32,
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let cluster = Cluster::new();
/// cluster.install(&Crds::of::<Widget>()?);
/// let widgets = kube::Api::default_namespaced(cluster.client());
/// let widget = widgets.create(&Default::default(), &Widget::new("a", WidgetSpec { size: 3 })).await?;
/// assert_eq!(widget.metadata.generation, Some(1));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Crds(Vec<Definition>);

#[derive(Clone)]
struct Definition {
    name: Arc<str>,
    content: Arc<Content>,
    versions: Versions,
}

impl Crds {
    /// Prepares definitions, given as `CustomResourceDefinition`s or as JSON values.
    pub fn new(definitions: impl IntoIterator<Item = impl Serialize>) -> Result<Self, Error> {
        let mut cluster = ClusterState::empty(0, "".into(), NEWEST_MINOR);
        let mut shared = Shared::new(0, EPOCH);
        let server = &mut Server::new(&mut cluster, &mut shared);
        let kind = Kind::known("apiextensions.k8s.io", "CustomResourceDefinition");
        for definition in definitions {
            let definition = serde_json::to_value(definition)
                .map_err(|error| Error::InvalidCrd(error.to_string()))?;
            let write = Write {
                manager: "fleetlab-sim",
                ..Write::internal(kind, "", "")
            };
            server
                .create(&write, definition)
                .map_err(|status| Error::InvalidCrd(status.message))?;
            builtin::run(server);
        }
        let definitions =
            cluster
                .objects(CRDS, "")
                .map(|crd| match cluster.catalog.versions(crd.name()) {
                    Some(versions) => Ok(Definition {
                        name: crd.name().into(),
                        content: crd.content.clone(),
                        versions: versions.clone(),
                    }),
                    None => Err(Error::InvalidCrd(format!(
                        "{} shares a name with another definition of its group",
                        crd.name()
                    ))),
                });
        definitions.collect::<Result<_, _>>().map(Self)
    }

    /// Prepares the definition of a type that derives [`kube::CustomResource`].
    pub fn of<K: CustomResourceExt>() -> Result<Self, Error> {
        Self::new([K::crd()])
    }

    pub(crate) fn install(&self, server: &mut Server) {
        for Definition {
            name,
            content,
            versions,
        } in &self.0
        {
            let new = server.stamp(content.clone());
            let old = server.cluster.at(&new.address()).cloned();
            let new = old.clone().map_or(new, |old| crate::storage::Object {
                content: content.clone(),
                ..old
            });
            server.store(old, Some(new));
            server
                .cluster
                .catalog
                .define(name.clone(), versions.clone());
        }
    }
}
