//! Ending event streams. The next event on that key begins a new one, under a new source.

use sea_orm::{ConnectionTrait, DbErr};

use crate::message::Timestamp;
use crate::sql::query;

/// Ends up to `limit` streams that have been idle since `before`, and says how many.
pub(crate) async fn end_idle(
    db: &impl ConnectionTrait,
    before: Timestamp,
    limit: i64,
) -> Result<u64, DbErr> {
    query("DELETE FROM sagamill_outbox_kept WHERE created_at < $1").bind(before.0).run(db).await?;
    query(
        "DELETE FROM sagamill_streams WHERE used_at + 0 < $1 AND (topic, key) IN (
             SELECT topic, key FROM sagamill_streams WHERE used_at < $1 ORDER BY used_at LIMIT $2)",
    )
    .bind(before.0)
    .bind(limit)
    .run(db)
    .await
}

/// A restored database would give out numbers that consumers have seen, and they would drop
/// those events as repeats. Rows that are numbered already keep their numbers.
pub(crate) async fn end_all(db: &impl ConnectionTrait) -> Result<u64, DbErr> {
    Ok(db.execute_unprepared("DELETE FROM sagamill_streams").await?.rows_affected())
}
