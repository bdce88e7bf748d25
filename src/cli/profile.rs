//! `--as` and `--quirk`, which every command that plans or runs shares.

/// Which Fleet to behave as.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ProfileArgs {
    /// Behave as this release: stock, fleet-0.16.1, fleet-0.11, or fleetlab for no quirks
    /// [default: the project's, else stock]
    #[arg(long = "as", value_name = "PROFILE")]
    pub name: Option<String>,
    /// Also switch this quirk on (see `fleetlab quirks`)
    #[arg(long = "quirk", value_name = "NAME")]
    pub quirks: Vec<String>,
}
