//! Takes a world through a scenario's steps.

use std::panic::AssertUnwindSafe;

use async_trait::async_trait;
use fleetlab_plan::quirk::Profile;
use futures::FutureExt;

use super::{Case, Failure, Options, Verdict, panics};
use crate::backend::real::progress;
use crate::backend::{Skip, Unsettled};
use crate::report::{self, Recorder};
use crate::steps::{Bound, Role};
use crate::world::World;

/// Takes part in a run, between the scenario's steps.
#[async_trait(?Send)]
pub(crate) trait Meddler {
    /// The fleet has settled, and a step is about to run.
    fn before(&mut self, _step: &Bound) {}

    /// The step with this index has run.
    async fn after(&mut self, _index: usize, _world: &mut World) -> anyhow::Result<()> {
        Ok(())
    }

    /// Whether the scenario goes on though this check is not met.
    fn excuses(&mut self, _index: usize, _step: &Bound) -> bool {
        false
    }

    /// Every step has passed on the simulator, and the fleet has settled.
    fn finish(&mut self, _world: &World) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Meddler for () {}

/// Starts a world and plays a scenario in it, until it ends or a step fails. The world stays as it is then.
pub async fn play(
    world: &mut World,
    case: &Case<'_>,
    profile: &Profile,
    options: &Options,
    recorder: &mut Recorder,
) -> Verdict {
    play_with(world, case, profile, options, recorder, &mut ()).await
}

pub(super) async fn play_with(
    world: &mut World,
    case: &Case<'_>,
    profile: &Profile,
    options: &Options,
    recorder: &mut Recorder,
    meddler: &mut dyn Meddler,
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
        let outcome = AssertUnwindSafe(perform(world, index, step, recorder, meddler))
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
    index: usize,
    step: &Bound<'_>,
    recorder: &mut Recorder,
    meddler: &mut dyn Meddler,
) -> Result<(), (bool, anyhow::Error)> {
    approach(world, step)
        .await
        .map_err(|error| (false, error))?;
    recorder.reach(world, step).await;
    let role = step.definition.role();
    meddler.before(step);
    let outcome = match role {
        Role::Check => {
            check(world, step)
                .await
                .or_else(|error| match meddler.excuses(index, step) {
                    true => Ok(()),
                    false => Err(error),
                })
        }
        Role::Stillness => {
            pause_faults(world, true);
            let outcome = step.definition.run(world, &step.args).await;
            pause_faults(world, false);
            outcome
        }
        _ => step.definition.run(world, &step.args).await,
    };
    if matches!(role, Role::Action | Role::Attempt) {
        world.backend_mut().disturb();
    }
    outcome.map_err(|error| (true, error))?;
    (meddler.after(index, world).await).map_err(|error| (false, error))
}

/// Faults heal before each check, so none strikes during one that takes time.
pub(super) fn pause_faults(world: &World, paused: bool) {
    if let Some(backend) = world.backend().simulated() {
        backend.simulation().pause_faults(paused);
    }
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
