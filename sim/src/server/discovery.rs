//! What a server says about itself: version, health, discovery and OpenAPI.

use std::sync::Arc;

use fleetlab_manifest::{object::split_api_version, schema::Subresource};
use http::{Method, Response, header};
use serde_json::{Value, json};

use super::{Body, Request, Server, body};
use crate::{
    catalog::{self, Kind},
    openapi,
    status::Status,
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const AGGREGATED_SINCE: u32 = 30;
const OPENAPI_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

struct Group<'a> {
    name: &'a str,
    /// The preferred one first.
    versions: Vec<Vec<&'a Arc<Kind>>>,
}

impl Server<'_> {
    pub(super) fn describe(&self, request: &Request) -> Result<Response<Body>, Status> {
        if request.method != Method::GET {
            return Err(Status::method_not_allowed());
        }
        let minor = self.cluster.minor;
        let is_aggregated = minor >= AGGREGATED_SINCE
            && request.header(header::ACCEPT).split(',').any(is_aggregated);
        let segments: Vec<_> = request.path.trim_matches('/').split('/').collect();
        let document = match segments[..] {
            ["healthz" | "livez" | "readyz"] => {
                return Ok(Body::Whole("ok".into()).reply(200, "text/plain; charset=utf-8"));
            }
            ["openapi", ref path @ ..] => return self.openapi(request, path),
            [root @ ("api" | "apis")] if is_aggregated => {
                let groups = self.groups(|group| group.is_empty() == (root == "api"));
                let items = Value::from_iter(groups.iter().map(Group::aggregated));
                let list = json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items});
                return Ok(Body::Whole(list.to_string().into()).reply(200, AGGREGATED));
            }
            ["version"] => Some(json!({
                "major": "1", "minor": minor.to_string(), "gitVersion": format!("v1.{minor}.0"),
                "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "rustc", "platform": "fleetlab-sim",
            })),
            ["api"] => Some(
                json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []}),
            ),
            ["apis"] => {
                let groups = Value::from_iter(
                    self.groups(|group| !group.is_empty())
                        .iter()
                        .map(Group::summary),
                );
                Some(json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}))
            }
            ["apis", name] => self.groups(|group| group == name).first().map(|group| {
                let mut summary = group.summary();
                summary["kind"] = "APIGroup".into();
                summary["apiVersion"] = "v1".into();
                summary
            }),
            ["api", version] => self.resource_list("", version),
            ["apis", group, version] => self.resource_list(group, version),
            _ => None,
        };
        Ok(body::value(
            200,
            &document.ok_or_else(Status::no_such_path)?,
        ))
    }

    fn groups(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Group<'_>> {
        let mut groups: Vec<Group> = Vec::new();
        for kind in self
            .cluster
            .catalog
            .all()
            .filter(|kind| is_wanted(&kind.group))
        {
            let index = groups
                .iter()
                .position(|group| group.name == kind.group)
                .unwrap_or_else(|| {
                    groups.push(Group {
                        name: &kind.group,
                        versions: Vec::new(),
                    });
                    groups.len() - 1
                });
            let versions = &mut groups[index].versions;
            match versions
                .iter_mut()
                .find(|kinds| kinds[0].version == kind.version)
            {
                Some(kinds) => kinds.push(kind),
                None => versions.push(vec![kind]),
            }
        }
        for group in &mut groups {
            group
                .versions
                .sort_by(|left, right| catalog::preference(&left[0].version, &right[0].version));
        }
        groups
    }

    fn resource_list(&self, group: &str, version: &str) -> Option<Value> {
        let mut kinds = self
            .cluster
            .catalog
            .all()
            .filter(|kind| kind.version == version && kind.group == group)
            .peekable();
        let group_version = &kinds.peek()?.api_version;
        let mut resources = Vec::new();
        for kind in kinds {
            let resource = json!({"name": kind.plural, "singularName": kind.singular, "namespaced": kind.namespaced, "kind": kind.kind, "verbs": kind.verbs});
            resources.push(with_aliases(resource, kind));
            for subresource in &kind.subresources {
                let mut resource = response_kind(kind, subresource);
                resource["name"] = format!("{}/{}", kind.plural, subresource.name).into();
                resource["singularName"] = "".into();
                resource["namespaced"] = kind.namespaced.into();
                resource["verbs"] = json!(subresource.verbs);
                resources.push(resource);
            }
        }
        Some(
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": group_version, "resources": resources}),
        )
    }

    fn openapi(&self, request: &Request, path: &[&str]) -> Result<Response<Body>, Status> {
        let kinds = || self.cluster.catalog.all();
        let document = match path {
            ["v2"] => {
                let rules: Vec<_> = kinds().map(|kind| &kind.rules).collect();
                if request.header(header::ACCEPT).contains("protobuf") {
                    return Ok(Body::Whole(openapi::v2_protobuf(&rules).into())
                        .reply(200, OPENAPI_PROTOBUF));
                }
                openapi::v2(&rules)
            }
            ["v3"] => {
                let link = |path: String| {
                    (
                        path.clone(),
                        json!({"serverRelativeURL": format!("/openapi/v3/{path}")}),
                    )
                };
                json!({"paths": Value::from_iter(kinds().map(|kind| link(group_path(kind))))})
            }
            ["v3", path @ ..] => {
                let path = path.join("/");
                let rules: Vec<_> = kinds()
                    .filter(|kind| group_path(kind) == path)
                    .map(|kind| &kind.rules)
                    .collect();
                if rules.is_empty() {
                    return Err(Status::no_such_path());
                }
                openapi::v3(&rules)
            }
            _ => return Err(Status::no_such_path()),
        };
        Ok(body::value(200, &document))
    }
}

fn group_path(kind: &Kind) -> String {
    format!(
        "{}/{}",
        if kind.group.is_empty() { "api" } else { "apis" },
        kind.api_version
    )
}

impl Group<'_> {
    fn summary(&self) -> Value {
        let version = |kinds: &Vec<&Arc<Kind>>| json!({"groupVersion": kinds[0].api_version, "version": kinds[0].version});
        let versions: Vec<_> = self.versions.iter().map(version).collect();
        json!({"name": self.name, "versions": versions, "preferredVersion": versions[0]})
    }

    fn aggregated(&self) -> Value {
        let versions = self.versions.iter().map(|kinds| {
            let resources = Value::from_iter(kinds.iter().map(|kind| aggregated_resource(kind)));
            json!({"version": kinds[0].version, "resources": resources, "freshness": "Current"})
        });
        let metadata = if self.name.is_empty() {
            json!({})
        } else {
            json!({"name": self.name})
        };
        json!({"metadata": metadata, "versions": Value::from_iter(versions)})
    }
}

fn aggregated_resource(kind: &Kind) -> Value {
    let own_type = json!({"group": kind.group, "version": kind.version, "kind": kind.kind});
    let mut resource = json!({
        "resource": kind.plural,
        "responseKind": own_type,
        "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": kind.singular,
        "verbs": kind.verbs,
    });
    if !kind.subresources.is_empty() {
        let subresources = kind.subresources.iter().map(|subresource| {
            let mut response = own_type.clone();
            fleetlab_manifest::patch::merge(&mut response, &response_kind(kind, subresource));
            json!({"subresource": subresource.name, "responseKind": response, "verbs": subresource.verbs})
        });
        resource["subresources"] = subresources.collect();
    }
    with_aliases(resource, kind)
}

fn response_kind(parent: &Kind, subresource: &Subresource) -> Value {
    match subresource.api_version.map(split_api_version) {
        Some((group, version)) => {
            json!({"group": group, "version": version, "kind": subresource.kind})
        }
        None if parent.is_custom => json!({"kind": parent.kind}),
        None => json!({"kind": subresource.kind}),
    }
}

fn with_aliases(mut resource: Value, kind: &Kind) -> Value {
    for (field, names) in [
        ("shortNames", &kind.short_names),
        ("categories", &kind.categories),
    ] {
        if !names.is_empty() {
            resource[field] = json!(names);
        }
    }
    resource
}

fn is_aggregated(offer: &str) -> bool {
    AGGREGATED
        .split(';')
        .all(|wanted| offer.split(';').any(|part| part.trim() == wanted))
}
