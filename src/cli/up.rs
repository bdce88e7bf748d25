//! `fleetlab up`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fleetlab_manifest::yaml;
use fleetlab_sim::{Builtin, Served, Simulation};
use serde_json::Value;
use tokio::task::LocalSet;

use super::ProfileArgs;
use crate::backend::SimBackend;
use crate::feature::{self, Mistake};
use crate::project::Project;
use crate::report;
use crate::runner::{self, Case, Options, Selection, Suite, Verdict};
use crate::steps::Steps;
use crate::world::World;

/// What is played when no scenario is named.
const PROJECT_FLEET: &str = "Feature: Up
  Scenario: The fleet of this project
    Given the fleet of this project
    Then nothing changes for 1 minute
";

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// Serve this scenario's fleet, as it ends or fails [default: the project's fleet]
    #[arg(value_name = "FEATURE:LINE")]
    scenario: Option<String>,
    /// Where to write the kubeconfig, once the clusters are ready. It is removed on exit
    #[arg(long, value_name = "FILE", default_value = "fleetlab.kubeconfig")]
    kubeconfig: PathBuf,
    /// Serve one empty cluster
    #[arg(long, conflicts_with_all = ["scenario", "ProfileArgs"])]
    no_controller: bool,
    /// Switch on a built-in controller of every cluster
    #[arg(long, value_name = "CONTROLLER", value_delimiter = ',', value_parser = controllers())]
    enable: Vec<Builtin>,
    /// Switch one off
    #[arg(long, value_name = "CONTROLLER", value_delimiter = ',', value_parser = controllers(), hide_possible_values = true)]
    disable: Vec<Builtin>,
    #[command(flatten)]
    profile: ProfileArgs,
    /// Decides the order of events in the scenario
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn controllers() -> impl TypedValueParser<Value = Builtin> {
    PossibleValuesParser::new(Builtin::NAMED.iter().map(|(name, _)| name)).try_map(|chosen| {
        let found = Builtin::NAMED.iter().find(|(name, _)| *name == chosen);
        found
            .map(|(_, controller)| *controller)
            .ok_or("no such controller")
    })
}

/// Runs the command.
pub fn run(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    check_replaceable(&args.kubeconfig)?;
    let run = || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime
            .enable_all()
            .start_paused(!args.no_controller)
            .build()?;
        LocalSet::new().block_on(&runtime, async {
            if args.no_controller {
                args.serve_empty().await
            } else {
                args.serve_fleet(steps).await
            }
        })
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(runner::STACK_SIZE)
            .spawn_scoped(scope, run)?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn serve_empty(&self) -> anyhow::Result<()> {
        #[expect(
            clippy::disallowed_methods,
            reason = "real programs compare timestamps with the wall clock"
        )]
        let simulation = Simulation::starting_at(self.seed, jiff::Timestamp::now());
        simulation.cluster("fleetlab");
        self.switch_controllers(&simulation);
        serve(&simulation, &self.kubeconfig).await
    }

    /// Plays the scenario on the paused clock, then lets the clock run with the controllers alive.
    async fn serve_fleet(&self, steps: &Steps) -> anyhow::Result<()> {
        let case = self.case(steps)?;
        let profile = self.profile.resolve(case.default_profile.as_deref())?;
        let backend = SimBackend::new(profile.clone(), self.seed)?;
        let simulation = backend.simulation().clone();
        let mut world = World::new(Box::new(backend), &case.root);
        let options = Options {
            seed: self.seed,
            ..Options::default()
        };
        match runner::play(
            &mut world,
            &case,
            &profile,
            &options,
            &mut Default::default(),
        )
        .await
        {
            Verdict::Passed => eprintln!("✓ {}", case.scenario.name),
            Verdict::Skipped(reason) => {
                bail!("this scenario cannot run on the simulator: {reason}")
            }
            Verdict::Failed(failure) if self.scenario.is_some() => {
                let flags = format!(
                    "{} --seed {}",
                    self.profile.flags(case.default_profile.as_deref())?,
                    self.seed
                );
                eprintln!(
                    "✗ {}\n{}\n",
                    case.scenario.name,
                    report::failure(&case.scenario, &failure, &flags)
                );
            }
            Verdict::Failed(failure) if failure.step == Some(1) => {
                eprintln!("warning: {}", failure.message)
            }
            Verdict::Failed(failure) => bail!("{}", failure.message),
        }
        self.switch_controllers(&simulation);
        tokio::time::resume();
        serve(&simulation, &self.kubeconfig).await
    }

    fn case<'a>(&self, steps: &'a Steps) -> anyhow::Result<Case<'a>> {
        let Some(place) = &self.scenario else {
            return project_case(steps);
        };
        let selection = Selection {
            paths: vec![place.clone()],
            ..Selection::default()
        };
        let Suite {
            mut cases,
            mistakes,
        } = Suite::load(&selection, steps)?;
        ensure!(mistakes.is_empty(), describe(mistakes));
        ensure!(
            cases.len() == 1,
            "{place} has {} scenarios: name one as FILE:LINE, with the line of its title or of its row of examples",
            cases.len()
        );
        Ok(cases.remove(0))
    }

    fn switch_controllers(&self, simulation: &Simulation) {
        for cluster in simulation.clusters() {
            self.enable
                .iter()
                .for_each(|controller| cluster.set_enabled(*controller, true));
            self.disable
                .iter()
                .for_each(|controller| cluster.set_enabled(*controller, false));
        }
    }
}

fn project_case(steps: &Steps) -> anyhow::Result<Case<'_>> {
    let project = Project::find(&std::env::current_dir()?)?;
    let scenario = feature::parse(Path::new("fleetlab up"), PROJECT_FLEET)
        .map_err(|mistake| describe([mistake]))?
        .remove(0);
    Ok(Case {
        steps: steps.bind(&scenario).map_err(describe)?,
        scenario,
        root: project.root,
        default_profile: project.profile,
    })
}

fn describe(mistakes: impl IntoIterator<Item = Mistake>) -> anyhow::Error {
    let mistakes: Vec<_> = mistakes
        .into_iter()
        .map(|mistake| mistake.to_string())
        .collect();
    anyhow::Error::msg(mistakes.join("\n"))
}

async fn serve(simulation: &Simulation, path: &Path) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let served = simulation.serve().await?;
    write_privately(path, &served.kubeconfig())
        .with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!(
        "Serving until Ctrl-C. In another terminal:\n  kubectl --kubeconfig {path:?} config get-contexts"
    );
    stop.await;
    // kubectl may have rewritten the file since, or a later `up` taken it over.
    let is_served = |found: String| {
        simulation
            .clusters()
            .first()
            .is_some_and(|first| found.contains(&served.url(first)))
    };
    if std::fs::read_to_string(path).is_ok_and(is_served) && check_replaceable(path).is_ok() {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

/// Refuses a file that has anything in it that this command did not put there.
fn check_replaceable(path: &Path) -> anyhow::Result<()> {
    let text = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let config = yaml::parse(&text).unwrap_or_default();
    let all = |list: &str, is_ours: fn(&Value) -> bool| {
        config[list]
            .as_array()
            .is_some_and(|items| items.iter().all(is_ours))
    };
    let is_ours = all("users", |user| user["name"] == Served::USER)
        && all("contexts", |context| {
            context["context"]["user"] == Served::USER
        })
        && all("clusters", |cluster| {
            cluster["cluster"]["server"]
                .as_str()
                .is_some_and(|url| url.starts_with("https://127.0.0.1:"))
        });
    if !is_ours && !text.is_empty() {
        bail!(
            "{} exists, and `fleetlab up` did not write it: name another file with --kubeconfig",
            path.display()
        );
    }
    Ok(())
}

/// The file appears whole, and only its owner can read the token in it.
fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// Listens from the call on, so that a signal that follows the kubeconfig at once is not fatal.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
