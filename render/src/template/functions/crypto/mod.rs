//! Passwords, keys and certificates. All their randomness comes from the run's seed.

pub(super) mod certificates;
mod keys;
pub(super) mod passwords;
mod primes;

/// What making a key or hashing a password counts for in a run's budget, in which a step takes
/// about a tenth of a microsecond.
const COSTLY_STEPS: usize = 500_000;
