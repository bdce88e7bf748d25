//! Takes a world through a scenario's steps.

use std::panic::AssertUnwindSafe;

use fleetlab_plan::quirk::Profile;
use futures::FutureExt;

use super::{Case, Failure, Options, Verdict, panics};
use crate::backend::real::progress;
use crate::backend::{Skip, Unsettled};
use crate::report::{self, Recorder};
use crate::steps::{Bound, Role};
use crate::world::World;

/// Starts a world and plays a scenario in it, until it ends or a step fails. The world stays as it is then.
pub async fn play(
    world: &mut World,
    case: &Case<'_>,
    profile: &Profile,
    options: &Options,
    recorder: &mut Recorder,
) -> Verdict {
    if let Err(error) = world.start().await {
        return Failure::outside_steps(format!("{error:#}"));
    }
    for (index, step) in case.steps.iter().enumerate() {
        if !world.backend().is_deterministic() {
            let written = &case.scenario.steps[index];
            progress(format_args!(
                "{}:{}  {} {}",
                case.scenario.file.display(),
                written.line,
                written.keyword,
                written.text
            ));
        }
        let failed = |is_unmet_check, message| {
            Verdict::Failed(Failure {
                step: Some(index),
                is_unmet_check,
                message,
            })
        };
        let outcome = AssertUnwindSafe(perform(world, step, recorder))
            .catch_unwind()
            .await;
        let (reached, error) = match (panics::take(), outcome) {
            (None, Ok(Ok(()))) => continue,
            (None, Ok(Err(stop))) => stop,
            (panic, _) => {
                return failed(
                    false,
                    panic.unwrap_or_else(|| "the step panicked".to_owned()),
                );
            }
        };
        if let Some(Skip(reason)) = error.downcast_ref() {
            return Verdict::Skipped(reason.clone());
        }
        let is_unmet_check = match step.definition.role() {
            Role::Stillness if error.is::<Unsettled>() => true,
            role => role.checks() && reached && !error.is::<Unsettled>(),
        };
        return failed(
            is_unmet_check,
            report::explain(world, profile, &error, options.show_secrets).await,
        );
    }
    Verdict::Passed
}

/// An error comes with whether the step itself was reached.
async fn perform(
    world: &mut World,
    step: &Bound<'_>,
    recorder: &mut Recorder,
) -> Result<(), (bool, anyhow::Error)> {
    approach(world, step)
        .await
        .map_err(|error| (false, error))?;
    recorder.reach(world, step).await;
    let role = step.definition.role();
    let outcome = match role {
        Role::Check => check(world, step).await,
        _ => step.definition.run(world, &step.args).await,
    };
    if matches!(role, Role::Action | Role::Attempt) {
        world.backend_mut().disturb();
    }
    outcome.map_err(|error| (true, error))
}

async fn approach(world: &mut World, step: &Bound<'_>) -> anyhow::Result<()> {
    if step.definition.role() == Role::Edit && world.is_editing() {
        return Ok(());
    }
    world.commit().await?;
    if step.right_away {
        Ok(())
    } else {
        world.backend_mut().settle().await
    }
}

async fn check(world: &mut World, step: &Bound<'_>) -> anyhow::Result<()> {
    loop {
        let Err(error) = step.definition.run(world, &step.args).await else {
            return Ok(());
        };
        if step.right_away && !world.backend().is_deterministic() {
            return Err(
                Skip("a check that is made right away races with real controllers".into()).into(),
            );
        }
        if error.is::<Skip>() || !world.backend_mut().worth_rechecking().await {
            return Err(error);
        }
        world.backend_mut().settle().await?;
    }
}
