//! Streams whose next event has not come while later ones wait.

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr};

use super::event_table::{lock_cursors, move_cursors};
use crate::message::{Sequence, Timestamp};
use crate::sql::{self, query};

/// A stream with held events. Nothing is missing if `first_missing` is past `last_missing`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub consumer: String,
    pub source: String,
    pub topic: String,
    pub key: String,
    pub first_missing: i64,
    pub last_missing: i64,
    /// How many events wait behind it.
    pub held: i64,
    pub since: Timestamp,
}

impl Gap {
    pub(super) fn is_open(&self) -> bool {
        self.first_missing <= self.last_missing
    }
}

/// The consumer's open gaps, the oldest first.
pub async fn list(
    db: &impl ConnectionTrait,
    consumer: &str,
    limit: u32,
) -> Result<Vec<Gap>, DbErr> {
    find(db, consumer, "c.sequence + 1 < w.first", 0, limit).await
}

/// Streams that can move: nothing is missing, or only their opening, for `patience_ms` already.
pub(super) async fn movable(
    db: &impl ConnectionTrait,
    consumer: &str,
    patience_ms: i64,
) -> Result<Vec<Gap>, DbErr> {
    let condition = "c.sequence + 1 = w.first OR c.sequence = 0 AND {now} - w.since > $3";
    find(db, consumer, condition, patience_ms, 256).await
}

/// Since when an event has been held that will be applied without anybody's help.
#[cfg(feature = "server")]
pub(crate) async fn oldest_passing(
    db: &impl ConnectionTrait,
    consumer: &str,
) -> Result<Option<Timestamp>, DbErr> {
    Ok(find(db, consumer, "c.sequence + 1 = w.first OR c.sequence = 0", 0, 1)
        .await?
        .first()
        .map(|gap| gap.since))
}

async fn find(
    db: &impl ConnectionTrait,
    consumer: &str,
    condition: &str,
    patience_ms: i64,
    limit: u32,
) -> Result<Vec<Gap>, DbErr> {
    let sql = format!(
        "SELECT w.source, h.topic, h.key, c.sequence + 1, w.first - 1, w.held, w.since
         FROM (SELECT source, min(sequence) AS first, count(*) AS held, min(held_at) AS since
               FROM sagamill_events_held WHERE consumer = $1 GROUP BY source) AS w
         JOIN sagamill_event_cursors AS c ON c.consumer = $1 AND c.source = w.source
         JOIN sagamill_events_held AS h ON h.consumer = $1 AND h.source = w.source AND h.sequence = w.first
         WHERE $3 >= 0 AND ({condition}) ORDER BY w.since LIMIT $2"
    );
    type Row = (String, String, Vec<u8>, i64, i64, i64, i64);
    let rows: Vec<Row> =
        query(&sql).bind(consumer).bind(i64::from(limit)).bind(patience_ms).all(db).await?;
    let read = |(source, topic, key, first_missing, last_missing, held, since): Row| Gap {
        consumer: consumer.into(),
        source,
        topic,
        key: String::from_utf8_lossy(&key).into(),
        first_missing,
        last_missing,
        held,
        since: Timestamp(since),
    };
    Ok(rows.into_iter().map(read).collect())
}

/// Gives up on the gap that starts at `first_missing`, so that the events behind it are applied.
/// One that comes from it later is parked. False if that gap is not open.
pub async fn skip(
    db: &DatabaseConnection,
    consumer: &str,
    source: &str,
    first_missing: i64,
) -> Result<bool, DbErr> {
    let tx = sql::begin_own(db).await?;
    let cursor =
        lock_cursors(&tx, consumer, &[source]).await?.first().map_or(0, |(_, cursor)| *cursor);
    let first_held: Option<Option<i64>> =
        query("SELECT min(sequence) FROM sagamill_events_held WHERE consumer = $1 AND source = $2")
            .bind(consumer)
            .bind(source)
            .first(&tx)
            .await?;
    let last_missing = first_held.flatten().unwrap_or_default() - 1;
    if first_missing != cursor + 1 || first_missing > last_missing {
        return tx.rollback().await.map(|()| false);
    }
    query("INSERT INTO sagamill_event_gaps (consumer, source, first_sequence, last_sequence) VALUES ($1, $2, $3, $4)")
        .bind(consumer)
        .bind(source)
        .bind(first_missing)
        .bind(last_missing)
        .run(&tx)
        .await?;
    move_cursors(&tx, consumer, &[(source, Sequence(last_missing))]).await?;
    sql::commit(tx).await?;
    tracing::warn!(
        consumer,
        ?source,
        first_missing,
        last_missing,
        "skipped a gap in a stream of events"
    );
    Ok(true)
}
