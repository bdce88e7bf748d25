//! The kinds that a real API server serves.

use fleetlab_controller::runtime::{Kube, Resource};
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};

/// Each kind that can be listed and watched, once for each group, at the most preferred version.
pub async fn resources(kube: &Kube) -> anyhow::Result<Vec<Resource>> {
    let groups: APIGroupList = kube.get_path("/apis").await?.parse()?;
    let versions = groups.groups.iter().flat_map(|group| &group.versions);
    let paths = versions.map(|version| format!("/apis/{}", version.group_version));
    let read = async |path: String| {
        kube.get_path(&path)
            .await
            .ok()?
            .parse::<APIResourceList>()
            .ok()
    };
    // A group whose CRD has just been deleted is still announced, but not served.
    let lists = join_all(["/api/v1".to_owned()].into_iter().chain(paths).map(read)).await;

    let mut resources: Vec<Resource> = Vec::new();
    for list in lists.into_iter().flatten() {
        for each in list
            .resources
            .into_iter()
            .filter(|each| each.verbs.iter().any(|verb| verb == "watch"))
        {
            let resource = Resource {
                api_version: list.group_version.clone().into(),
                kind: each.kind.into(),
                plural: each.name.into(),
                namespaced: each.namespaced,
            };
            let group = resource.group_and_version().0;
            if !resources
                .iter()
                .any(|known| known.kind == resource.kind && known.group_and_version().0 == group)
            {
                resources.push(resource);
            }
        }
    }
    Ok(resources)
}
