//! `fleetlab` with a team's own steps.
//!
//! ```sh
//! cargo run --example own_steps -- steps team
//! cargo run --example own_steps -- test examples/own_steps
//! ```

mod steps;

fn main() -> std::process::ExitCode {
    fleetlab::cli::main(&steps::all())
}
