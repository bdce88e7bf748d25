//! A sample of the scenarios on stock Fleet itself, beside the same on its imitation.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::ensure;
use fleetlab::backend::local::Local;
use fleetlab::backend::real::OVERHEAD;
use fleetlab::runner::{self, Case, Options, Verdict};
use fleetlab_plan::Profile;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// One takes about half a minute, so only so many run, unless `SAMPLE` says otherwise.
const SAMPLE: usize = 8;

/// The seconds that the real backend has reported, by what they went on.
static SECONDS: Mutex<BTreeMap<&str, f64>> = Mutex::new(BTreeMap::new());

struct Overhead;

impl<S: Subscriber> Layer<S> for Overhead {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut Self);
    }
}

impl Visit for Overhead {
    fn record_f64(&mut self, field: &Field, seconds: f64) {
        *SECONDS.lock().unwrap().entry(field.name()).or_default() += seconds;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

/// Both sides run one scenario at a time, and must end each at the same step.
pub fn compare(cases: &[Case]) -> anyhow::Result<()> {
    let Some(programs) = std::env::var_os("FLEET_BIN").map(PathBuf::from) else {
        println!("FLEET_BIN is not set, so no scenario runs on Fleet itself");
        return Ok(());
    };
    let sample = std::env::var("SAMPLE").map_or(Ok(SAMPLE), |count| count.parse())?;
    let on_fleet = Options {
        venue: Some(Arc::new(Local::new(Some(&programs))?)),
        ..Options::default()
    };
    let overhead = Overhead.with_filter(Targets::new().with_target(OVERHEAD, Level::DEBUG));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(overhead))?;

    let (mut count, mut simulated, mut real) = (0, Duration::ZERO, Duration::ZERO);
    let mut overhead = BTreeMap::<_, f64>::new();
    for case in cases.iter().step_by(cases.len().div_ceil(sample.max(1))) {
        let ours = runner::run(case, &Profile::stock(), &Options::default());
        let options = Options {
            expected_failure: failed_step(&ours.verdict).flatten(),
            ..on_fleet.clone()
        };
        let theirs = runner::run(case, &Profile::stock(), &options);
        let seconds = std::mem::take(&mut *SECONDS.lock().unwrap());
        let place = case.scenario.place();
        if let Verdict::Skipped(reason) = &theirs.verdict {
            println!("{place} is left out: {reason}");
            continue;
        }
        ensure!(
            failed_step(&ours.verdict) == failed_step(&theirs.verdict),
            "{place} ends as {:?} when simulated, and as {:?} on Fleet",
            ours.verdict,
            theirs.verdict
        );
        println!("{place}: {:.1?} and {:.1?}", ours.duration, theirs.duration);
        (count, simulated, real) = (count + 1, simulated + ours.duration, real + theirs.duration);
        for (purpose, seconds) in seconds {
            *overhead.entry(purpose).or_default() += seconds;
        }
    }
    ensure!(count > 0, "no scenario of the sample runs on Fleet");
    let [starting, waiting] = ["starting", "waiting"].map(|it| overhead.get(it).unwrap_or(&0.0));
    let working = real.as_secs_f64() - starting - waiting;
    println!(
        "{count} scenarios: {simulated:.1?} simulated, {real:.0?} on Fleet ({:.0} times as long)",
        real.div_duration_f64(simulated)
    );
    println!(
        "of that, start-up is {starting:.0} s and quiet windows {waiting:.0} s; the other {working:.0} s are {:.0} times as long",
        working / simulated.as_secs_f64()
    );
    Ok(())
}

fn failed_step(verdict: &Verdict) -> Option<Option<usize>> {
    match verdict {
        Verdict::Failed(failure) => Some(failure.step),
        _ => None,
    }
}
