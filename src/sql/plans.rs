//! PostgreSQL keeps a statement's plan until its tables are analysed again. One that was made for
//! a table of a few rows may read all of it, however it has grown since. So after a slow
//! statement, connections that come back to their pool forget their plans.

use std::time::{Duration, Instant};

use super::sighting::Sighting;

const SLOW: Duration = Duration::from_millis(15);
/// It lasts long enough for the statement's transaction to end.
pub(super) static SLOW_STATEMENT: Sighting = Sighting::lasting(Duration::from_millis(200));

pub(super) async fn timed<T>(statement: impl Future<Output = T>) -> T {
    let began = Instant::now();
    let outcome = statement.await;
    if began.elapsed() > SLOW {
        SLOW_STATEMENT.note();
    }
    outcome
}
