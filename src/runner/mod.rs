//! Runs scenarios: each in a thread and runtime of its own, side by side on all cores.

mod cross_check;
mod panics;
mod play;
mod prove;
mod suite;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fleetlab_plan::quirk::{Profile, Quirk};

use crate::backend::real::{RealBackend, Venue, interrupt};
use crate::backend::{Backend, SimBackend};
use crate::report::{Mask, Record, Recorder, Recording};
use crate::world::World;
pub use cross_check::cross_check;
pub use play::play;
pub use prove::{FAILS_WITH, flaws, prove};
pub use suite::{Case, Selection, Suite};

/// Templates and schemas recurse. Only the pages that are touched cost memory.
pub(crate) const STACK_SIZE: usize = 256 << 20;

/// How scenarios are run.
#[derive(Clone, Default)]
pub struct Options {
    /// Decides the order of events, and all else that is random, on the simulator.
    pub seed: u64,
    /// Leaves Secrets' data unmasked in messages.
    pub show_secrets: bool,
    /// Keeps the journal of writes in the outcome.
    pub keep_journal: bool,
    /// Keeps a record for the reports in the outcome.
    pub record: Option<Recording>,
    /// Fails a scenario whose clusters end up otherwise than `render` says, and counts the
    /// deployments compared.
    pub audit: Option<&'static AtomicUsize>,
    /// Real clusters to run on, in place of the simulator.
    pub venue: Option<Arc<dyn Venue>>,
    /// Leaves real clusters up after a failure.
    pub keep_clusters: bool,
    /// A step whose failure is no surprise, so that nothing is saved or kept for it.
    pub expected_failure: Option<usize>,
}

/// How a scenario ended.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Every step passed.
    Passed,
    /// One did not.
    Failed(Failure),
    /// The backend cannot run it, for this reason.
    Skipped(String),
}

/// Where and why a scenario failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The index of the step, unless it failed outside its steps.
    pub step: Option<usize>,
    /// Whether a check found something else than it expected, as opposed to any other trouble.
    pub is_unmet_check: bool,
    /// The difference, and why.
    pub message: String,
}

impl Failure {
    fn outside_steps(message: String) -> Verdict {
        Verdict::Failed(Self {
            step: None,
            is_unmet_check: false,
            message,
        })
    }
}

/// One run of one scenario.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// How it ended.
    pub verdict: Verdict,
    /// How long it took, by the wall clock.
    pub duration: Duration,
    /// The quirks, in force or not, at which it could have gone another way.
    pub consulted: Vec<Quirk>,
    /// Each write, if [`Options::keep_journal`] asks for them.
    pub journal: Vec<String>,
    /// What the reports need, if [`Options::record`] asks for it.
    pub record: Option<Record>,
}

/// Runs a scenario as a profile. A panic anywhere in it fails it, and nothing else.
pub fn run(case: &Case, profile: &Profile, options: &Options) -> Outcome {
    let (started, profile) = (Instant::now(), profile.fresh());
    let builder = thread::Builder::new()
        .name(case.scenario.place())
        .stack_size(STACK_SIZE);
    let ended = thread::scope(|scope| {
        let thread = builder.spawn_scoped(scope, || {
            panics::watching(|| run_here(case, &profile, options))
        })?;
        thread
            .join()
            .unwrap_or_else(|_| Err(anyhow::anyhow!("the scenario's thread panicked")))
    });
    let (verdict, journal, record) = ended.unwrap_or_else(|error| {
        (
            Failure::outside_steps(format!("{error:#}")),
            Vec::new(),
            None,
        )
    });
    Outcome {
        verdict,
        duration: started.elapsed(),
        consulted: profile.consulted(),
        journal,
        record,
    }
}

fn run_here(
    case: &Case,
    profile: &Profile,
    options: &Options,
) -> anyhow::Result<(Verdict, Vec<String>, Option<Record>)> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    match options.venue {
        Some(_) => runtime.enable_all(),
        None => runtime.enable_time().start_paused(true),
    };
    let runtime = runtime.build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let backend: Box<dyn Backend> = match &options.venue {
            Some(venue) => Box::new(RealBackend::new(venue.open()?, options.keep_clusters)),
            None => Box::new(SimBackend::new(profile.clone(), options.seed)?),
        };
        let mut world = World::new(backend, &case.root);
        let mut recorder = Recorder::new(&world, options.record);
        let interrupted = || Verdict::Skipped("interrupted".to_owned());
        let mut verdict = tokio::select! {
            biased;
            () = interrupt::comes(), if options.venue.is_some() => interrupted(),
            // Ctrl-C also reaches the child processes, whose death may be noticed first.
            verdict = play(&mut world, case, profile, options, &mut recorder) => if interrupt::has_come() { interrupted() } else { verdict },
        };
        if let (Verdict::Passed, Some(compared)) = (&verdict, options.audit) {
            let audit = crate::preview::audit::audit(&world, profile).await?;
            compared.fetch_add(audit.compared, Ordering::Relaxed);
            anyhow::ensure!(audit.disagreements.is_empty(), "`render` disagrees:\n{}", audit.disagreements.join("\n"));
        }
        let record = recorder.finish(&world, options.show_secrets).await;
        let mask = |world: &World| Mask::new(world, options.show_secrets);
        let mut journal = Vec::new();
        if options.keep_journal {
            let mask = mask(&world);
            journal = world.backend().journal().iter().map(|line| mask.apply(line)).collect();
        }
        let is_surprise = |failure: &Failure| failure.step.is_none() || failure.step != options.expected_failure;
        let failure = matches!(&verdict, Verdict::Failed(failure) if is_surprise(failure)).then(|| mask(&world));
        let notes = world.backend_mut().finish(failure.as_ref()).await;
        if let Verdict::Failed(failure) = &mut verdict {
            failure.message.extend(notes.iter().flat_map(|note| ["\n\n", note]));
        }
        Ok((verdict, journal, record))
    })
}

/// Does `work` on each item, `jobs` at a time, and hands the results to `take` in order.
/// If `take` fails, no further item is started.
pub fn in_parallel<T: Sync, R: Send, E>(
    items: &[T],
    jobs: NonZeroUsize,
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R) -> Result<(), E>,
) -> Result<(), E> {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for _ in 0..jobs.get().min(items.len()) {
            let (sender, next, work) = (sender.clone(), &next, &work);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices
                    .map_while(|index| Some((index, work(items.get(index)?))))
                    .try_for_each(|done| sender.send(done).ok())
            });
        }
        drop(sender);
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(&items[due], result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
