//! Each run's row.

use std::sync::Arc;
use std::time::Duration;

use sea_orm::{ConnectionTrait, DbErr, FromQueryResult};
use uuid::Uuid;

use super::{LiveRun, from_json, to_json};
use crate::definition::Definition;
use crate::machine::{Run, RunId};
use crate::message::{Timestamp, TraceParent};
use crate::outbox::Shards;
use crate::sql::{Query, Rows, RowsOf, query};

/// A `wake_at` that every node sees as past, however their readings of the clock differ.
pub(crate) fn at_once(now: Timestamp) -> Timestamp {
    now - Duration::from_secs(1)
}

/// The columns that a transition changes.
fn changing<'a, T>(items: &'a [T], live: impl Fn(&'a T) -> &'a LiveRun + Copy) -> RowsOf<'a, T> {
    Rows::of(items)
        .uuid("id", |item| live(item).run.id.0)
        .int("revision", |item| live(item).revision)
        .text("status", |item| <&str>::from(live(item).run.state.status))
        .text("state", |item| to_json(&live(item).run.state))
        .opt_text("reason", |item| live(item).run.state.reason().map(to_json))
        .opt_int("ended_at", |item| live(item).run.ended_at.map(|at| at.0))
        .opt_int("wake_at", |item| live(item).wake_at.map(|at| at.0.max(0)))
}

/// With each run, its place on its key and its idempotency token.
pub(super) fn insert(runs: &[(&LiveRun, i64, Option<Uuid>)]) -> Query<'static> {
    query(
        "INSERT INTO sagamill_runs (id, revision, status, state, reason, ended_at, wake_at, place,
                                    token, shard, started_at, saga, version, key, traceparent, streams)
         SELECT id, revision, status, state, reason, ended_at, wake_at, place,
                token, shard, started_at, saga, version, key, traceparent, streams FROM {rows}",
    )
    .rows(
        changing(runs, |(live, ..)| live)
            .int("place", |(_, place, _)| *place)
            .opt_uuid("token", |(.., token)| *token)
            .int("shard", |(live, ..)| live.shard)
            .int("started_at", |(live, ..)| live.run.started_at.0)
            .text("saga", |(live, ..)| &live.run.definition.name)
            .text("version", |(live, ..)| &live.run.definition.version)
            .text("key", |(live, ..)| &live.run.key)
            .opt_text("traceparent", |(live, ..)| live.trace.map(|trace| trace.to_string()))
            .opt_text("streams", |(live, ..)| live.streams.as_ref().map(to_json)),
    )
}

/// Writes the runs whose rows are still at the revision that they were read at, and names those.
pub(super) fn update(sorted: &[&LiveRun]) -> Query<'static> {
    query(
        "UPDATE sagamill_runs SET revision = r.revision + 1, status = r.status, state = r.state,
             reason = r.reason, ended_at = r.ended_at, wake_at = r.wake_at
         FROM {rows} WHERE sagamill_runs.id = r.id AND sagamill_runs.revision = r.revision
         RETURNING sagamill_runs.id",
    )
    .rows(changing(sorted, |live| live))
}

#[derive(FromQueryResult)]
pub(crate) struct RunRow {
    pub(crate) id: Uuid,
    pub(crate) version: String,
    revision: i64,
    shard: i64,
    started_at: i64,
    ended_at: Option<i64>,
    wake_at: Option<i64>,
    key: String,
    traceparent: Option<String>,
    streams: Option<String>,
    state: String,
}

impl RunRow {
    /// The run without its data, which is in its history.
    pub(crate) fn restore(self, definition: Arc<Definition>) -> Result<LiveRun, DbErr> {
        let mut run = Run::restore(
            RunId(self.id),
            definition,
            self.key,
            Timestamp(self.started_at),
            from_json(&self.state)?,
        );
        run.ended_at = self.ended_at.map(Timestamp);
        Ok(LiveRun {
            run,
            revision: self.revision,
            shard: self.shard,
            wake_at: self.wake_at.map(Timestamp),
            trace: self.traceparent.as_deref().and_then(TraceParent::parse),
            streams: self.streams.as_deref().map(from_json).transpose()?,
        })
    }
}

pub(super) fn id_rows(ids: &[RunId]) -> Rows {
    Rows::of(ids).uuid("run", |id| id.0).into()
}

pub(crate) async fn read(db: &impl ConnectionTrait, ids: &[RunId]) -> Result<Vec<RunRow>, DbErr> {
    query(
        "SELECT id, version, revision, shard, started_at, ended_at, wake_at, key, traceparent, streams, state
         FROM {rows} JOIN sagamill_runs ON id = r.run",
    )
    .rows(id_rows(ids))
    .models(db)
    .await
}

/// Those of the runs that are final.
pub(crate) async fn ended(db: &impl ConnectionTrait, ids: &[RunId]) -> Result<Vec<RunId>, DbErr> {
    let sql = "SELECT id FROM {rows} JOIN sagamill_runs ON id = r.run WHERE ended_at IS NOT NULL";
    Ok(query(sql).rows(id_rows(ids)).all(db).await?.into_iter().map(RunId).collect())
}

/// The shards' earliest timers in a stretch of time.
pub(crate) async fn timers(
    db: &impl ConnectionTrait,
    shards: Shards,
    (from, until): (Timestamp, Timestamp),
    limit: usize,
) -> Result<Vec<(RunId, Timestamp)>, DbErr> {
    let timers: Vec<(Uuid, i64)> = query(
        "SELECT id, wake_at FROM sagamill_runs
         WHERE wake_at >= $1 AND wake_at <= $2 AND ($3 >> CAST(shard AS integer)) & 1 = 1
         ORDER BY wake_at LIMIT $4",
    )
    .bind(from.0)
    .bind(until.0)
    .bind(shards.mask())
    .bind(limit as i64)
    .all(db)
    .await?;
    Ok(timers.into_iter().map(|(id, at)| (RunId(id), Timestamp(at))).collect())
}

/// Moves the timer of a run that cannot be woken, so that it does not keep the others waiting.
pub(crate) async fn postpone(
    db: &impl ConnectionTrait,
    id: RunId,
    until: Timestamp,
) -> Result<(), DbErr> {
    let sql = "UPDATE sagamill_runs SET wake_at = $2, revision = revision + 1 WHERE id = $1 AND wake_at IS NOT NULL";
    query(sql).bind(id.0).bind(until.0).run(db).await.map(drop)
}

/// A page of the runs from before `started_before` that may have a command in flight.
pub(crate) async fn in_flight(
    db: &impl ConnectionTrait,
    started_before: Timestamp,
    after: RunId,
) -> Result<Vec<RunId>, DbErr> {
    let ids: Vec<Uuid> = query(
        r#"SELECT id FROM sagamill_runs WHERE id > $1 AND ended_at IS NULL AND started_at <= $2
           AND state LIKE '%"sent":%' ORDER BY id LIMIT 256"#,
    )
    .bind(after.0)
    .bind(started_before.0)
    .all(db)
    .await?;
    Ok(ids.into_iter().map(RunId).collect())
}
