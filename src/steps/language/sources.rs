//! Steps that publish charts and images.

use anyhow::Context;
use fleetlab_controller::sources::Blob;
use fleetlab_manifest::{Files, yaml};
use fleetlab_render::helm;

use super::files::take;
use crate::backend::SourceChange;
use crate::steps::Role::Action;
use crate::steps::{Args, Definition};
use crate::world::World;

const CHART_FILE: &str = "Chart.yaml";

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Action, r#"the chart "dir"[ of REPO] is published to "url" as version "version""#, publish)
            .note("A folder of the project, or of a repository, to `http://charts.test` or `oci://registry.test/PATH`.")
            .example(r#"the chart "scenarios/web" is published to "http://charts.test" as version "1.2.0""#),
        Definition::new(Action, r#"image "image" has the (tags|tag) "tag"…"#, push)
            .note("Adds them.")
            .example(r#"image "registry.test/app" has the tags "1.0.0", "1.1.0""#),
        Definition::new(Action, r#"I push the (tags|tag) "tag"… of image "image""#, push)
            .note("The same action. Pushing a tag again gives it another digest.")
            .example(r#"I push the tag "1.2.0" of image "registry.test/app""#),
        Definition::new(Action, r#"I delete the tag "tag" of image "image""#, delete)
            .example(r#"I delete the tag "1.2.0" of image "registry.test/app""#),
    ]
}

async fn publish(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (folder, url, version) = (args.text("dir"), args.text("url"), args.text("version"));
    let tree = if args.says("REPO") {
        let repo = args.repo();
        take(
            &mut world.host_of(repo)?.files(&repo.name, &repo.branch)?,
            folder,
        )?
    } else {
        world.fixture(folder)?
    };
    let regular = |(path, blob)| match blob {
        Blob::File(bytes) => Ok((path, bytes)),
        Blob::Link(_) => Err(anyhow::anyhow!(
            "{folder}/{path} is a link, which this step cannot package"
        )),
    };
    let mut files: Files =
        helm::without_ignored(&tree.into_iter().map(regular).collect::<Result<_, _>>()?)?;
    let text = files
        .get(CHART_FILE)
        .with_context(|| format!("\"{folder}\" has no {CHART_FILE}"))?;
    let mut metadata =
        yaml::parse(text).with_context(|| format!("cannot read {folder}/{CHART_FILE}"))?;
    let name = metadata["name"]
        .as_str()
        .with_context(|| format!("{folder}/{CHART_FILE} has no name"))?
        .to_owned();
    metadata["version"] = version.into();
    files.insert(CHART_FILE.into(), yaml::to_string(&metadata).into());

    let charts = &world.backend().hosts().charts;
    let change = match charts.publish(url, &name, version, helm::package(&files)?.into())? {
        None => SourceChange::Chart,
        artifact => SourceChange::Tag {
            image: format!(
                "{}/{name}",
                url.trim_start_matches("oci://").trim_end_matches('/')
            ),
            tag: version.replace('+', "_"),
            artifact,
        },
    };
    world.backend_mut().source_changed(change).await
}

async fn push(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let image = args.text("image");
    for tag in args.texts("tag") {
        let artifact = Some(world.backend().hosts().registry.push_tag(image, tag)?);
        let change = SourceChange::Tag {
            image: image.into(),
            tag: tag.clone(),
            artifact,
        };
        world.backend_mut().source_changed(change).await?;
    }
    Ok(())
}

async fn delete(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (image, tag) = (args.text("image"), args.text("tag"));
    world.backend().hosts().registry.delete_tag(image, tag)?;
    let change = SourceChange::Tag {
        image: image.into(),
        tag: tag.into(),
        artifact: None,
    };
    world.backend_mut().source_changed(change).await
}
