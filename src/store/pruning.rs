//! Deleting what is past its retention, a small batch at a time.

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use super::counts::Shifts;
use super::runs::id_rows;
use crate::machine::{RunId, Status};
use crate::message::Timestamp;
use crate::sql::{Rows, query};

/// The lowest id that a run accepted at this time can have.
pub(crate) fn first_id_at(time: Timestamp) -> RunId {
    RunId(Uuid::from_u128((time.0.max(0) as u128) << 80))
}

/// The oldest run that is not final, and when it began. It is one statement, so a run cannot
/// slip between two statuses unseen.
pub(crate) async fn oldest_open(
    db: &impl ConnectionTrait,
) -> Result<Option<(RunId, Timestamp)>, DbErr> {
    let oldest: Option<(Uuid, i64)> = query(
        "SELECT id, started_at FROM sagamill_runs WHERE id = (
             SELECT oldest FROM (
                 SELECT (SELECT id FROM sagamill_runs AS r WHERE r.saga = c.saga AND r.status = c.status
                         ORDER BY id LIMIT 1) AS oldest
                 FROM sagamill_counts AS c WHERE status IN ('queued', 'running', 'compensating', 'stuck')
                 GROUP BY saga, status HAVING sum(runs) > 0) AS each_status
             WHERE oldest IS NOT NULL ORDER BY oldest LIMIT 1)",
    )
    .first(db)
    .await?;
    Ok(oldest.map(|(id, started_at)| (RunId(id), Timestamp(started_at))))
}

/// Deletes a batch of runs that ended before `before`, with all that is theirs. Returns the
/// last one's id, from which the next batch goes on.
pub(crate) async fn runs(
    tx: &impl ConnectionTrait,
    (saga, status): (&str, Status),
    (after, before): (RunId, Timestamp),
    limit: i64,
) -> Result<Option<RunId>, DbErr> {
    let mut gone: Vec<(Uuid, String, Option<Uuid>)> = query(
        "DELETE FROM sagamill_runs WHERE id IN (
             SELECT id FROM sagamill_runs
             WHERE saga = $1 AND status = $2 AND id > $3 AND id < $4 AND ended_at < $5 ORDER BY id LIMIT $6)
         RETURNING id, key, token",
    )
    .bind(saga)
    .bind(<&str>::from(status))
    .bind(after.0)
    .bind(first_id_at(before).0)
    .bind(before.0)
    .bind(limit)
    .all(tx)
    .await?;
    gone.sort_unstable_by(|(_, a, _), (_, b, _)| a.cmp(b));
    let ids: Vec<RunId> = gone.iter().map(|(id, ..)| RunId(*id)).collect();
    query("DELETE FROM sagamill_inbox WHERE run IN (SELECT run FROM {rows})")
        .rows(id_rows(&ids))
        .run(tx)
        .await?;
    let tokens: Vec<Uuid> = gone.iter().filter_map(|(.., token)| *token).collect();
    query("DELETE FROM sagamill_starts WHERE token IN (SELECT token FROM {rows})")
        .rows(Rows::of(&tokens).uuid("token", |token| *token))
        .run(tx)
        .await?;
    query(
        "DELETE FROM sagamill_keys WHERE key IN (SELECT key FROM {rows}) AND open = 0
         AND NOT EXISTS (SELECT 1 FROM sagamill_runs AS left_over WHERE left_over.key = sagamill_keys.key)",
    )
    .rows(Rows::of(&gone).text("key", |(_, key, _)| key))
    .run(tx)
    .await?;
    let mut shifts = Shifts::default();
    shifts.add(saga, status, -(gone.len() as i64));
    // A slot that no committer has, so that pruning never keeps one waiting.
    shifts.apply(-2).run(tx).await?;
    Ok(ids.into_iter().max())
}

/// Deletes up to `limit` events that came before `before`, and says how many.
pub(crate) async fn events(
    db: &impl ConnectionTrait,
    before: Timestamp,
    limit: i64,
) -> Result<u64, DbErr> {
    query(
        "DELETE FROM sagamill_events WHERE (signal, id) IN (
             SELECT signal, id FROM sagamill_events WHERE received_at < $1 ORDER BY received_at LIMIT $2)",
    )
    .bind(before.0)
    .bind(limit)
    .run(db)
    .await
}
