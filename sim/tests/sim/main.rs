//! The simulator, as its clients see it.

mod definitions;
mod deletion;
mod differential;
mod faults;
mod journal;
mod kinds;
mod lists;
mod rbac;
mod served;
mod support;
mod watches;
mod workloads;
mod writes;
