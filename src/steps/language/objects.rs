//! Steps that change objects, as a party other than the controller.

use anyhow::{Context, bail, ensure};
use fleetlab_controller::runtime::ApiError;
use fleetlab_manifest::yaml;
use serde_json::{Value, json};

use super::{expectation, pairs};
use crate::steps::Role::{Action, Attempt};
use crate::steps::{Args, Definition, Takes};
use crate::world::{Target, World, schemaless_crd};

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Action, "ON I apply:", apply)
            .takes(Takes::Manifests)
            .note("As another party would, never conflicting. Creates missing namespaces.")
            .example("on cluster \"dev\", I apply:\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: tuning, namespace: shop}"),
        Definition::new(Action, r#"ON I apply the file "path""#, apply_file)
            .example(r#"I apply the file "scenarios/gitrepo.yaml""#),
        Definition::new(Attempt, r#"ON applying this is refused with "text":"#, refused)
            .takes(Takes::Manifests)
            .example("applying this is refused with \"RFC 1123\":\napiVersion: v1\nkind: Namespace\nmetadata: {name: Shop}"),
        Definition::new(Action, "ON I patch OBJECT with:", patch)
            .takes(Takes::Yaml)
            .note("A JSON merge patch.")
            .example("I patch GitRepo \"shop\" with:\nspec: {paused: true}"),
        Definition::new(Action, r#"ON I (label|annotate) OBJECT with "keys""#, mark)
            .note("`old-` removes a key.")
            .example(r#"I label Cluster "dev" with "env=test, canary-""#),
        Definition::new(Action, r#"ON I (add the finalizer "name" to|remove the finalizer "name" from) OBJECT"#, finalizer)
            .example(r#"on cluster "dev", I add the finalizer "example.com/backup" to ConfigMap "shop/page""#),
        Definition::new(Action, "ON I delete OBJECT", delete)
            .note("Does not wait for finalizers.")
            .example(r#"I delete GitRepo "shop""#),
        Definition::new(Action, r#"ON the [cluster-wide ]kind "kind" is installed"#, install_kind)
            .note("A CRD with no schema.")
            .example(r#"on every cluster, the kind "Certificate.cert-manager.io/v1" is installed"#),
        Definition::new(Action, "ON the status of OBJECT becomes:", set_status)
            .takes(Takes::Yaml)
            .note("Stands in for an operator. The YAML is merged into the status.")
            .example("on cluster \"dev\", the status of Certificate \"shop/web\" becomes:\nconditions: [{type: Ready, status: \"True\"}]"),
    ]
}

async fn apply_everywhere(world: &mut World, args: &Args, objects: &[Value]) -> anyhow::Result<()> {
    for cluster in world.clusters(args.on()).await? {
        world.apply(&cluster, objects).await?;
    }
    Ok(())
}

async fn apply(world: &mut World, args: &Args) -> anyhow::Result<()> {
    apply_everywhere(world, args, args.documents()).await
}

async fn apply_file(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let path = world.root().join(args.text("path"));
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let objects = yaml::parse_manifests(&bytes);
    let objects = objects
        .map_err(|error| anyhow::anyhow!("{}:{}: {}", path.display(), error.line, error.message))?;
    ensure!(!objects.is_empty(), "{} has no objects", path.display());
    apply_everywhere(world, args, &objects).await
}

async fn refused(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let text = expectation(args, "text")?;
    for cluster in world.clusters(args.on()).await? {
        let Err(error) = world.apply(&cluster, args.documents()).await else {
            bail!("{cluster} accepted it");
        };
        let refusal = error.downcast_ref();
        if !matches!(refusal, Some(ApiError::Refused(status)) if status.message.contains(text)) {
            return Err(error.context("it failed for another reason"));
        }
    }
    Ok(())
}

/// Sends a merge patch.
pub(super) async fn merge(target: &Target, patch: &Value) -> anyhow::Result<()> {
    match target.request().merge(patch).await {
        Ok(_) => Ok(()),
        Err(error) if error.is_not_found() => Err(target.absent().into()),
        Err(error) => {
            Err(error).with_context(|| format!("{} refused the change to {target}", target.cluster))
        }
    }
}

async fn merge_everywhere(world: &World, args: &Args, patch: &Value) -> anyhow::Result<()> {
    for target in world.targets(args).await? {
        merge(&target, patch).await?;
    }
    Ok(())
}

async fn patch(world: &mut World, args: &Args) -> anyhow::Result<()> {
    merge_everywhere(world, args, args.yaml()).await
}

async fn mark(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let section = if args.says("label") {
        "labels"
    } else {
        "annotations"
    };
    merge_everywhere(
        world,
        args,
        &json!({"metadata": {section: pairs(args.text("keys"))?}}),
    )
    .await
}

async fn finalizer(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (name, adds) = (args.text("name"), args.says("add"));
    for target in world.targets(args).await? {
        let object = target.require().await?;
        let all = object["metadata"]["finalizers"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let mut others: Vec<_> = all.iter().filter(|each| *each != name).cloned().collect();
        if !adds && others.len() == all.len() {
            return Err(target
                .finding(format!("has no finalizer \"{name}\""))
                .into());
        }
        others.extend(adds.then(|| name.into()));
        merge(&target, &json!({"metadata": {"finalizers": others}})).await?;
    }
    Ok(())
}

async fn delete(world: &mut World, args: &Args) -> anyhow::Result<()> {
    for target in world.targets(args).await? {
        if !target.request().delete().await? {
            return Err(target.absent().into());
        }
    }
    Ok(())
}

async fn set_status(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let patch = json!({"status": args.yaml()});
    for target in world.targets(args).await? {
        match target.request().status().merge(&patch).await {
            // A kind with no status subresource keeps its status in the object itself.
            Err(error) if error.is_not_found() => merge(&target, &patch).await?,
            other => other.map(drop)?,
        }
    }
    Ok(())
}

async fn install_kind(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let text = args.text("kind");
    let parts = text
        .split_once('.')
        .and_then(|(kind, rest)| Some((kind, rest.split_once('/')?)));
    let (kind, (group, version)) =
        parts.with_context(|| format!("write \"Kind.group/version\", not \"{text}\""))?;
    let crd = schemaless_crd(group, version, kind, !args.says("cluster-wide"));
    apply_everywhere(world, args, &[crd]).await
}
