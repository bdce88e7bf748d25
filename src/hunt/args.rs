//! The flags of `fleetlab test` that start a hunt.

use clap::value_parser;

/// Days of work on many cores. More can be run in slices, with `--seed`.
const MOST_SEEDS: u64 = 10_000_000;

/// What to hunt with. The default is one plain run.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "HuntArgs")]
pub struct Args {
    /// Run each scenario with this many seeds, from --seed on, each another order of events
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..=MOST_SEEDS))]
    pub seeds: Option<u64>,
    /// Add faults, drawn from the seed, that heal before each check
    #[arg(long, group = "faulty")]
    pub chaos: bool,
    /// For each write of a scenario, run it once with a failure and once with a kill there
    #[arg(long, group = "faulty")]
    pub sweep: bool,
    /// Only the faults with these numbers, as a failure's rerun command gives them
    #[arg(long, value_name = "N,…", value_delimiter = ',', requires = "faulty")]
    pub faults: Vec<usize>,
    /// Run this many scenarios made up from the seeds, from --seed on, in place of features
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..=MOST_SEEDS))]
    #[arg(conflicts_with_all = ["Selection", "ReportArgs", "seeds", "watch"])]
    pub generate: Option<u64>,
}

impl Args {
    /// Whether a scenario is run more than once.
    pub fn repeats(&self) -> bool {
        self.seeds.is_some() || self.chaos || self.sweep
    }

    /// Whether any of the flags is given.
    pub fn is_given(&self) -> bool {
        self.repeats() || self.generate.is_some()
    }

    /// For a summary: the seeds from `first` on, and the faults.
    pub fn describe(&self, first: u64) -> String {
        let seeds = match self.seeds.or(self.generate) {
            Some(count @ 2..) => format!("seeds {first} to {}", first.wrapping_add(count - 1)),
            _ => format!("seed {first}"),
        };
        match (self.chaos, self.sweep) {
            (true, _) => format!("{seeds} and chaos"),
            (_, true) => format!("{seeds} and a fault at each write"),
            _ => seeds,
        }
    }

    /// The flag that asks for the faults again, after a space, or nothing.
    pub fn fault_flag(&self) -> &str {
        match (self.chaos, self.sweep) {
            (true, _) => " --chaos",
            (_, true) => " --sweep",
            _ => "",
        }
    }

    /// The seeds from `first` on.
    pub fn seeds_from(&self, first: u64) -> Vec<u64> {
        let count = self.seeds.or(self.generate).unwrap_or(1);
        (0..count).map(|each| first.wrapping_add(each)).collect()
    }

    pub(super) fn picks(&self, fault: usize) -> bool {
        self.faults.is_empty() || self.faults.contains(&fault)
    }
}
