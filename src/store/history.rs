//! The inbox of each run: every input it accepted, what that led to, and the data that came with it.

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use super::runs::id_rows;
use super::{from_json, to_json};
use crate::machine::{Record, RunId, Slot};
use crate::message::{Json, Timestamp};
use crate::sql::{self, Query, Rows, query};

/// One row that a commit wrote, by which it can be recognised afterwards.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    run: RunId,
    position: i64,
    batch: i64,
}

pub(super) fn append(records: &[(RunId, &Record)]) -> (Query<'static>, Option<Mark>) {
    let batch = fastrand::i64(1..);
    let insert = query(
        "INSERT INTO sagamill_inbox (run, position, at, batch, entries, slot, data)
         SELECT run, place, at, $1, entries, slot, data FROM {rows}",
    )
    .bind(batch)
    .rows(
        Rows::of(records)
            .uuid("run", |(run, _)| run.0)
            .int("place", |(_, record)| record.position)
            .int("at", |(_, record)| record.at.0)
            .text("entries", |(_, record)| to_json(&record.entries))
            .opt_text("slot", |(_, record)| record.kept.as_ref().map(|(slot, _)| to_json(slot)))
            .opt_text("data", |(_, record)| record.kept.as_ref().map(|(_, data)| data.as_str())),
    );
    let mark =
        |(run, record): &(RunId, &Record)| Mark { run: *run, position: record.position, batch };
    (insert, records.first().map(mark))
}

impl Mark {
    /// Whether the commit happened. Inserting the same row waits for a transaction that is still
    /// in doubt, which a read would not. The caller rolls `tx` back.
    pub(crate) async fn was_committed(self, tx: &impl ConnectionTrait) -> Result<bool, DbErr> {
        let batch: Option<i64> = query(
            "INSERT INTO sagamill_inbox AS i (run, position, at, batch, entries) VALUES ($1, $2, 0, 0, '[]')
             ON CONFLICT (run, position) DO UPDATE SET batch = i.batch RETURNING batch",
        )
        .bind(self.run.0)
        .bind(self.position)
        .first(tx)
        .await?;
        Ok(batch == Some(self.batch))
    }
}

/// A piece of a run's data as it is stored.
pub(crate) struct Kept {
    pub(crate) run: RunId,
    pub(crate) position: i64,
    slot: String,
    data: String,
}

impl Kept {
    pub(crate) fn read(self) -> Result<(Slot, Json), DbErr> {
        Ok((from_json(&self.slot)?, Json::from_stored(self.data).map_err(sql::corrupt)?))
    }
}

/// The runs' data, each run's in order.
pub(crate) async fn data(db: &impl ConnectionTrait, runs: &[RunId]) -> Result<Vec<Kept>, DbErr> {
    let mut rows: Vec<(Uuid, i64, String, String)> = query(
        "SELECT i.run, position, slot, data FROM {rows} JOIN sagamill_inbox AS i ON i.run = r.run
         WHERE slot IS NOT NULL",
    )
    .rows(id_rows(runs))
    .all(db)
    .await?;
    rows.sort_unstable_by_key(|(_, position, ..)| *position);
    Ok(rows
        .into_iter()
        .map(|(run, position, slot, data)| Kept { run: RunId(run), position, slot, data })
        .collect())
}

/// A run's records from a position on, without their data.
pub(crate) async fn read(
    db: &impl ConnectionTrait,
    run: RunId,
    from: i64,
    limit: u32,
) -> Result<Vec<Record>, DbErr> {
    let rows: Vec<(i64, i64, String)> = query(
        "SELECT position, at, entries FROM sagamill_inbox WHERE run = $1 AND position >= $2 ORDER BY position LIMIT $3",
    )
    .bind(run.0)
    .bind(from)
    .bind(i64::from(limit))
    .all(db)
    .await?;
    let read = |(position, at, entries): (i64, i64, String)| {
        Ok(Record { position, at: Timestamp(at), entries: from_json(&entries)?, kept: None })
    };
    rows.into_iter().map(read).collect()
}
