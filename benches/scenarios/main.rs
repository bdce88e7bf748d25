//! How fast `features/` runs, and whether a seed always gives the same journal.
//!
//! If `FLEET_BIN` names the folder with Fleet's programs, a sample also runs on those.

mod beside_fleet;

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::ensure;
use fleetlab::runner::{self, Case, Options, Selection, Suite, Verdict};
use fleetlab::steps::Steps;
use fleetlab_plan::Profile;

const PROCESS_RUNS: usize = 21;
const JOURNAL_RUNS: usize = 100;

// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let steps = Steps::default();
    let cases = Suite::load(&Selection::default(), &steps)?.cases;
    ensure!(!cases.is_empty(), "features/ has no scenario");

    let (alone, mut timed) = run_all(&cases, NonZeroUsize::MIN)?;
    timed.sort_by_key(|(duration, _)| *duration);
    let [(median, typical), (slow, _), (slowest, heaviest)] =
        [50, 90, 100].map(|percent| timed[(timed.len() - 1) * percent / 100]);
    println!(
        "{} scenarios: median {median:.1?}, 90th percentile {slow:.1?}",
        cases.len()
    );
    println!("slowest: {slowest:.1?}, {}", heaviest.scenario.place());

    let cores = std::thread::available_parallelism()?;
    let (together, _) = run_all(&cases, cores)?;
    println!(
        "all of them: {alone:.2?} on one core, {together:.2?} on {cores} ({:.2}x)",
        alone.div_duration_f64(together)
    );
    println!(
        "whole process, for the median scenario: {:.1?}",
        whole_process(typical)?
    );

    let options = Options {
        keep_journal: true,
        ..Options::default()
    };
    for case in [typical, timed[(timed.len() - 1) * 9 / 10].1] {
        let journal = || runner::run(case, &Profile::fleetlab(), &options).journal;
        let first = journal();
        ensure!(
            (1..JOURNAL_RUNS).all(|_| journal() == first),
            "one seed gave two journals for {}",
            case.scenario.place()
        );
        println!(
            "{JOURNAL_RUNS} runs, one journal of {} writes: {}",
            first.len(),
            case.scenario.place()
        );
    }
    beside_fleet::compare(&cases)
}

type Timed<'a> = Vec<(Duration, &'a Case<'a>)>;

fn run_all<'a>(cases: &'a [Case], jobs: NonZeroUsize) -> anyhow::Result<(Duration, Timed<'a>)> {
    let (started, mut outcomes) = (Instant::now(), Vec::new());
    let run = |case: &Case| runner::run(case, &Profile::fleetlab(), &Options::default());
    runner::in_parallel(cases, jobs, run, |_, outcome| {
        outcomes.push(outcome);
        Ok::<_, Infallible>(())
    })?;
    let elapsed = started.elapsed();
    for (case, outcome) in cases.iter().zip(&outcomes) {
        ensure!(
            matches!(outcome.verdict, Verdict::Passed),
            "{} does not pass",
            case.scenario.place()
        );
    }
    Ok((
        elapsed,
        outcomes
            .iter()
            .map(|outcome| outcome.duration)
            .zip(cases)
            .collect(),
    ))
}

fn whole_process(case: &Case) -> anyhow::Result<Duration> {
    let mut durations = Vec::new();
    for _ in 0..PROCESS_RUNS {
        let started = Instant::now();
        let output = Command::new(env!("CARGO_BIN_EXE_fleetlab"))
            .args(["test", &case.scenario.place()])
            .output()?;
        durations.push(started.elapsed());
        ensure!(
            output.status.success(),
            "{} does not pass",
            case.scenario.place()
        );
    }
    durations.sort();
    Ok(durations[PROCESS_RUNS / 2])
}
