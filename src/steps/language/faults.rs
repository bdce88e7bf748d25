//! Steps that break things, and mend them.

use anyhow::anyhow;
use clap::{Args as _, FromArgMatches};
use fleetlab_controller::runtime::Settings;

use crate::backend::{Fault, SourceChange};
use crate::steps::Role::Action;
use crate::steps::{Args, Definition};
use crate::world::World;

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(
            Action,
            r#"cluster "name" (goes offline|comes back online)"#,
            link,
        )
        .note("Cuts its agent off from the management cluster.")
        .example(r#"cluster "dev" goes offline"#),
        Definition::new(Action, "the controller restarts", restart_controller)
            .note("A kill, with no clean-up.")
            .example("the controller restarts"),
        Definition::new(
            Action,
            r#"the controller runs with "flags""#,
            configure_controller,
        )
        .note("Restarts it with these flags.")
        .example(r#"the controller runs with "--no-cross-namespace-refs""#),
        Definition::new(
            Action,
            r#"the agent on cluster "name" restarts"#,
            restart_agent,
        )
        .note("A kill, with no clean-up.")
        .example(r#"the agent on cluster "dev" restarts"#),
        Definition::new(
            Action,
            r#"(REPO|host "host") becomes (unreachable|reachable)"#,
            reach,
        )
        .example(r#"host "charts.test" becomes unreachable"#),
        Definition::new(Action, "REPO (rejects|accepts) pushes", pushes)
            .example(r#"repository "shop" rejects pushes"#),
        Definition::new(Action, r#"ON pods of image "image" (crash|run)"#, crash)
            .note("By default every pod runs.")
            .example(r#"on every cluster, pods of image "registry.test/app:2.0.0" crash"#),
    ]
}

async fn link(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let cluster = world.cluster(args.text("name")).await?;
    world
        .backend_mut()
        .inject(Fault::Link {
            cluster,
            up: args.says("online"),
        })
        .await
}

async fn restart_controller(world: &mut World, _: &Args) -> anyhow::Result<()> {
    world
        .backend_mut()
        .inject(Fault::RestartController(None))
        .await
}

async fn configure_controller(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let command =
        Settings::augment_args(clap::Command::new("fleetlab-controller").no_binary_name(true));
    // A scenario must not depend on the environment of whoever runs it.
    let command = command.mut_args(|arg| arg.env(None));
    let settings = command
        .try_get_matches_from(args.text("flags").split_whitespace())
        .and_then(|matches| Settings::from_arg_matches(&matches))
        .map_err(|error| {
            anyhow!(
                "{}",
                error
                    .to_string()
                    .trim_start_matches("error: ")
                    .lines()
                    .next()
                    .unwrap_or_default()
            )
        })?;
    world
        .backend_mut()
        .inject(Fault::RestartController(Some(settings)))
        .await
}

async fn restart_agent(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let cluster = world.cluster(args.text("name")).await?;
    world
        .backend_mut()
        .inject(Fault::RestartAgent(cluster))
        .await
}

async fn reach(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let reachable = !args.says("unreachable");
    match args.optional_text("host") {
        Some(host) => world.backend().hosts().set_reachable(host, reachable)?,
        None => world
            .host_of(args.repo())?
            .set_reachable(&args.repo().name, reachable)?,
    }
    world
        .backend_mut()
        .source_changed(SourceChange::Reachability)
        .await
}

async fn pushes(world: &mut World, args: &Args) -> anyhow::Result<()> {
    world
        .host_of(args.repo())?
        .set_accepts_pushes(&args.repo().name, args.says("accepts"))?;
    world.backend_mut().source_changed(SourceChange::Git).await
}

async fn crash(world: &mut World, args: &Args) -> anyhow::Result<()> {
    for cluster in world.clusters(args.on()).await? {
        let fault = Fault::Image {
            cluster,
            image: args.text("image").into(),
            crashes: args.says("crash"),
        };
        world.backend_mut().inject(fault).await?;
    }
    Ok(())
}
