//! Passwords, keys and certificates. All their randomness comes from the run's seed.

pub(super) mod certificates;
mod keys;
pub(super) mod passwords;
mod primes;

/// What making a key or hashing a password counts for in a run's budget.
const COSTLY_STEPS: usize = 200_000;
