//! `--as` and `--quirk`, which every command that plans or runs shares.

use anyhow::Context;
use fleetlab_plan::quirk::{Profile, Quirk};

/// Which Fleet to behave as.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ProfileArgs {
    /// Behave as this release: stock, fleet-0.16.1, fleet-0.11, or fleetlab for no quirks
    /// [default: the project's, else stock]
    #[arg(long = "as", value_name = "PROFILE")]
    pub profile: Option<Profile>,
    /// Also switch this quirk on (see `fleetlab quirks`)
    #[arg(long = "quirk", value_name = "NAME")]
    pub quirks: Vec<Quirk>,
}

impl ProfileArgs {
    /// The profile in force, given the name of the project's own.
    pub fn resolve(&self, project_default: Option<&str>) -> anyhow::Result<Profile> {
        let base = self.base(project_default)?;
        Ok(self.quirks.iter().fold(base, |all, quirk| all.with(*quirk)))
    }

    /// The flags that select the same profile in any project.
    pub fn flags(&self, project_default: Option<&str>) -> anyhow::Result<String> {
        let quirks = self.quirks.iter().map(|quirk| format!(" --quirk {quirk}"));
        let base = self.base(project_default)?;
        Ok(format!("--as {base}{}", quirks.collect::<String>()))
    }

    fn base(&self, project_default: Option<&str>) -> anyhow::Result<Profile> {
        match (&self.profile, project_default) {
            (Some(profile), _) => Ok(profile.fresh()),
            (None, Some(name)) => name.parse().context("cannot use `as` of fleetlab.yaml"),
            (None, None) => Ok(Profile::stock()),
        }
    }
}
