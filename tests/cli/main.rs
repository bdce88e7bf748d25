//! The `fleetlab` program, run as a user runs it.

mod accidents;
mod bad_input;
mod coverage;
mod docs;
mod editors;
mod failures;
mod helm;
mod hunting;
mod invariants;
mod manager;
mod own_steps;
mod previews;
mod reference;
mod reports;
mod running;
mod sandbox;
mod saved_forms;
mod support_table;
mod up;
mod watch;
