//! `--on` and the flags that go with it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use fleetlab_plan::quirk::Profile;

use super::ProfileArgs;
use crate::backend::kind::Kind;
use crate::backend::local::Local;
use crate::backend::real::{Venue, interrupt};
use crate::report::shell_word;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum On {
    /// Simulated clusters, in this process
    Sim,
    /// Real etcd, kube-apiserver and kube-controller-manager processes
    Local,
    /// kind clusters in Docker, with the controller deployed in them
    Kind,
}

/// Where scenarios run.
#[derive(clap::Args)]
pub struct VenueArgs {
    /// Where to run
    #[arg(long, value_name = "BACKEND", default_value = "sim")]
    on: On,
    /// With --on local, run stock Fleet's fleet, fleetagent and fleetcontroller from this folder
    #[arg(long, value_name = "DIR")]
    fleet_bin: Option<PathBuf>,
    /// Also run on the simulator, and pass where both pass or both fail at the same step
    #[arg(long)]
    pub cross_check: bool,
    /// Leave real clusters up after a failure
    #[arg(long)]
    pub keep: bool,
}

impl VenueArgs {
    /// Whether scenarios run on real clusters.
    pub fn is_real(&self) -> bool {
        self.on != On::Sim
    }

    /// Refuses flags that mean nothing where the scenarios run.
    pub fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            self.on == On::Local || self.fleet_bin.is_none(),
            "--fleet-bin needs --on local"
        );
        ensure!(
            self.is_real() || !(self.cross_check || self.keep),
            "--cross-check and --keep need real clusters: add --on"
        );
        Ok(())
    }

    /// The real clusters, if any. Fails if a program that they need is missing.
    pub fn open(&self) -> anyhow::Result<Option<Arc<dyn Venue>>> {
        if self.is_real() {
            interrupt::catch()?;
        }
        Ok(match self.on {
            On::Sim => None,
            On::Kind => Some(Arc::new(Kind::new()?)),
            On::Local => Some(Arc::new(Local::new(self.fleet_bin.as_deref())?)),
        })
    }

    /// The name of the profile to use without `--as`. A real controller is what it is, whatever
    /// the project says.
    pub fn default_profile<'a>(&self, projects: Option<&'a str>) -> Option<&'a str> {
        match (self.is_real(), &self.fleet_bin) {
            (false, _) => projects,
            (true, Some(_)) => Some("stock"),
            (true, None) => Some("fleetlab"),
        }
    }

    /// Refuses a profile that the real controller cannot have.
    pub fn admit(&self, args: &ProfileArgs) -> anyhow::Result<()> {
        let has_quirks = !args.quirks.is_empty()
            || args
                .profile
                .as_ref()
                .is_some_and(|p| !Profile::quirks(p).is_empty());
        ensure!(
            !self.is_real() || self.fleet_bin.is_some() || !has_quirks,
            "the deployable controller has no quirks: leave out --as and --quirk, or run stock Fleet with --on local --fleet-bin DIR"
        );
        Ok(())
    }

    /// The backend's name.
    pub fn name(&self) -> String {
        clap::ValueEnum::to_possible_value(&self.on)
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    /// The flags that choose the same again, each after a space.
    pub fn flags(&self) -> String {
        let on = self.is_real().then(|| format!(" --on {}", self.name()));
        let stock = self
            .fleet_bin
            .as_ref()
            .map(|folder| format!(" --fleet-bin {}", shell_word(&folder.to_string_lossy())));
        [
            on,
            stock,
            self.cross_check.then(|| " --cross-check".to_owned()),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
