//! Pauses between tries at a server that is away.

use std::fmt::Display;
use std::time::Duration;

pub(crate) struct Backoff {
    failures: u32,
    longest: Duration,
}

impl Backoff {
    pub(crate) fn up_to(longest: Duration) -> Self {
        Self { failures: 0, longest }
    }

    pub(crate) fn reset(&mut self) {
        self.failures = 0;
    }

    /// Waits, and warns ever more rarely of a failure that does not pass at once.
    pub(crate) fn after(&mut self, what: &str, error: impl Display) -> tokio::time::Sleep {
        self.failures += 1;
        if self.failures < 4 {
            tracing::debug!(%error, "could not {what}; trying again");
        } else if self.failures.is_power_of_two() {
            tracing::warn!(%error, failures = self.failures, "could not {what}; trying again");
        }
        let pause = Duration::from_millis(10 << self.failures.min(16)).min(self.longest);
        tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0))
    }
}
