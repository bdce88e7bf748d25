//! Steps for faults that strike at one request, or that pass by themselves.

use anyhow::ensure;
use fleetlab_manifest::object::ObjectId;

use crate::backend::{ClusterId, Cue, Fault, Mishap, Party, Spell, Trouble};
use crate::steps::Role::Wait;
use crate::steps::{Args, Definition, ObjectName};
use crate::world::World;

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Wait, "ON the next write to OBJECT fails with NUMBER", fail_write)
            .note("Any HTTP status code of an error. What steps write is let through.")
            .example(r#"on cluster "dev", the next write to Deployment "shop/web" fails with 409"#),
        Definition::new(Wait, "ON the NTH write to OBJECT (fails with NUMBER|loses its reply)", fail_write)
            .note("A write that loses its reply is carried out.")
            .example(r#"on cluster "dev", the 2nd write to Secret "shop/sh.helm.release.v1.web.v1" loses its reply"#),
        Definition::new(Wait, r#"ON the NTH read of any "kind" fails with NUMBER"#, fail_read)
            .note("A get, a list or a watch.")
            .example(r#"on cluster "dev", the next read of any "Secret" fails with 500"#),
        Definition::new(Wait, r#"the agent on cluster "name" dies after its next write to OBJECT"#, doom_agent)
            .note("It never sees the answer, and is restarted.")
            .example(r#"the agent on cluster "dev" dies after its next write to Deployment "shop/web""#),
        Definition::new(Wait, r#"the (controller|agent on cluster "name") dies after WRITE"#, process)
            .note("The same, at anybody's write.")
            .example(r#"the controller dies after the 2nd write to Bundle "shop""#),
        Definition::new(Wait, r#"the watches of the (controller|agent on cluster "name") (break|expire|lag for TIME)[ after WRITE]"#, process)
            .note("After an expiry everything is listed again. A watch that lags is late by up to TIME, so caches are stale.")
            .example(r#"the watches of the agent on cluster "dev" lag for 10 seconds"#),
        Definition::new(Wait, r#"cluster "name" is (offline|down|collecting no garbage) for TIME[ after WRITE]"#, cluster)
            .note("While it is down, no controller reaches its API server. Without garbage collection, no namespace is emptied either.")
            .example(r#"cluster "dev" is down for 20 seconds after the next write to ConfigMap "shop/page" on cluster "dev""#),
        Definition::new(Wait, r#"host "host" is down for TIME[ after WRITE]"#, host)
            .example(r#"host "git.test" is down for 40 seconds"#),
        Definition::new(Wait, "the registry lists only half of the tags for TIME[ after WRITE]", host)
            .example("the registry lists only half of the tags for 20 seconds"),
    ]
}

async fn arm(world: &mut World, mishap: Mishap) -> anyhow::Result<()> {
    world.backend_mut().inject(Fault::Mishap(mishap)).await
}

fn code(args: &Args) -> anyhow::Result<u16> {
    ensure!(
        (400..600).contains(&args.number()),
        "the status code of an error is from 400 to 599"
    );
    Ok(args.number().try_into()?)
}

/// A kind that is written with its group need not be served yet: a release may bring it.
async fn cue(world: &World, on: &ClusterId, name: &ObjectName, nth: u32) -> anyhow::Result<Cue> {
    let (cluster, object) = match (world.target(on, name).await, name.kind.split_once('.')) {
        (Ok(target), _) => (target.cluster.clone(), target.id()),
        (Err(_), Some((kind, group))) if world.backend().kinds(on, kind).await?.is_empty() => {
            let namespace = name.namespace.as_deref().unwrap_or("default");
            (
                on.clone(),
                ObjectId::new(group, kind, namespace, &name.name),
            )
        }
        (Err(error), _) => return Err(error),
    };
    Ok(Cue {
        cluster,
        object,
        nth,
        by_agent: None,
    })
}

async fn fail_write(world: &mut World, args: &Args) -> anyhow::Result<()> {
    for cluster in world.clusters(args.on()).await? {
        let write = cue(world, &cluster, args.object(), args.nth()).await?;
        let mishap = match args.says("loses") {
            true => Mishap::LostReply(write),
            false => {
                let code = code(args)?;
                Mishap::Refusal { write, code }
            }
        };
        arm(world, mishap).await?;
    }
    Ok(())
}

async fn fail_read(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let written = args.text("kind");
    for cluster in world.clusters(args.on()).await? {
        let any = ObjectName::new(written, "any");
        let mishap = Mishap::RefusedRead {
            kind: cue(world, &cluster, &any, 1).await?.object.kind,
            cluster,
            nth: args.nth(),
            code: code(args)?,
        };
        arm(world, mishap).await?;
    }
    Ok(())
}

async fn doom_agent(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let agent = world.cluster(args.text("name")).await?;
    let write = Cue {
        by_agent: Some(agent.clone()),
        ..cue(world, &agent, args.object(), 1).await?
    };
    let death = Trouble::Death(Party::Agent(agent));
    arm(world, Mishap::Trouble(death, Some(write))).await
}

async fn cause(world: &mut World, args: &Args, trouble: Trouble) -> anyhow::Result<()> {
    let mut after = None;
    if let Some(write) = args.write() {
        let cluster = match &write.cluster {
            Some(name) => world.cluster(name).await?,
            None => ClusterId::management(),
        };
        after = Some(cue(world, &cluster, &write.object, write.nth).await?);
    }
    arm(world, Mishap::Trouble(trouble, after)).await
}

fn spell(spell: Spell, args: &Args) -> anyhow::Result<Trouble> {
    Ok(Trouble::Spell(spell, super::history::span(args)?))
}

async fn process(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let party = match args.optional_text("name") {
        Some(name) => Party::Agent(world.cluster(name).await?),
        None => Party::Controller,
    };
    let trouble = match () {
        () if args.says("dies") => Trouble::Death(party),
        () if args.says("break") => Trouble::BrokenWatches(party),
        () if args.says("expire") => Trouble::ExpiredWatches(party),
        () => spell(Spell::StaleCaches(party), args)?,
    };
    cause(world, args, trouble).await
}

async fn cluster(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let cluster = world.cluster(args.text("name")).await?;
    let amiss = match () {
        () if args.says("offline") => Spell::Offline(cluster),
        () if args.says("down") => Spell::ServerDown(cluster),
        () => Spell::NoCollection(cluster),
    };
    cause(world, args, spell(amiss, args)?).await
}

async fn host(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let amiss = match args.optional_text("host") {
        Some(host) => Spell::HostDown(host.to_owned()),
        None => Spell::PartialTags,
    };
    cause(world, args, spell(amiss, args)?).await
}
