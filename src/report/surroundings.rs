//! What else is wrong in the fleet when a step fails: statuses, Warning events and retried errors.

use fleetlab_controller::runtime::Scope;
use fleetlab_manifest::object::ObjectId;
use serde_json::Value;

use crate::backend::ClusterId;
use crate::world::World;
use crate::world::status::{self, Readiness};

const MOST_TROUBLES: usize = 8;
/// From the source towards the clusters, so that a cause comes before its effects.
const REPORTING_KINDS: [&str; 7] = [
    "GitRepository",
    "ImageRepository",
    "ImagePolicy",
    "ImageUpdateAutomation",
    "GitRepo",
    "HelmOp",
    "Bundle",
];

/// A line for each trouble that `told` does not mention yet.
pub(super) async fn troubles(world: &World, told: &str) -> Vec<String> {
    let mut all = statuses(world).await.unwrap_or_default();
    all.extend(warnings(world).await.unwrap_or_default());
    let retried = world.backend().retried_errors().into_iter();
    all.extend(retried.map(|(subject, error)| (format!("retried by {subject}"), error)));

    let (mut told, mut lines, mut more) = (told.to_owned(), Vec::new(), 0);
    for (subject, message) in all {
        if told.contains(&message) {
            continue;
        } else if lines.len() == MOST_TROUBLES {
            more += 1;
        } else {
            lines.push(format!(
                "{subject}: {}",
                message.trim_end().replace('\n', "\n  ")
            ));
            told += &message;
        }
    }
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

async fn statuses(world: &World) -> anyhow::Result<Vec<(String, String)>> {
    let (hub, mut found) = (ClusterId::management(), Vec::new());
    for kind in REPORTING_KINDS {
        for resource in world.backend().kinds(&hub, kind).await? {
            for object in world
                .kube(&hub)
                .list::<Value>(&resource, &Scope::all())
                .await?
            {
                if let Readiness::NotReady(why) = status::readiness(&object) {
                    found.push((format!("{} is not Ready", ObjectId::of(&object)), why));
                }
            }
        }
    }
    Ok(found)
}

async fn warnings(world: &World) -> anyhow::Result<Vec<(String, String)>> {
    let scope = Scope::all().with_fields("type=Warning,metadata.namespace!=kube-system");
    let events: Vec<Value> = world
        .kube(&ClusterId::management())
        .list(&status::EVENTS, &scope)
        .await?;
    let describe = |event: &Value| {
        let subject = &event["involvedObject"];
        let about = format!(
            "warning on {} {}",
            subject["kind"].as_str()?,
            subject["name"].as_str()?
        );
        Some((about, event["message"].as_str()?.to_owned()))
    };
    Ok(events.iter().filter_map(describe).collect())
}
