use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Trouble on one connection that casts doubt on the others for a while.
pub(super) struct Sighting {
    lasts: Duration,
    last: Mutex<Option<Instant>>,
}

impl Sighting {
    pub(super) const fn lasting(lasts: Duration) -> Self {
        Self { lasts, last: Mutex::new(None) }
    }

    pub(super) fn note(&self) {
        *self.last.lock() = Some(Instant::now());
    }

    pub(super) fn is_recent(&self) -> bool {
        self.last.lock().is_some_and(|at| at.elapsed() < self.lasts)
    }
}
