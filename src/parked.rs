//! Messages that could not be read, applied or sent. They are kept, listed and replayable, and
//! block nothing behind them.

use std::fmt::Display;

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use crate::limits;
use crate::message::{Record, Timestamp, fingerprint};
use crate::sql::{self, query};

/// What a parked record was meant to be, and so who replays it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kind {
    #[cfg(feature = "server")]
    Reply,
    Command,
    Event,
    Outgoing,
}

#[derive(Debug, Clone)]
pub struct Parked {
    pub id: Uuid,
    pub consumer: String,
    /// `reply`, `command`, `event` or `outgoing`.
    pub kind: String,
    pub record: Record,
    pub error: String,
    pub parked_at: Timestamp,
    /// Whether a replay was asked for and has not happened yet.
    pub replay: bool,
}

/// A record in the columns that every table holding one has.
pub(crate) struct StoredRecord {
    pub(crate) topic: String,
    pub(crate) key: Vec<u8>,
    pub(crate) headers: String,
    pub(crate) value: Vec<u8>,
}

impl StoredRecord {
    pub(crate) fn read(self) -> Result<Record, DbErr> {
        let headers = serde_json::from_str(&self.headers).map_err(sql::corrupt)?;
        Ok(Record { topic: self.topic, key: self.key, headers, value: self.value })
    }
}

/// Like [`park`], however long that takes.
pub(crate) async fn insist_on_parking(
    db: &impl ConnectionTrait,
    consumer: &str,
    kind: Kind,
    record: &Record,
    error: &str,
) {
    sql::insist("park a message", || park(db, consumer, kind, record, error)).await;
}

/// Parking the same record again only refreshes its error.
pub(crate) async fn park(
    db: &impl ConnectionTrait,
    consumer: &str,
    kind: Kind,
    record: &Record,
    error: impl Display,
) -> Result<(), DbErr> {
    let (kind, error): (&str, _) = (kind.into(), limits::shorten(&error.to_string()));
    let headers = record.headers.to_json();
    let parts = [
        consumer.as_bytes(),
        record.topic.as_bytes(),
        headers.as_bytes(),
        &record.key,
        &record.value,
    ];
    let id = fingerprint(&parts);
    query(
        "INSERT INTO sagamill_parked (id, consumer, kind, topic, key, headers, value, error, parked_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, {now})
         ON CONFLICT (id) DO UPDATE SET error = excluded.error, replay = false",
    )
    .bind(id)
    .bind(consumer)
    .bind(kind)
    .bind(&record.topic)
    .bind(record.key.clone())
    .bind(headers)
    .bind(record.value.clone())
    .bind(&error)
    .run(db)
    .await?;
    tracing::warn!(%id, kind, topic = record.topic, ?error, "parked a message");
    Ok(())
}

/// The newest first, from just past `after`. Values are cut to their first `value_bytes`.
pub async fn list(
    db: &impl ConnectionTrait,
    after: Option<(Timestamp, Uuid)>,
    limit: u32,
    value_bytes: u32,
) -> Result<Vec<Parked>, DbErr> {
    let (time, id) = after.unwrap_or((Timestamp(i64::MAX), Uuid::max()));
    type Row = (Uuid, String, String, String, i64, bool, String, Vec<u8>, String, Option<Vec<u8>>);
    let rows: Vec<Row> = query(
        "SELECT id, consumer, kind, error, parked_at, replay, topic, key, headers,
                substr(value, 1, CAST($4 AS integer))
         FROM sagamill_parked WHERE (parked_at, id) < ($1, $2)
         ORDER BY parked_at DESC, id DESC LIMIT $3",
    )
    .bind(time.0)
    .bind(id)
    .bind(i64::from(limit))
    .bind(i64::from(value_bytes))
    .all(db)
    .await?;
    let read = |(id, consumer, kind, error, parked_at, replay, topic, key, headers, value): Row| {
        let record =
            StoredRecord { topic, key, headers, value: value.unwrap_or_default() }.read()?;
        Ok(Parked { id, consumer, kind, record, error, parked_at: Timestamp(parked_at), replay })
    };
    rows.into_iter().map(read).collect()
}

/// How many there are, counted up to `most`.
pub async fn count(db: &impl ConnectionTrait, most: i64) -> Result<i64, DbErr> {
    let sql = "SELECT count(*) FROM (SELECT 1 FROM sagamill_parked ORDER BY parked_at LIMIT $1) AS parked";
    Ok(query(sql).bind(most).first(db).await?.unwrap_or_default())
}

/// Asks the message's consumer to try it again. False if there is no such message.
pub async fn replay(db: &impl ConnectionTrait, id: Uuid) -> Result<bool, DbErr> {
    Ok(query("UPDATE sagamill_parked SET replay = true WHERE id = $1").bind(id).run(db).await? > 0)
}

/// Deletes the message for good. False if there is no such message.
pub async fn discard(db: &impl ConnectionTrait, id: Uuid) -> Result<bool, DbErr> {
    Ok(query("DELETE FROM sagamill_parked WHERE id = $1").bind(id).run(db).await? > 0)
}

/// The oldest record that waits to be replayed.
pub(crate) async fn next_replay(
    db: &impl ConnectionTrait,
    consumer: &str,
    kind: Kind,
) -> Result<Option<(Uuid, Record)>, DbErr> {
    let row = query(
        "SELECT id, topic, key, headers, value FROM sagamill_parked
         WHERE replay AND consumer = $1 AND kind = $2 ORDER BY parked_at, id LIMIT 1",
    )
    .bind(consumer)
    .bind(<&str>::from(kind))
    .first(db)
    .await?;
    row.map(|(id, topic, key, headers, value)| {
        Ok((id, StoredRecord { topic, key, headers, value }.read()?))
    })
    .transpose()
}

/// Removes a replayed record, unless it was parked again meanwhile. False if it was not there.
pub(crate) async fn finish_replay(db: &impl ConnectionTrait, id: Uuid) -> Result<bool, DbErr> {
    Ok(query("DELETE FROM sagamill_parked WHERE id = $1 AND replay").bind(id).run(db).await? > 0)
}

/// Hands each record that is to be replayed to `apply`, for as long as it is polled. `apply`
/// must be safe to repeat, and parks the record again if it still fails.
pub(crate) async fn serve_replays<F: Future<Output = ()>>(
    db: &impl ConnectionTrait,
    consumer: &str,
    kind: Kind,
    apply: impl Fn(Record) -> F,
) {
    loop {
        match next_replay(db, consumer, kind).await {
            Ok(Some((id, record))) => {
                apply(record).await;
                let _ = sql::persist("finish a replay", || finish_replay(db, id)).await;
            }
            _ => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
