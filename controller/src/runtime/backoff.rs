//! How long to wait before trying again.

use std::time::Duration;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(30);

/// Delays that double from one second to thirty.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    last: Option<Duration>,
}

impl Backoff {
    /// The delay after one more failure.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.last.map_or(FIRST, |last| LONGEST.min(last * 2));
        self.last = Some(delay);
        delay
    }
}
