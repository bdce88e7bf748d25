//! Steps that check what an object says of itself.

use fleetlab_controller::runtime::Scope;
use serde_json::Value;

use super::expectation;
use super::properties::check_each;
use crate::backend::Skip;
use crate::steps::Role::Check;
use crate::steps::{Args, Definition};
use crate::world::status::{self, Readiness};
use crate::world::{Findings, World};

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Check, "ON OBJECT is [not ]Ready", ready)
            .note(
                "A GitRepo, HelmOp, Bundle, Cluster, workload, or any kind with a Ready condition. One that is\n\
                 Stalled, not Accepted or cannot poll is not Ready.",
            )
            .example(r#"GitRepo "shop" is Ready"#),
        Definition::new(Check, r#"ON OBJECT (reports|does not report) "text""#, reports)
            .note("Part of a message in its current status.")
            .example(r#"Bundle "shop" reports 'no entry for key "zone"'"#),
        Definition::new(Check, r#"ON OBJECT has (a|no) (Warning|Normal) event "text""#, has_event)
            .about_the_way(|_| true)
            .note("Part of the Event's message.")
            .example(r#"GitRepo "shop" has a Warning event "fleet.yaml:3""#),
    ]
}

/// Lines to put under a finding.
pub(super) fn listed(messages: &[&str]) -> String {
    messages
        .iter()
        .map(|message| format!("\n  {message}"))
        .collect()
}

async fn ready(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let wanted = !args.says("not");
    check_each(
        world,
        args,
        |target, object, findings| match status::readiness(object) {
            Readiness::Ready if wanted => {}
            Readiness::NotReady(_) if !wanted => {}
            Readiness::Ready => findings.push(target.finding("is Ready")),
            Readiness::NotReady(why) => {
                findings.push(target.finding(format!("is not Ready: {why}")))
            }
            Readiness::Meaningless => {
                findings.push(target.finding("is of a kind that is neither Ready nor not Ready"))
            }
        },
    )
    .await
}

async fn reports(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let text = expectation(args, "text")?;
    check_each(world, args, |target, object, findings| {
        let messages = status::messages(object);
        if messages.iter().any(|message| message.contains(text)) == args.says("does not") {
            findings.push(target.finding(match messages.is_empty() {
                true => "reports nothing".to_owned(),
                false => format!("reports:{}", listed(&messages)),
            }));
        }
    })
    .await
}

async fn has_event(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (text, wanted) = (expectation(args, "text")?, args.says("has a"));
    let sort = if args.says("Warning") {
        "Warning"
    } else {
        "Normal"
    };
    let mut findings = Findings::default();
    for target in world.targets(args).await? {
        if !wanted {
            target.require().await?;
        }
        let events: Vec<Value> = target
            .kube
            .list(
                &status::EVENTS,
                &Scope::all().with_fields(format!("type={sort}")),
            )
            .await?;
        let is_about = |subject: &Value| {
            subject["kind"] == *target.resource.kind
                && subject["name"] == target.key.name
                && subject["namespace"].as_str().unwrap_or_default() == target.key.namespace
        };
        let about = events
            .iter()
            .filter(|event| is_about(&event["involvedObject"]));
        let messages: Vec<_> = about
            .filter_map(|event| event["message"].as_str())
            .collect();
        if messages.iter().any(|message| message.contains(text)) != wanted {
            if wanted && sort == "Warning" && world.backend().is_stock() {
                return Err(Skip("it expects a warning that only fleetlab gives".into()).into());
            }
            findings.push(target.finding(match messages.is_empty() {
                true => format!("has no {sort} event"),
                false => format!("has the {sort} events:{}", listed(&messages)),
            }));
        }
    }
    findings.verdict()
}
