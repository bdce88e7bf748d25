//! Renders a release, fetching the facts about the cluster that the render asks for.

use std::sync::Arc;

use anyhow::{Result, bail};
use fleetlab_plan::release::{Facts, Need, Outcome, Release, Request};
use fleetlab_render::helm::Lookup;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::content::Content;
use super::pass::Pass;
use super::secrecy;
use crate::runtime::{ApiError, Key, Kube, Scope};

/// Each fact costs a render, so a chart must not ask without end.
const MOST_FACTS: usize = 1000;

/// `kube` reads the objects of `lookup` and `valuesFrom`, so they are limited by its rights.
pub async fn render(
    pass: &Pass<'_>,
    kube: &Kube,
    content: &Content,
    request: &Request<'_>,
) -> Result<Arc<Release>> {
    let cluster = &pass.agent.cluster;
    let mut facts = Facts::new(cluster.discovery.version().await?);
    for _ in 0..=MOST_FACTS {
        let outcome = content.files().render(request, &facts);
        match outcome
            .map_err(|error| secrecy::redact_render(error, &facts, &pass.agent.env.profile))?
        {
            Outcome::Rendered(release) => return Ok(release),
            Outcome::Needs(Need::ApiVersions) => {
                facts.api_versions = Some(cluster.discovery.api_versions().await?)
            }
            Outcome::Needs(Need::Scope { api_version, kind }) => {
                let namespaced = cluster
                    .kind(&api_version, &kind)
                    .await?
                    .map(|kind| kind.resource.namespaced);
                facts.scopes.insert((api_version, kind), namespaced);
            }
            Outcome::Needs(Need::Download(url)) => {
                let charts = &pass.agent.env.sources.charts;
                let file = pass.aside(charts.remote_file(&url)).await;
                let file = file.map_err(|error| error.to_string());
                Arc::make_mut(&mut facts.downloads).insert(url, file);
            }
            Outcome::Needs(Need::Object(lookup)) => {
                let found = match look_up(cluster, kube, &lookup).await {
                    Err(ApiError::Refused(status)) => Err(status.message),
                    found => found?,
                };
                facts.objects.insert(lookup, found);
            }
        }
    }
    bail!("the chart looks up more than {MOST_FACTS} objects")
}

async fn look_up(
    cluster: &Cluster,
    kube: &Kube,
    lookup: &Lookup,
) -> Result<Result<Value, String>, ApiError> {
    let Lookup {
        api_version,
        kind,
        namespace,
        name,
    } = lookup;
    let Some(served) = cluster.kind(api_version, kind).await? else {
        return Ok(Err(format!(
            "unable to get apiresource from unstructured: {api_version}, Kind={kind}: the server could not find the requested resource"
        )));
    };
    if !name.is_empty() {
        let found = kube
            .at(&served.resource, &Key::new(namespace, name))
            .get()
            .await?;
        return Ok(Ok(found.unwrap_or(Value::Null)));
    }
    let mut items: Vec<Value> = kube
        .list(&served.resource, &Scope::namespace(namespace))
        .await?;
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.extend([
            ("apiVersion".to_owned(), json!(api_version)),
            ("kind".to_owned(), json!(kind)),
        ]);
    }
    Ok(Ok(
        json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": items}),
    ))
}
