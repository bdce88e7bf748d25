//! A failed step's message: the difference, then who wrote it and where it came from.

use fleetlab_controller::runtime::Scope;
use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::quirk::Profile;
use serde_json::Value;

use super::{Mask, indent, shortened, surroundings};
use crate::backend::Version;
use crate::world::{Finding, Findings, Target, World};

const MOST_FINDINGS: usize = 8;
const MOST_NAMESAKES: usize = 5;

/// The message for a step's error, with what the fleet can tell about it.
pub async fn explain(
    world: &World,
    profile: &Profile,
    error: &anyhow::Error,
    show_secrets: bool,
) -> String {
    let mut lines = Vec::new();
    match error.downcast_ref::<Findings>() {
        None => lines.push(format!("{error:#}")),
        Some(Findings(findings)) => {
            for finding in findings.iter().take(MOST_FINDINGS) {
                lines.push(finding.text.clone());
                lines.extend(
                    provenance(world, profile, finding)
                        .await
                        .iter()
                        .map(|line| indent(line, 2)),
                );
            }
            if findings.len() > MOST_FINDINGS {
                lines.push(format!("and {} more", findings.len() - MOST_FINDINGS));
            }
        }
    }
    let mut message = lines.join("\n");
    let troubles = surroundings::troubles(world, &message).await;
    if !troubles.is_empty() {
        message += &format!("\n\nalso reported:\n{}", indent(&troubles.join("\n"), 2));
    }
    let templates = world
        .failing_templates(&profile.fresh())
        .await
        .unwrap_or_default();
    message.extend(
        templates
            .iter()
            .map(|line| format!("\n{}", indent(line, 2))),
    );
    let masked = Mask::new(world, show_secrets).apply(&message);
    let mut lines: Vec<_> = masked.lines().map(shortened).collect();
    let quirks = profile
        .consulted()
        .into_iter()
        .filter(|quirk| profile.includes(*quirk));
    for (index, quirk) in quirks.enumerate() {
        lines.extend((index == 0).then(|| "\nquirks that took effect:".to_owned()));
        lines.push(format!("  {quirk}: {}", quirk.description()));
    }
    lines.join("\n")
}

/// The write that left the object or field as it is, and the file that it came from.
async fn provenance(world: &World, profile: &Profile, finding: &Finding) -> Vec<String> {
    let Some(target) = &finding.target else {
        return Vec::new();
    };
    let versions = world.backend().versions(&target.cluster, &target.id());
    let field = finding.stored_field();
    // Without a field, the question is whether the object is there.
    let seen = |version: &'_ Version| match &field {
        Some(field) => field.get(&version.object).cloned(),
        None => version.object.is_object().then_some(Value::Null),
    };
    let now = versions.last().and_then(seen);
    let since = versions
        .iter()
        .rposition(|version| seen(version) != now)
        .map(|index| index + 1);
    let mut lines = Vec::new();
    if let Some(version) = since
        .or(now.is_some().then_some(0))
        .map(|index| &versions[index])
    {
        let verb = match (&field, &now) {
            (None, None) => "deleted",
            (None, Some(_)) => "created",
            (Some(_), None) => "removed",
            (Some(_), Some(_)) => "written",
        };
        let (seconds, tenths) = (version.time.as_secs(), version.time.subsec_millis() / 100);
        let cause = version
            .cause
            .as_ref()
            .map(|cause| format!(", for {cause}"))
            .unwrap_or_default();
        lines.push(format!(
            "{verb} at {}:{:02}.{tenths} by {}{cause}",
            seconds / 60,
            seconds % 60,
            version.actor
        ));
    }
    if finding.field.is_none() && versions.is_empty() {
        lines.extend(namesakes(target).await);
    }
    if let Some(field) = &finding.field {
        // The explanation is a courtesy: the failure stands without it.
        let origins = world
            .origins(target, field, &profile.fresh())
            .await
            .unwrap_or_default();
        lines.extend(origins);
    }
    lines
}

/// The objects that may have been meant: of that name in another namespace, or near it in the same.
async fn namesakes(target: &Target) -> Option<String> {
    let all: Vec<Value> = target
        .kube
        .list(&target.resource, &Scope::all())
        .await
        .ok()?;
    let (wanted, ids) = (&target.key, all.iter().map(ObjectId::of));
    let is_near = |name: &str| {
        name.contains(&wanted.name)
            || wanted.name.contains(name)
            || strsim::osa_distance(name, &wanted.name) <= 2
    };
    let near = ids.filter(|id| {
        id.name == wanted.name || (id.namespace == wanted.namespace && is_near(&id.name))
    });
    let names: Vec<_> = near.take(MOST_NAMESAKES).map(|id| id.to_string()).collect();
    (!names.is_empty()).then(|| format!("there is {}", names.join(", ")))
}
