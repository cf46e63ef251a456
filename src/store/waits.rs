//! Events, and the runs that wait for them. An arrival and a new wait lock the same signal, so
//! whichever commits second sees the other and wakes the run.

use std::collections::BTreeSet;

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use super::runs::at_once;
use crate::machine::{RunId, TaskNumber};
use crate::message::{Event, Json, Timestamp, fingerprint};
use crate::sql::{self, Rows, query};

/// An event's type and subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Signal(Uuid);

impl Signal {
    pub(crate) fn new(event: &str, subject: &str) -> Self {
        Self(fingerprint(&[event.as_bytes(), subject.as_bytes()]))
    }
}

pub(super) type Wait = (Signal, RunId, TaskNumber);

/// Call it before any run's row is locked. Waits do not exclude each other.
pub(super) async fn lock(
    tx: &impl ConnectionTrait,
    signals: impl Iterator<Item = Signal>,
    exclusive: bool,
) -> Result<(), DbErr> {
    if !sql::is_postgres(tx) {
        return Ok(());
    }
    // By bucket, since PostgreSQL has room for only so many locks.
    let buckets = Vec::from_iter(
        signals.map(|signal| i64::from(signal.0.as_bytes()[0])).collect::<BTreeSet<_>>(),
    );
    let mode = if exclusive { "" } else { "_shared" };
    let sql = format!(
        "SELECT pg_advisory_xact_lock{mode}(hashtext('sagamill_waits'), bucket::integer) FROM {{rows}}"
    );
    query(&sql).rows(Rows::of(&buckets).int("bucket", |bucket| *bucket)).run(tx).await.map(drop)
}

fn wait_rows(waits: &[Wait]) -> Rows {
    let rows =
        Rows::of(waits).uuid("signal", |(signal, ..)| signal.0).uuid("run", |(_, run, _)| run.0);
    rows.int("task", |(.., task)| i64::from(*task)).into()
}

/// Returns the runs for which an event may be there already.
pub(super) async fn begin(
    tx: &impl ConnectionTrait,
    waits: &[Wait],
    now: Timestamp,
) -> Result<Vec<RunId>, DbErr> {
    query("INSERT INTO sagamill_waits (signal, run, task) SELECT signal, run, task FROM {rows}")
        .rows(wait_rows(waits))
        .run(tx)
        .await?;
    let woken: Vec<Uuid> = query(
        "UPDATE sagamill_runs SET wake_at = $1, revision = revision + 1 WHERE id IN (
             SELECT run FROM {rows} WHERE EXISTS (SELECT 1 FROM sagamill_events AS e WHERE e.signal = r.signal))
         RETURNING id",
    )
    .bind(at_once(now).0)
    .rows(wait_rows(waits))
    .all(tx)
    .await?;
    Ok(woken.into_iter().map(RunId).collect())
}

pub(super) async fn end(tx: &impl ConnectionTrait, waits: &[Wait]) -> Result<(), DbErr> {
    let sql = "DELETE FROM sagamill_waits WHERE {row_id} IN (
                   SELECT (SELECT {row_id} FROM sagamill_waits WHERE signal = r.signal AND run = r.run AND task = r.task)
                   FROM {rows})";
    query(sql).rows(wait_rows(waits)).run(tx).await.map(drop)
}

/// Stores the events and sets the timers of the runs that wait for them. They bear the database's own time,
/// which no node's clock is ahead of. One with an empty topic matches a wait on any. Returns how many runs that woke.
pub(crate) async fn arrive(
    tx: &impl ConnectionTrait,
    events: &[&Event],
    now: Timestamp,
) -> Result<u64, DbErr> {
    let arrivals: Vec<_> =
        events.iter().map(|event| (Signal::new(&event.name, &event.subject), *event)).collect();
    lock(tx, arrivals.iter().map(|(signal, _)| *signal), true).await?;
    let signals = || Rows::of(&arrivals).uuid("signal", |(signal, _)| signal.0);
    query("INSERT INTO sagamill_events (signal, id, topic, received_at, data) SELECT signal, id, topic, {now}, data FROM {rows}")
        .rows(signals().uuid("id", |_| Uuid::now_v7()).opt_text("topic", |(_, event)| Some(&event.topic)).text("data", |(_, event)| event.data.as_str()))
        .run(tx)
        .await?;
    query(
        "UPDATE sagamill_runs SET wake_at = $1, revision = revision + 1
         WHERE id IN (SELECT w.run FROM {rows} JOIN sagamill_waits AS w ON w.signal = r.signal)",
    )
    .bind(at_once(now).0)
    .rows(signals())
    .run(tx)
    .await
}

/// The data of the first such event since `since`.
pub(crate) async fn find(
    db: &impl ConnectionTrait,
    signal: Signal,
    topic: &str,
    since: Timestamp,
) -> Result<Option<Json>, DbErr> {
    let data: Option<String> = query(
        "SELECT data FROM sagamill_events WHERE signal = $1 AND coalesce(topic, $2) = $2 AND received_at + 0 >= $3
         ORDER BY id LIMIT 1",
    )
    .bind(signal.0)
    .bind(topic)
    .bind(since.0)
    .first(db)
    .await?;
    data.map(Json::from_stored).transpose().map_err(sql::corrupt)
}
