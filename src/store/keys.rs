//! The queue of runs on each key. A key is free when it has no open run.

use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use super::{LiveRun, Streams, from_json, to_json};
use crate::machine::RunId;
use crate::message::Timestamp;
use crate::sql::{Rows, query};

/// What one commit does to each key.
#[derive(Default)]
pub(super) struct Moves<'a>(BTreeMap<&'a str, Move>);

#[derive(Default)]
struct Move {
    joining: i64,
    leaving: i64,
    /// Left by the holder, if it is among those leaving.
    streams: Option<Streams>,
}

/// The places that joining runs take.
pub(super) struct Queues(BTreeMap<String, Queue>);

struct Queue {
    last_place: i64,
    /// For the first run to join, if the key is free.
    streams: Option<Streams>,
}

impl<'a> Moves<'a> {
    pub(super) fn join(&mut self, key: &'a str) {
        self.0.entry(key).or_default().joining += 1;
    }

    pub(super) fn leave(&mut self, live: &'a LiveRun) {
        let change = self.0.entry(&live.run.key).or_default();
        change.leaving += 1;
        if let Some(streams) = &live.streams {
            change.streams = Some(streams.after(&live.run));
        }
    }

    /// Locks the keys in sorted order and moves their queues. Also returns the waiting runs
    /// whose turn it now is.
    pub(super) async fn apply(
        self,
        tx: &impl ConnectionTrait,
        now: Timestamp,
    ) -> Result<(Queues, Vec<RunId>), DbErr> {
        let moves: Vec<(&&str, &Move)> = self.0.iter().collect();
        let keys: Vec<(String, i64, i64, Option<String>)> = query(
            "INSERT INTO sagamill_keys AS k (key, accepted, open, streams, used_at)
             SELECT key, joining, joining - leaving, streams, $1 FROM {rows} WHERE true ORDER BY n
             ON CONFLICT (key) DO UPDATE SET accepted = k.accepted + excluded.accepted,
                 open = k.open + excluded.open, streams = coalesce(excluded.streams, k.streams),
                 used_at = excluded.used_at
             RETURNING key, accepted, open, streams",
        )
        .bind(now.0)
        .rows(
            Rows::of(&moves)
                .text("key", |(key, _)| **key)
                .int("joining", |(_, change)| change.joining)
                .int("leaving", |(_, change)| change.leaving)
                .opt_text("streams", |(_, change)| change.streams.as_ref().map(to_json)),
        )
        .all(tx)
        .await?;
        let (mut queues, mut left) = (BTreeMap::new(), Vec::new());
        for (key, accepted, open, streams) in keys {
            let change = &self.0[key.as_str()];
            let is_free = open == change.joining;
            if let Some(streams) = change.streams.as_ref().filter(|_| !is_free) {
                left.push((key.clone(), streams));
            }
            if change.joining > 0 {
                let streams = is_free
                    .then(|| streams.as_deref().map_or_else(|| Ok(Streams::fresh()), from_json));
                queues.insert(
                    key,
                    Queue { last_place: accepted - change.joining, streams: streams.transpose()? },
                );
            }
        }
        Ok((Queues(queues), hand_over(tx, &left, now).await?))
    }
}

impl Queues {
    /// The next place on a key that was joined, and its streams if that place holds the key.
    pub(super) fn take_place(&mut self, key: &str) -> (i64, Option<Streams>) {
        let queue = self.0.get_mut(key).expect("the key was joined");
        queue.last_place += 1;
        (queue.last_place, queue.streams.take())
    }
}

/// Gives each key to the run that has waited longest. Its timer makes the turn survive a crash.
async fn hand_over(
    tx: &impl ConnectionTrait,
    left: &[(String, &Streams)],
    now: Timestamp,
) -> Result<Vec<RunId>, DbErr> {
    let next: Vec<Uuid> = query(
        "WITH front AS MATERIALIZED (
             SELECT (SELECT id FROM sagamill_runs WHERE key = r.key AND streams IS NULL AND ended_at IS NULL
                     ORDER BY place LIMIT 1 {for_update}) AS run, counters
             FROM {rows})
         UPDATE sagamill_runs SET streams = counters, wake_at = $1, revision = revision + 1
         FROM front WHERE id = front.run RETURNING id",
    )
    .bind(super::runs::at_once(now).0)
    .rows(Rows::of(left).text("key", |(key, _)| key).text("counters", |(_, streams)| to_json(streams)))
    .all(tx)
    .await?;
    Ok(next.into_iter().map(RunId).collect())
}

/// Makes each idle key's next run begin new command streams.
pub(crate) async fn end_streams(db: &impl ConnectionTrait) -> Result<(), DbErr> {
    db.execute_unprepared("UPDATE sagamill_keys SET streams = NULL WHERE streams IS NOT NULL")
        .await
        .map(drop)
}
