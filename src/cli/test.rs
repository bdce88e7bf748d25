//! `fleetlab test`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;

use fleetlab_plan::quirk::Profile;

use super::ProfileArgs;
use super::generated::Batch;
use super::reports::ReportArgs;
use super::venue::VenueArgs;
use crate::backend::real::{interrupt, progress};
use crate::hunt::{self, Hunt};
use crate::report::{self, Reporter};
use crate::runner::{self, Case, Options, Outcome, Selection, Suite, Verdict};
use crate::steps::Steps;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only check that the selected scenarios are well formed and their steps are known
    #[arg(long)]
    dry_run: bool,
    /// Run again whenever a file of the project changes
    #[arg(long)]
    watch: bool,
    /// How many scenarios run at once [default: one for each core; on real clusters, 1]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    venue: VenueArgs,
    /// Check that each scenario fails with the quirks of its @fails-with tags, and with no other
    #[arg(long, conflicts_with_all = ["ProfileArgs", "VenueArgs", "HuntArgs"])]
    prove_quirks: bool,
    /// Decides the order of events on the simulator
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    hunt: hunt::Args,
    /// List every write that each scenario causes
    #[arg(long)]
    journal: bool,
    /// Do not mask what Secrets hold
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    reports: ReportArgs,
}

/// Runs the command.
pub fn run(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    args.venue.validate()?;
    args.venue.admit(&args.profile)?;
    anyhow::ensure!(
        !(args.hunt.is_given() && args.venue.is_real()),
        "--seeds, --chaos, --sweep and --generate are for the simulator: leave out --on"
    );
    if args.hunt.generate.is_some() {
        return run_generated(args, steps);
    }
    if !args.watch {
        return run_once(args, steps);
    }
    anyhow::ensure!(
        !args.venue.is_real(),
        "--watch is for the simulator: leave out --on"
    );
    let outputs: Vec<_> = args.reports.paths().collect();
    super::watch::repeat(&args.selection.paths, &outputs, || run_once(args, steps))
}

fn run_generated(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    // Their checks expect a controller without quirks, whatever the project runs.
    let default = Some("fleetlab");
    let batch = Batch {
        hunt: &args.hunt,
        seeds: args.hunt.seeds_from(args.seed),
        profile: args.profile.resolve(default)?,
        profile_flags: args.profile.flags(default)?,
    };
    let options = Options {
        seed: args.seed,
        show_secrets: args.show_secrets,
        keep_journal: args.journal,
        ..Options::default()
    };
    let jobs = args
        .jobs
        .map_or_else(std::thread::available_parallelism, Ok)?;
    match args.dry_run {
        true => batch.print(),
        false => batch.run(steps, &options, jobs),
    }
}

fn run_once(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let mut reports = args.reports.open(args.venue.is_real(), args.show_secrets)?;
    let suite = Suite::load(&args.selection, steps)?;
    let with_profile = |case| Ok((case, args.profile_of(case)?));
    let cases: Vec<(&Case, Profile)> = suite
        .cases
        .iter()
        .map(with_profile)
        .collect::<anyhow::Result<_>>()?;
    let mut reporter = Reporter::default();
    if !suite.mistakes.is_empty() || cases.is_empty() {
        reporter.refuse(&suite.mistakes, cases.len());
        let reason = match suite.mistakes.is_empty() {
            true => "no scenario is selected",
            false => "nothing runs until these mistakes are fixed",
        };
        reports.refuse(&suite, reason)?;
        reporter.finish(reason)?;
        return Ok(ExitCode::FAILURE);
    }

    let options = Options {
        audit: None,
        seed: args.seed,
        show_secrets: args.show_secrets,
        keep_journal: args.journal,
        record: reports.recording(),
        venue: if args.dry_run {
            None
        } else {
            args.venue.open()?
        },
        keep_clusters: args.venue.keep,
        expected_failure: None,
    };
    let jobs = args
        .jobs
        .or(args.venue.is_real().then_some(NonZeroUsize::MIN));
    let jobs = jobs.map_or_else(std::thread::available_parallelism, Ok)?;
    let spare_jobs = NonZeroUsize::new(jobs.get() / cases.len()).unwrap_or(NonZeroUsize::MIN);
    let hunt = Hunt::new(&args.hunt, steps, spare_jobs);
    runner::in_parallel(
        &cases,
        jobs,
        |(case, profile)| args.outcome(&hunt, case, profile, &options),
        |(case, _), outcome| {
            let flags = args.rerun_flags(case, &outcome)?;
            reporter.scenario(&case.scenario, &outcome, &flags)?;
            reports.add(case, outcome, &flags);
            anyhow::Ok(())
        },
    )?;

    let profiles: BTreeSet<_> = cases.iter().map(|(_, profile)| profile.name()).collect();
    let conditions = format!(
        "as {}{}, on {}, with {}{}, in {:.2} s",
        Vec::from_iter(profiles).join(" and "),
        if args.prove_quirks {
            " and with each quirk alone"
        } else {
            ""
        },
        args.venue.name(),
        args.hunt.describe(args.seed),
        match args.hunt.repeats() {
            true => format!(", {} runs", hunt.runs()),
            false => String::new(),
        },
        started.elapsed().as_secs_f64(),
    );
    let notes = reports.finish(&conditions)?;
    let passed = reporter.finish(&(notes + &conditions))?;
    anyhow::ensure!(!interrupt::has_come(), "interrupted");
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Args {
    fn profile_of(&self, case: &Case) -> anyhow::Result<Profile> {
        match self.prove_quirks {
            true => Ok(Profile::fleetlab()),
            false => self
                .profile
                .resolve(self.venue.default_profile(case.default_profile.as_deref())),
        }
    }

    fn outcome(&self, hunt: &Hunt, case: &Case, profile: &Profile, options: &Options) -> Outcome {
        if self.dry_run || interrupt::has_come() {
            let verdict = Verdict::Skipped(
                if self.dry_run {
                    "dry run"
                } else {
                    "interrupted"
                }
                .to_owned(),
            );
            verdict.into()
        } else if self.prove_quirks {
            runner::prove(case, options)
        } else if self.venue.cross_check {
            self.announce(case, runner::cross_check(case, profile, options))
        } else {
            self.announce(case, hunt.run(case, profile, options))
        }
    }

    /// A run on real clusters is long, so its failures do not wait for its end.
    fn announce(&self, case: &Case, outcome: Outcome) -> Outcome {
        if let (Verdict::Failed(failure), true) = (&outcome.verdict, self.venue.is_real()) {
            let text = report::failure(
                &case.scenario,
                failure,
                &self.rerun_flags(case, &outcome).unwrap_or_default(),
            );
            progress(format_args!("failed: {}\n{text}\n", case.scenario.name));
        }
        outcome
    }

    fn rerun_flags(&self, case: &Case, outcome: &Outcome) -> anyhow::Result<String> {
        let profile = match self.prove_quirks {
            true => "--prove-quirks".to_owned(),
            false => self
                .profile
                .flags(self.venue.default_profile(case.default_profile.as_deref()))?,
        };
        let run = (outcome.replay.clone()).unwrap_or_else(|| format!("--seed {}", self.seed));
        Ok(format!("{profile} {run}{}", self.venue.flags()))
    }
}
