use std::time::Duration;

use super::{RunId, Task};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A stuck run sends without end, so even `backoff: 0s` has to grow.
const LEAST_WHEN_STUCK: Duration = Duration::from_millis(1);

/// How long the broker may take to acknowledge a command before its timeout has to be moved.
/// Every timeout is this much longer, so the usual acknowledgement costs no write.
pub(super) fn prompt_allowance(timeout: Duration) -> Duration {
    (timeout / 10).min(Duration::from_secs(1))
}

/// The pause before a command's next send: doubling, capped, and up to a quarter longer.
pub(super) fn backoff(base: Duration, run: RunId, task: &Task) -> Duration {
    let (base, slow_down) =
        if task.stuck.is_some() { (base.max(LEAST_WHEN_STUCK), 3) } else { (base, 0) };
    let doublings = (task.sends - task.forgiven).saturating_sub(1).min(20) + slow_down;
    let pause = base.saturating_mul(1 << doublings).min(LONGEST_BACKOFF.max(base));
    let seed = run.0.as_u64_pair().1 ^ (u64::from(task.number) << 32 | u64::from(task.sends));
    pause + pause.mul_f64(fastrand::Rng::with_seed(seed).f64() / 4.0)
}
