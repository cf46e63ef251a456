use futures::future::BoxFuture;

use super::table::{Row, RowId};
use crate::message::Timestamp;

/// Whoever owns the outbox. Each future ends once its effect is durable, however long that takes.
pub(crate) trait Ledger: Send + Sync {
    /// The time that rows' `due_at` is compared with.
    fn now(&self) -> Timestamp;

    /// Told before the rows are removed, so at least once.
    fn delivered<'a>(&'a self, rows: &'a [Row]) -> BoxFuture<'a, ()>;

    /// The receiver will never take this row.
    fn refused<'a>(&'a self, row: &'a Row, cause: &'a str) -> BoxFuture<'a, ()>;

    fn remove(&self, ids: Vec<RowId>) -> BoxFuture<'_, ()>;
}

/// Carries one topic's rows to somewhere other than Kafka.
pub(crate) trait Courier: Send + Sync {
    /// How many rows it may carry at once.
    fn concurrency(&self) -> u32;

    /// Ends once the outcome, good or bad, is durable.
    fn carry<'a>(&'a self, row: &'a Row) -> BoxFuture<'a, ()>;
}
