//! Steps that check an object's fields.

use anyhow::ensure;
use fleetlab_manifest::object::{Path, Step};
use serde_json::Value;

use super::expectation;
use crate::steps::Role::Check;
use crate::steps::matching::differences;
use crate::steps::{Args, Definition, Takes};
use crate::world::{Findings, Target, World};

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Check, "ON OBJECT (exists|does not exist)", exists)
            .note("A downstream cluster's `BundleDeployment` is looked up where it is: on the management cluster.")
            .example(r#"on every cluster, Deployment "shop/web" exists"#),
        Definition::new(Check, "ON OBJECT has:", has)
            .takes(Takes::Yaml)
            .note("See Matching.")
            .example("on cluster \"prod\", Deployment \"shop/web\" has:\nspec: {replicas: 3}"),
        Definition::new(Check, r#"ON OBJECT has (the|no) (label|annotation) "key""#, has_key)
            .note("`k=v`, or `k` for any value.")
            .example(r#"on cluster "prod", Namespace "shop" has the label "tier=gold""#),
        Definition::new(Check, r#"ON OBJECT has (the|no) finalizer "name""#, has_finalizer)
            .example(r#"on cluster "dev", ConfigMap "shop/page" has the finalizer "example.com/backup""#),
        Definition::new(Check, "OBJECT has, by cluster:", by_cluster)
            .takes(Takes::Table)
            .note(
                "The first column is `cluster`; the others are `label KEY`, `annotation KEY` or a path such as\n\
                 `spec.template.spec.containers[0].image`. Cells compare as text, and an empty cell means absent.",
            )
            .example("Namespace \"shop\" has, by cluster:\n| cluster | label tier |\n| dev     | standard   |\n| prod    | gold       |"),
    ]
}

/// Has `check` look at a step's object on each of its clusters. One that is absent is a finding.
pub(super) async fn check_each(
    world: &World,
    args: &Args,
    mut check: impl FnMut(&Target, &Value, &mut Findings),
) -> anyhow::Result<()> {
    let mut findings = Findings::default();
    for target in world.targets(args).await? {
        match target.get().await? {
            Some(object) => check(&target, &object, &mut findings),
            None => findings.push(target.absent()),
        }
    }
    findings.verdict()
}

async fn exists(world: &mut World, args: &Args) -> anyhow::Result<()> {
    if !args.says("does not") {
        return check_each(world, args, |_, _, _| {}).await;
    }
    let mut findings = Findings::default();
    for target in world.targets(args).await? {
        if let Some(object) = target.get().await? {
            let metadata = &object["metadata"];
            findings.push(
                target.presence(match metadata["deletionTimestamp"].is_string() {
                    true => format!(
                        "exists: it is being deleted, and has the finalizers {}",
                        metadata["finalizers"]
                    ),
                    false => "exists".to_owned(),
                }),
            );
        }
    }
    findings.verdict()
}

async fn has(world: &mut World, args: &Args) -> anyhow::Result<()> {
    check_each(world, args, |target, object, findings| {
        for each in differences(args.yaml(), object) {
            findings.push(target.mismatch(
                &each.path,
                each.path.clone(),
                &each.expected,
                &each.found,
            ));
        }
    })
    .await
}

/// The path of `label KEY` or `annotation KEY`.
fn metadata_key(sort: &str, key: &str) -> Path {
    in_metadata(&[&format!("{sort}s"), key])
}

fn in_metadata(fields: &[&str]) -> Path {
    Path(
        ["metadata"]
            .iter()
            .chain(fields)
            .map(|field| Step::Field((*field).to_owned()))
            .collect(),
    )
}

async fn has_key(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let sort = if args.says("label") {
        "label"
    } else {
        "annotation"
    };
    let text = expectation(args, "key")?;
    let (key, value) = text
        .split_once('=')
        .map_or((text, None), |(key, value)| (key, Some(value)));
    let (path, wanted) = (metadata_key(sort, key), args.says("has the"));
    check_each(world, args, |target, object, findings| {
        let found = path.get(object).unwrap_or(&Value::Null);
        if wanted != (found.is_string() && value.is_none_or(|value| found == value)) {
            let mut finding = target.mismatch(
                format!("{sort} {key}"),
                path.clone(),
                &value.filter(|_| wanted).into(),
                found,
            );
            if wanted && value.is_none() {
                finding.text = target.finding(format!("has no {sort} {key}")).text;
            }
            findings.push(finding);
        }
    })
    .await
}

async fn has_finalizer(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let name = expectation(args, "name")?;
    check_each(world, args, |target, object, findings| {
        let all = object["metadata"]["finalizers"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        if all.iter().any(|each| each == name) != args.says("has the") {
            let mut finding = target.presence(format!("has the finalizers {}", Value::from(all)));
            finding.field = Some(in_metadata(&["finalizers"]));
            findings.push(finding);
        }
    })
    .await
}

async fn by_cluster(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (columns, rows) = args.table();
    ensure!(
        columns[0] == "cluster",
        "the first column must be `cluster`"
    );
    ensure!(columns.len() > 1, "the table has no column to compare");
    let path_of = |column: &String| match column.split_once(char::is_whitespace) {
        Some((sort @ ("label" | "annotation"), key)) => Ok(metadata_key(sort, key.trim())),
        Some(_) => {
            anyhow::bail!("the column `{column}` is not `label KEY`, `annotation KEY` or a path")
        }
        None => Ok(Path::parse(column)?),
    };
    let paths: Vec<Path> = columns[1..].iter().map(path_of).collect::<Result<_, _>>()?;
    let mut findings = Findings::default();
    for row in rows {
        let target = world
            .target(&world.cluster(&row[0]).await?, args.object())
            .await?;
        let Some(object) = target.get().await? else {
            findings.push(target.absent());
            continue;
        };
        for ((column, path), cell) in columns[1..].iter().zip(&paths).zip(&row[1..]) {
            let found = match path.get(&object) {
                None | Some(Value::Null) => None,
                Some(Value::String(text)) => Some(text.clone()),
                Some(other) => Some(other.to_string()),
            };
            if found.as_deref().unwrap_or_default() != cell {
                let expected = Some(cell.as_str()).filter(|cell| !cell.is_empty());
                findings.push(target.mismatch(
                    column,
                    path.clone(),
                    &expected.into(),
                    &found.into(),
                ));
            }
        }
    }
    findings.verdict()
}
