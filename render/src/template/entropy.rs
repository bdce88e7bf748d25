//! The time and the randomness that a template sees.

use jiff::Timestamp;

/// Where `now`, `randAlphaNum`, `genCA` and their kin get their results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entropy {
    /// Passwords and keys follow from this, so a real deployment needs one that cannot be guessed.
    pub seed: [u8; 32],
    pub now: Timestamp,
}

impl Entropy {
    /// Entropy from a short seed, for simulations and previews.
    pub fn seeded(seed: u64, now: Timestamp) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&seed.to_le_bytes());
        Self { seed: bytes, now }
    }
}

/// Which parts of its [`Entropy`] a run used, each with the first function that did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Impurity {
    pub random: Option<&'static str>,
    pub time: Option<&'static str>,
}

impl Impurity {
    /// Whether any other [`Entropy`] would have given the same result.
    pub fn is_pure(&self) -> bool {
        self.random.is_none() && self.time.is_none()
    }
}
