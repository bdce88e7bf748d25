//! An action and a check about the team that an object belongs to.

use fleetlab::steps::{Args, Definition, Role, Steps};
use fleetlab::world::{Findings, World};
use fleetlab_manifest::object::Path;
use serde_json::{Value, json};

/// fleetlab's steps, and ours.
pub fn all() -> Steps {
    let own = vec![
        Definition::new(Role::Action, r#"ON I hand OBJECT to team "team""#, hand)
            .example(r#"on cluster "dev", I hand Namespace "shop" to team "web""#),
        Definition::new(Role::Check, r#"ON OBJECT belongs to team "team""#, belongs)
            .note("By its label `team`.")
            .example(r#"on cluster "dev", Namespace "shop" belongs to team "web""#),
    ];
    Steps::default().with("Teams", own)
}

async fn hand(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let patch = json!({"metadata": {"labels": {"team": args.text("team")}}});
    for target in world.targets(args).await? {
        target.request().merge(&patch).await?;
    }
    Ok(())
}

async fn belongs(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (field, expected) = (
        Path::parse("metadata.labels.team")?,
        json!(args.text("team")),
    );
    let mut findings = Findings::default();
    for target in world.targets(args).await? {
        let object = target.require().await?;
        let found = field.get(&object).unwrap_or(&Value::Null);
        if *found != expected {
            findings.push(target.mismatch("its team", field.clone(), &expected, found));
        }
    }
    findings.verdict()
}
