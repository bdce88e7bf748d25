//! Steps that add clusters.

use anyhow::{Context, bail, ensure};
use fleetlab_manifest::version::Version;
use fleetlab_manifest::yaml;
use serde_json::{Value, json};

use super::pairs;
use crate::backend::{ClusterId, DEFAULT_WORKSPACE, NewCluster};
use crate::steps::Role::Action;
use crate::steps::{Args, Definition, Takes};
use crate::world::World;

/// Far above any real fleet that one management cluster serves.
const MOST_CLUSTERS: u32 = 100_000;

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Action, "the clusters:", listed)
            .takes(Takes::Table)
            .note(
                "Adds clusters, with no labels but those given. Columns: `name`, and optionally `labels` and\n\
                 `annotations` (`k=v, k=v`), `templateValues` (a YAML flow map), `namespace` and `kubeVersion`.",
            )
            .example("the clusters:\n| name | labels              |\n| dev  | env=dev             |\n| prod | env=prod, region=eu |"),
        Definition::new(Action, r#"NUMBER (clusters|cluster) named "name"[ with the labels "labels"]"#, numbered)
            .note("Adds `name-1`, `name-2` and so on.")
            .example(r#"200 clusters named "edge" with the labels "env=prod""#),
    ]
}

async fn listed(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (columns, rows) = args.table();
    let cells = |row| columns.iter().map(String::as_str).zip(row);
    let described = rows
        .iter()
        .map(|row| describe(cells(row.iter().map(String::as_str))));
    add(world, described.collect::<anyhow::Result<_>>()?).await
}

async fn numbered(world: &mut World, args: &Args) -> anyhow::Result<()> {
    ensure!(
        (1..=MOST_CLUSTERS).contains(&args.number()),
        "the number of clusters must be from 1 to {MOST_CLUSTERS}"
    );
    let labels = args.optional_text("labels").unwrap_or_default();
    let described = (1..=args.number()).map(|number| {
        let name = format!("{}-{number}", args.text("name"));
        describe([("name", name.as_str()), ("labels", labels)])
    });
    add(world, described.collect::<anyhow::Result<_>>()?).await
}

/// A row as a Cluster object, and its minor version of Kubernetes.
fn describe<'a>(
    cells: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> anyhow::Result<(Value, Option<u32>)> {
    let mut cluster = json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"namespace": DEFAULT_WORKSPACE},
        "spec": {},
    });
    let mut minor = None;
    for (column, cell) in cells {
        match column {
            "name" | "namespace" | "labels" | "annotations" | "templateValues" | "kubeVersion"
                if cell.is_empty() => {}
            "name" | "namespace" => cluster["metadata"][column] = cell.into(),
            "labels" | "annotations" => cluster["metadata"][column] = json!(pairs(cell)?),
            "templateValues" => {
                cluster["spec"][column] =
                    yaml::parse(cell).with_context(|| format!("cannot read {column} {cell}"))?;
            }
            "kubeVersion" => minor = Some(minor_of(cell)?),
            _ => bail!(
                "unknown column `{column}`: the columns are name, labels, annotations, templateValues, \
                 namespace and kubeVersion"
            ),
        }
    }
    ensure!(
        cluster["metadata"]["name"].is_string(),
        "each cluster needs a `name`"
    );
    Ok((cluster, minor))
}

pub(super) fn minor_of(kube_version: &str) -> anyhow::Result<u32> {
    let version = Version::parse(kube_version)
        .ok()
        .filter(|version| version.major == 1);
    let version = version.with_context(|| {
        format!("\"{kube_version}\" is not a version of Kubernetes, such as 1.33")
    })?;
    Ok(version.minor.try_into()?)
}

async fn add(world: &mut World, described: Vec<(Value, Option<u32>)>) -> anyhow::Result<()> {
    let (objects, minors): (Vec<_>, Vec<_>) = described.into_iter().unzip();
    let ids = world.write(&ClusterId::management(), &objects).await?;
    world
        .start_clusters(
            ids.into_iter()
                .zip(minors)
                .map(|(id, minor)| NewCluster { id, minor })
                .collect(),
        )
        .await
}
