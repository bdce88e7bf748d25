//! What the cluster serves. Built-in kinds come from a table; the server is asked about the rest.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fleetlab_manifest::object::split_api_version;
use fleetlab_manifest::schema;
use fleetlab_render::helm::KubeVersion;
use serde::Deserialize;
use tokio::time::Instant;

use crate::runtime::{ApiError, Kube, Resource};

/// The deployments of one commit share an answer; those of the next ask again.
const FRESH_FOR: Duration = Duration::from_secs(10);

/// The cluster's version and APIs.
pub struct Discovery {
    kube: Kube,
    version: Recent<KubeVersion>,
    api_versions: Recent<Arc<BTreeSet<String>>>,
}

struct Recent<T>(RefCell<Option<(Instant, T)>>);

impl<T: Clone> Recent<T> {
    async fn get_or(
        &self,
        fetch: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        if let Some((fetched, value)) = &*self.0.borrow()
            && fetched.elapsed() < FRESH_FOR
        {
            return Ok(value.clone());
        }
        let value = fetch.await?;
        self.0.replace(Some((Instant::now(), value.clone())));
        Ok(value)
    }
}

#[derive(Deserialize)]
struct Served {
    name: String,
    kind: String,
    namespaced: bool,
}

/// The two parts of an API's entry that names a kind.
fn split_kind(entry: &str) -> Option<(&str, &str)> {
    let parts = entry.rsplit_once('/');
    parts.filter(|(_, kind)| kind.starts_with(char::is_uppercase))
}

impl Discovery {
    pub(super) fn new(kube: Kube) -> Self {
        Self {
            kube,
            version: Recent(RefCell::default()),
            api_versions: Recent(RefCell::default()),
        }
    }

    /// The version of Kubernetes.
    pub async fn version(&self) -> Result<KubeVersion, ApiError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Info {
            git_version: String,
            major: String,
            minor: String,
        }
        self.version
            .get_or(async {
                let Info {
                    git_version,
                    major,
                    minor,
                } = self.kube.get_path("/version").await?.parse()?;
                Ok(KubeVersion {
                    version: git_version,
                    major,
                    minor,
                })
            })
            .await
    }

    /// A chart's `.Capabilities.APIVersions`: each `group/version`, and each `group/version/Kind`.
    pub async fn api_versions(&self) -> Result<Arc<BTreeSet<String>>, ApiError> {
        self.api_versions.get_or(self.fetch_api_versions()).await
    }

    /// Each kind that lives in namespaces, at one of its versions.
    pub async fn namespaced_resources(&self) -> Result<Vec<Resource>, ApiError> {
        let (mut seen, mut resources) = (BTreeSet::new(), Vec::new());
        let all = self.api_versions().await?;
        for (api_version, kind) in all.iter().filter_map(|entry| split_kind(entry)) {
            if seen.insert((split_api_version(api_version).0, kind)) {
                let resource = self.resource(api_version, kind).await?;
                resources.extend(resource.filter(|resource| resource.namespaced));
            }
        }
        Ok(resources)
    }

    /// A version at which a kind of this group is served.
    pub async fn version_of(&self, group: &str, kind: &str) -> Result<Option<String>, ApiError> {
        let all = self.api_versions().await?;
        let mut kinds = all.iter().filter_map(|entry| split_kind(entry));
        let found =
            kinds.rfind(|(version, each)| (split_api_version(version).0, *each) == (group, kind));
        Ok(found.map(|(api_version, _)| api_version.to_owned()))
    }

    /// Call this after writing a CRD.
    pub fn forget_api_versions(&self) {
        self.api_versions.0.take();
    }

    pub(super) async fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, ApiError> {
        if let Some(known) = schema::resource(api_version, kind)
            && known.served_in(self.minor().await?)
        {
            let make = if known.namespaced {
                Resource::namespaced
            } else {
                Resource::cluster_wide
            };
            return Ok(Some(make(known.api_version, known.kind, known.plural)));
        }
        let served = self
            .served(api_version)
            .await?
            .into_iter()
            .find(|served| served.kind == kind);
        Ok(served.map(
            |Served {
                 name,
                 kind,
                 namespaced,
             }| Resource {
                api_version: api_version.to_owned().into(),
                kind: kind.into(),
                plural: name.into(),
                namespaced,
            },
        ))
    }

    async fn minor(&self) -> Result<u32, ApiError> {
        // Some vendors write `34+`.
        Ok(self
            .version()
            .await?
            .minor
            .trim_end_matches('+')
            .parse()
            .unwrap_or(schema::NEWEST_MINOR))
    }

    async fn served(&self, api_version: &str) -> Result<Vec<Served>, ApiError> {
        #[derive(Deserialize)]
        struct List {
            resources: Vec<Served>,
        }
        // The text comes from a manifest, and goes into a path.
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let path = match api_version.split_once('/') {
            Some((group, version)) if is_name(group) && is_name(version) => {
                format!("/apis/{api_version}")
            }
            None if is_name(api_version) => format!("/api/{api_version}"),
            _ => return Ok(Vec::new()),
        };
        let mut resources = match self.kube.get_path(&path).await {
            Err(error) if error.is_not_found() => Vec::new(),
            reply => reply?.parse::<List>()?.resources,
        };
        resources.retain(|served| !served.name.contains('/'));
        Ok(resources)
    }

    async fn fetch_api_versions(&self) -> Result<Arc<BTreeSet<String>>, ApiError> {
        #[derive(Deserialize)]
        struct Groups {
            groups: Vec<Group>,
        }
        #[derive(Deserialize)]
        struct Group {
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            group_version: String,
        }

        let minor = self.minor().await?;
        let mut all = BTreeSet::new();
        for known in schema::resources()
            .iter()
            .filter(|known| known.served_in(minor))
        {
            all.extend([
                known.api_version.to_owned(),
                format!("{}/{}", known.api_version, known.kind),
            ]);
        }
        let Groups { groups } = self.kube.get_path("/apis").await?.parse()?;
        for Version { group_version } in groups.into_iter().flat_map(|group| group.versions) {
            if all.insert(group_version.clone()) {
                let served = match self.served(&group_version).await {
                    // As for Helm, an aggregated API that is down has no kinds.
                    Err(ApiError::Refused(_)) => Vec::new(),
                    served => served?,
                };
                all.extend(
                    served
                        .iter()
                        .map(|served| format!("{group_version}/{}", served.kind)),
                );
            }
        }
        Ok(Arc::new(all))
    }
}
