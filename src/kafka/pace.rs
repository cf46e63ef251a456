//! Telling a trickle from a flood. Waiting to gather work pays only in a flood.

use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_millis(20);
/// More than one caller who waits for each answer can cause in a window.
const BUSY: u32 = 40;

pub(super) struct Pace {
    window_began: Instant,
    in_window: u32,
    in_last_window: u32,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { window_began: Instant::now(), in_window: 0, in_last_window: 0 }
    }

    /// Counts one more piece of work.
    pub(super) fn is_busy_after_one(&mut self) -> bool {
        let age = self.window_began.elapsed();
        if age > WINDOW {
            let in_last_window = if age < WINDOW * 3 { self.in_window } else { 0 };
            *self = Self { in_last_window, ..Self::new() };
        }
        self.in_window += 1;
        self.in_window.max(self.in_last_window) > BUSY
    }
}
