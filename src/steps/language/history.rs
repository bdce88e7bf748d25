//! Steps about time, and about all that has happened in a scenario.

use anyhow::{bail, ensure};
use std::time::Duration;

use crate::steps::Role::{Check, Stillness, Wait};
use crate::steps::{Args, Definition};
use crate::world::{Findings, Target, World};

/// A month: far above any timer of Fleet's, and still quick to simulate.
const LONGEST_WAIT: Duration = Duration::from_secs(31 * 24 * 3600);

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Wait, "TIME (passes|pass)", pass)
            .note("Needed only for a timer that the scenario itself made longer than a minute.")
            .example("10 minutes pass"),
        Definition::new(Stillness, "nothing changes for TIME", still)
            .note("From a settled fleet. Heartbeats, and retries that end in the same error, are not changes.")
            .example("nothing changes for 1 hour"),
        Definition::new(Check, "ON OBJECT (has never existed|was never recreated|was recreated)", lives)
            .about_the_way(|args| args.says("recreated"))
            .note("Created never, exactly once, or more than once in the whole scenario. It may be gone by now.")
            .example(r#"on cluster "dev", Deployment "shop/web" was never recreated"#),
        Definition::new(Check, "ON OBJECT was created before OBJECT", created_before)
            .note("Compares their first creations.")
            .example(r#"on cluster "dev", Deployment "shop/db" was created before Deployment "shop/web""#),
        Definition::new(Check, "ON nothing was deleted", nothing_deleted)
            .note("Of the objects that bundles deployed.")
            .example("on every cluster, nothing was deleted"),
    ]
}

/// The TIME of a step.
pub(super) fn span(args: &Args) -> anyhow::Result<Duration> {
    ensure!(
        !args.time().is_zero() && args.time() <= LONGEST_WAIT,
        "the time must be from 1 second to 744 hours"
    );
    Ok(args.time())
}

async fn pass(world: &mut World, args: &Args) -> anyhow::Result<()> {
    world.backend_mut().pass(span(args)?).await.map(drop)
}

async fn still(world: &mut World, args: &Args) -> anyhow::Result<()> {
    match world.backend_mut().pass(span(args)?).await? {
        Some(change) => bail!("something changed: {change}"),
        None => Ok(()),
    }
}

fn births(world: &World, target: &Target) -> Vec<u64> {
    world
        .backend()
        .history()
        .births(&target.cluster.label(), &target.id())
        .to_vec()
}

async fn lives(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let wanted = ["never existed", "never recreated"]
        .iter()
        .position(|claim| args.says(claim))
        .unwrap_or(2);
    let mut findings = Findings::default();
    for target in world.targets(args).await? {
        // What a cluster starts with was never seen to be created.
        let count = births(world, &target)
            .len()
            .max(target.get().await?.iter().len());
        if count.min(2) != wanted {
            findings.push(target.presence(match count {
                0 => "has never existed".to_owned(),
                1 => "was created once".to_owned(),
                _ => format!("was created {count} times"),
            }));
        }
    }
    findings.verdict()
}

async fn created_before(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let mut findings = Findings::default();
    for cluster in world.clusters(args.on()).await? {
        let first = world.target(&cluster, args.object()).await?;
        let second = world.target(&cluster, args.other_object()).await?;
        ensure!(
            first.cluster == second.cluster,
            "{first} and {second} are not on the same cluster"
        );
        match (
            births(world, &first).first(),
            births(world, &second).first(),
        ) {
            (None, _) => findings.push(first.finding("has never existed")),
            (_, None) => findings.push(second.finding("has never existed")),
            (Some(earlier), Some(later)) if earlier < later => {}
            _ => findings.push(first.finding(format!("was not created before {second}"))),
        }
    }
    findings.verdict()
}

async fn nothing_deleted(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let mut findings = Findings::default();
    for cluster in world.clusters(args.on()).await? {
        for id in world.backend().history().undeployed(&cluster.label()) {
            findings.push(format!("on {cluster}, {id} was deleted"));
        }
    }
    findings.verdict()
}
