//! Runs scenarios: each in a runtime of its own, side by side on all cores.

mod cross_check;
mod ending;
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
pub(crate) use play::Meddler;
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

impl Options {
    /// The same, with another seed.
    pub fn with_seed(&self, seed: u64) -> Self {
        Self {
            seed,
            ..self.clone()
        }
    }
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
    /// The invariants that it broke, unless that is what failed it.
    pub notes: Vec<String>,
    /// The flags that repeat this run, if a hunt has chosen it among several.
    pub replay: Option<String>,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            duration: Duration::ZERO,
            consulted: Vec::new(),
            journal: Vec::new(),
            record: None,
            notes: Vec::new(),
            replay: None,
        }
    }
}

/// Runs a scenario as a profile. A panic anywhere in it fails it, and nothing else.
pub fn run(case: &Case, profile: &Profile, options: &Options) -> Outcome {
    let builder = thread::Builder::new()
        .name(case.scenario.place())
        .stack_size(STACK_SIZE);
    let ended = thread::scope(|scope| {
        let thread = builder.spawn_scoped(scope, || run_with(case, profile, options, &mut ()))?;
        let panicked = |_| anyhow::anyhow!("the scenario's thread panicked");
        thread.join().map_err(panicked)
    });
    ended.unwrap_or_else(|error| Failure::outside_steps(format!("{error:#}")).into())
}

/// Runs a scenario on this thread, which must have a stack as those of [`in_parallel`] do.
pub(crate) fn run_with(
    case: &Case,
    profile: &Profile,
    options: &Options,
    meddler: &mut dyn Meddler,
) -> Outcome {
    let (started, profile) = (Instant::now(), profile.fresh());
    let ended = panics::watching(|| run_here(case, &profile, options, meddler));
    let outcome = ended.unwrap_or_else(|error| Failure::outside_steps(format!("{error:#}")).into());
    Outcome {
        duration: started.elapsed(),
        consulted: profile.consulted(),
        ..outcome
    }
}

fn run_here(
    case: &Case,
    profile: &Profile,
    options: &Options,
    meddler: &mut dyn Meddler,
) -> anyhow::Result<Outcome> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    match options.venue {
        Some(_) => runtime.enable_all(),
        None => runtime.enable_time().start_paused(true),
    };
    let runtime = runtime.build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let backend: Box<dyn Backend> = match &options.venue {
            Some(venue) => Box::new(RealBackend::new(venue.open()?, options.keep_clusters)),
            None => Box::new(SimBackend::new(profile.clone(), options.seed)?.with_invariants()),
        };
        let mut world = World::new(backend, &case.root);
        let mut recorder = Recorder::new(&world, options.record);
        let interrupted = || Verdict::Skipped("interrupted".to_owned());
        let played = play::play_with(&mut world, case, profile, options, &mut recorder, meddler);
        let mut verdict = tokio::select! {
            biased;
            () = interrupt::comes(), if options.venue.is_some() => interrupted(),
            // Ctrl-C also reaches the child processes, whose death may be noticed first.
            verdict = played => if interrupt::has_come() { interrupted() } else { verdict },
        };
        if let (Verdict::Passed, Some(compared)) = (&verdict, options.audit) {
            let audit = crate::preview::audit::audit(&world, profile).await?;
            compared.fetch_add(audit.compared, Ordering::Relaxed);
            anyhow::ensure!(
                audit.disagreements.is_empty(),
                "`render` disagrees:\n{}",
                audit.disagreements.join("\n")
            );
        }
        let notes = ending::conclude(&mut world, &mut verdict, profile, options, meddler).await;
        let record = recorder.finish(&world, options.show_secrets).await;
        let mask = |world: &World| Mask::new(world, options.show_secrets);
        let mut journal = Vec::new();
        if options.keep_journal {
            let mask = mask(&world);
            journal = world
                .backend()
                .journal()
                .iter()
                .map(|line| mask.apply(line))
                .collect();
        }
        let is_surprise =
            |failure: &Failure| failure.step.is_none() || failure.step != options.expected_failure;
        let failure = matches!(&verdict, Verdict::Failed(failure) if is_surprise(failure))
            .then(|| mask(&world));
        let remains = world.backend_mut().finish(failure.as_ref()).await;
        if let Verdict::Failed(failure) = &mut verdict {
            failure
                .message
                .extend(remains.iter().flat_map(|note| ["\n\n", note]));
        }
        Ok(Outcome {
            journal,
            record,
            notes,
            ..verdict.into()
        })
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
            let worker = thread::Builder::new().stack_size(STACK_SIZE);
            let started = worker.spawn_scoped(scope, move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices
                    .map_while(|index| Some((index, work(items.get(index)?))))
                    .try_for_each(|done| sender.send(done).ok())
            });
            started.expect("a thread can be started");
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
