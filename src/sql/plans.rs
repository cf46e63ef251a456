//! PostgreSQL keeps a statement's plan until its tables are analysed again. One that was made for
//! a table of a few rows may read all of it, however it has grown since. So after a slow
//! statement, connections that come back to their pool forget their plans.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const SLOW: Duration = Duration::from_millis(15);
/// Time for the slow statement's transaction to end.
const SUSPICION: Duration = Duration::from_millis(200);

static LAST_SLOW: Mutex<Option<Instant>> = Mutex::new(None);

pub(super) async fn timed<T>(statement: impl Future<Output = T>) -> T {
    let began = Instant::now();
    let outcome = statement.await;
    if began.elapsed() > SLOW {
        *LAST_SLOW.lock() = Some(Instant::now());
    }
    outcome
}

pub(super) fn are_suspect() -> bool {
    LAST_SLOW.lock().is_some_and(|at| at.elapsed() < SUSPICION)
}
