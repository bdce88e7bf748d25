//! Runs `features/` under `cargo test`: a test for each scenario, and one for the proof of its
//! `@fails-with` tags. The first scenario of each file is also run twice with one seed of chaos.
//! Every scenario must also end with what `fleetlab render` predicts.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use fleetlab::hunt::{self, Hunt};
use fleetlab::report;
use fleetlab::runner::{self, Case, Options, Outcome, Selection, Suite, Verdict};
use fleetlab::steps::Steps;
use fleetlab_plan::Profile;
use libtest_mimic::{Arguments, Failed, Trial};

static STEPS: LazyLock<Steps> = LazyLock::new(Steps::default);

/// How many deployments have been compared with their previews.
static AUDITED: AtomicUsize = AtomicUsize::new(0);

/// A scenario, and its run with no quirk, which its tests share.
struct Subject {
    case: Case<'static>,
    plain: OnceLock<Outcome>,
}

type Test = fn(&Subject) -> Result<(), Failed>;

impl Subject {
    fn passes(&self) -> Result<&Outcome, Failed> {
        let options = Options {
            audit: Some(&AUDITED),
            ..Options::default()
        };
        let run = || runner::run(&self.case, &Profile::fleetlab(), &options);
        let outcome = self.plain.get_or_init(run);
        match &outcome.verdict {
            Verdict::Passed => Ok(outcome),
            Verdict::Failed(failure) => {
                Err(report::failure(&self.case.scenario, failure, "--as fleetlab").into())
            }
            Verdict::Skipped(reason) => {
                Err(format!("the simulator must run every scenario, but {reason}").into())
            }
        }
    }

    fn fails_with_its_quirks_only(&self) -> Result<(), Failed> {
        let consulted = &self
            .passes()
            .map_err(|_| "the scenario itself fails")?
            .consulted;
        let flaws = runner::flaws(&self.case, consulted, &Options::default());
        if flaws.is_empty() {
            Ok(())
        } else {
            Err(flaws.join("\n\n").into())
        }
    }

    fn survives_chaos_repeatably(&self) -> Result<(), Failed> {
        let options = Options {
            seed: self.case.scenario.steps.len() as u64,
            keep_journal: true,
            ..Options::default()
        };
        let chaos = hunt::Args {
            chaos: true,
            ..hunt::Args::default()
        };
        let hunt = Hunt::new(&chaos, &STEPS, NonZeroUsize::MIN);
        let [first, second] =
            [(); 2].map(|()| hunt.run(&self.case, &Profile::fleetlab(), &options));
        if let Verdict::Failed(failure) = &first.verdict {
            let flags = first.replay.unwrap_or_default();
            return Err(report::failure(&self.case.scenario, failure, &flags).into());
        }
        let (first, second) = (first.journal, second.journal);
        match first.iter().zip(&second).find(|(a, b)| a != b) {
            Some((a, b)) => {
                Err(format!("one seed gave two journals, which part at:\n{a}\n{b}").into())
            }
            None if first.len() != second.len() || first.is_empty() => {
                Err("a journal is cut short".into())
            }
            None => Ok(()),
        }
    }
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<std::process::ExitCode> {
    let arguments = Arguments::from_args();
    let Suite { cases, mistakes } = Suite::load(&Selection::default(), &STEPS)?;
    anyhow::ensure!(!cases.is_empty(), "features/ has no scenario");
    let mistakes = mistakes.into_iter().map(|mistake| {
        Trial::test(
            format!("{}:{}", mistake.file.display(), mistake.line),
            move || Err(mistake.into()),
        )
    });
    let mut trials: Vec<_> = mistakes.collect();
    let mut previous_file = None;
    for case in cases {
        let opens_file =
            previous_file.replace(case.scenario.file.clone()).as_ref() != Some(&case.scenario.file);
        let subject: &Subject = Box::leak(Box::new(Subject {
            case,
            plain: OnceLock::new(),
        }));
        let name = format!(
            "{} {}",
            subject.case.scenario.place(),
            subject.case.scenario.name
        );
        let mut add = |prefix: &str, test: Test| {
            trials.push(Trial::test(format!("{prefix}{name}"), move || {
                test(subject)
            }))
        };
        add("", |subject| subject.passes().map(drop));
        add("quirks: ", Subject::fails_with_its_quirks_only);
        if opens_file {
            add("chaos: ", Subject::survives_chaos_repeatably);
        }
    }
    let all = trials.len() as u64;
    let conclusion = libtest_mimic::run(&arguments, trials);
    if conclusion.num_passed == all {
        let audited = AUDITED.load(Ordering::Relaxed);
        println!("{audited} deployments were compared with `render`");
        anyhow::ensure!(audited > 0, "nothing was compared with `render`");
    }
    Ok(conclusion.exit_code())
}
