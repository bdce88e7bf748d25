//! What is judged on the simulator after a scenario's last step.

use std::time::Duration;

use fleetlab_plan::Profile;

use super::play::{Meddler, pause_faults};
use super::{Failure, Options, Verdict, panics};
use crate::report::Mask;
use crate::world::World;

/// How long a fleet is left alone at the end, to show that it stays settled.
const LINGER: Duration = Duration::from_mins(2);

/// Lets the invariants have their say. They fail a scenario that has no quirk to blame, and are
/// otherwise returned as notes.
pub(super) async fn conclude(
    world: &mut World,
    verdict: &mut Verdict,
    profile: &Profile,
    options: &Options,
    meddler: &mut dyn Meddler,
) -> Vec<String> {
    if world.backend().simulated().is_none() {
        return Vec::new();
    }
    let mut problems = Vec::new();
    let mut notes = Vec::new();
    if let Verdict::Passed = verdict {
        match come_to_rest(world, meddler).await {
            Ok(compared) => problems.extend(compared.err().map(|error| format!("{error:#}"))),
            Err(unsettled) => notes.push(format!("{unsettled:#}")),
        }
        problems.extend(panics::take());
    }
    let violations = world.backend().simulated().map(|it| it.violations());
    notes.extend(violations.iter().flatten().map(ToString::to_string));
    if problems.is_empty() && notes.is_empty() {
        return notes;
    }
    let mask = Mask::new(world, options.show_secrets);
    if profile.quirks().is_empty() {
        problems.splice(..0, notes.drain(..));
    }
    let problems = mask.apply(&problems.join("\n\n"));
    match verdict {
        _ if problems.is_empty() => {}
        Verdict::Passed => *verdict = Failure::outside_steps(problems),
        Verdict::Failed(failure) => failure.message.extend(["\n\n", &problems]),
        Verdict::Skipped(_) => {}
    }
    notes.iter().map(|note| mask.apply(note)).collect()
}

/// Fails if the fleet does not settle, and otherwise gives the meddler's opinion of it.
async fn come_to_rest(
    world: &mut World,
    meddler: &mut dyn Meddler,
) -> anyhow::Result<anyhow::Result<()>> {
    world.commit().await?;
    world.backend_mut().settle().await?;
    pause_faults(world, true);
    world.backend_mut().pass(LINGER).await?;
    world.backend_mut().settle().await?;
    Ok(meddler.finish(world))
}
