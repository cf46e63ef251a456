use std::sync::Arc;

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr, FromQueryResult};
use uuid::Uuid;

use super::shards::Shards;
use crate::limits::{self, Exceeded};
use crate::message::{Envelope, PLACEHOLDER_TYPE, Place, Sequence, Timestamp, is_topic_name};
use crate::sql::{self, Query, Rows, query};

/// A message in the outbox.
#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// Zero until it is appended.
    pub(crate) id: i64,
    pub(crate) envelope: Envelope,
    pub(crate) is_event: bool,
    /// The run that wants to hear how it went.
    pub(crate) run: Option<Uuid>,
    pub(crate) shard: i64,
    /// Until then the process that wrote the row sends it from memory, and relays leave it be.
    pub(crate) due_at: Timestamp,
    /// An acknowledgement by then is no news to its run. Not stored.
    #[cfg(feature = "server")]
    pub(crate) prompt_until: Option<Timestamp>,
    /// Why it can never be sent, if that shows before it is. Not stored.
    pub(crate) flaw: Option<String>,
}

/// A row's topic and id.
pub(crate) type RowId = (Arc<str>, i64);

impl Row {
    pub(crate) fn event(envelope: Envelope) -> Self {
        Self {
            id: 0,
            envelope,
            is_event: true,
            run: None,
            shard: 0,
            due_at: Timestamp(0),
            #[cfg(feature = "server")]
            prompt_until: None,
            flaw: None,
        }
    }
}

/// Why no broker could take this message.
pub(super) fn flaw(envelope: &Envelope) -> Option<String> {
    let longest_name = envelope.key.len().max(envelope.subject.as_ref().map_or(0, String::len));
    if !is_topic_name(&envelope.topic) {
        Some(format!("{:?} is not a legal Kafka topic name", limits::shorten(&envelope.topic)))
    } else if envelope.data.len() > limits::PAYLOAD_BYTES {
        Some(Exceeded::Payload(envelope.data.len()).to_string())
    } else {
        (longest_name > limits::KEY_BYTES).then(|| Exceeded::Key(longest_name).to_string())
    }
}

/// Inserts the rows and gives them their ids. The writes `alongside` share the round trip.
pub(crate) async fn append(
    tx: &impl ConnectionTrait,
    rows: &mut [Row],
    mut alongside: Vec<Query<'_>>,
) -> Result<(), DbErr> {
    let insert = query(
        "INSERT INTO sagamill_outbox (topic, key, type, data, subject, headers, message_id,
                                      created_at, source, sequence, is_event, run, shard, due_at)
         SELECT topic, key, type, data, subject, headers, message_id,
                created_at, source, sequence, is_event = 1, run, shard, due_at
         FROM {rows} ORDER BY n RETURNING id",
    )
    .rows(
        Rows::of(rows)
            .text("topic", |row| &row.envelope.topic)
            .text("key", |row| &row.envelope.key)
            .text("type", |row| &row.envelope.name)
            .text("data", |row| &row.envelope.data)
            .opt_text("subject", |row| row.envelope.subject.as_ref())
            .text("headers", |row| row.envelope.headers.to_json())
            .text("message_id", |row| &row.envelope.id)
            .int("created_at", |row| row.envelope.time.0)
            .opt_text("source", |row| row.envelope.place.as_ref().map(|place| &place.source))
            .opt_int("sequence", |row| row.envelope.place.as_ref().map(|place| place.sequence.0))
            .int("is_event", |row| row.is_event.into())
            .opt_uuid("run", |row| row.run)
            .int("shard", |row| row.shard)
            .int("due_at", |row| row.due_at.0),
    );
    alongside.push(insert);
    let mut ids: Vec<i64> = sql::together(tx, alongside).await?;
    // Ids rise in the order of insertion, whatever order they are returned in.
    ids.sort_unstable();
    rows.iter_mut().zip(ids).for_each(|(row, id)| row.id = id);
    Ok(())
}

fn id_rows(ids: &[RowId]) -> Rows {
    Rows::of(ids).text("topic", |(topic, _)| &**topic).int("id", |(_, id)| *id).into()
}

pub(crate) fn removal(ids: &[RowId]) -> Query<'static> {
    query(
        "DELETE FROM sagamill_outbox WHERE {row_id} IN (
             SELECT (SELECT {row_id} FROM sagamill_outbox WHERE topic = r.topic AND id = r.id) FROM {rows})",
    )
    .rows(id_rows(ids))
}

/// The topics that have rows. It costs one index probe a topic, however deep the outbox is.
pub(super) async fn topics(db: &impl ConnectionTrait) -> Result<Vec<String>, DbErr> {
    query(
        "WITH RECURSIVE found (topic) AS (
             SELECT (SELECT topic FROM sagamill_outbox ORDER BY topic LIMIT 1)
             UNION ALL
             SELECT (SELECT o.topic FROM sagamill_outbox AS o WHERE o.topic > found.topic
                     ORDER BY o.topic LIMIT 1)
             FROM found WHERE found.topic IS NOT NULL)
         SELECT topic FROM found WHERE topic IS NOT NULL",
    )
    .all(db)
    .await
}

/// Which rows are a relay's to send.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub(super) shards: Shards,
    pub(super) now: Timestamp,
    /// Whoever wrote rows before this may be dead, so they are not left to it.
    pub(super) taken_over_at: Timestamp,
    pub(super) commands: bool,
    pub(super) events: bool,
}

/// The ids and sizes of a topic's oldest rows. A small command is mostly headers and ids.
pub(super) async fn due(
    db: &impl ConnectionTrait,
    topic: &str,
    share: Share,
    limit: usize,
) -> Result<Vec<(i64, i64)>, DbErr> {
    query(
        "SELECT id, CAST(octet_length(data) + CASE WHEN is_event THEN 0 ELSE 2048 END AS bigint) FROM sagamill_outbox
         WHERE topic = $1 AND ($2 >> CAST(shard AS integer)) & 1 = 1
           AND (due_at <= $3 OR created_at <= $4) AND CASE WHEN is_event THEN $5 ELSE $6 END
         ORDER BY id LIMIT $7",
    )
    .bind(topic)
    .bind(share.shards.mask())
    .bind(share.now.0)
    .bind(share.taken_over_at.0)
    .bind(share.events)
    .bind(share.commands)
    .bind(limit as i64)
    .all(db)
    .await
}

#[derive(FromQueryResult)]
struct Stored {
    id: i64,
    key: String,
    name: String,
    data: String,
    subject: Option<String>,
    headers: String,
    message_id: String,
    created_at: i64,
    source: Option<String>,
    sequence: Option<i64>,
    is_event: bool,
    run: Option<Uuid>,
    shard: i64,
}

/// Reads those of the rows that still exist, in order.
pub(super) async fn read(
    tx: &impl ConnectionTrait,
    topic: &str,
    ids: &[i64],
) -> Result<Vec<Row>, DbErr> {
    let stored: Vec<Stored> = query(
        "SELECT o.id, key, type AS name, data, subject, headers, message_id, created_at, source,
                sequence, is_event, run, shard
         FROM {rows} CROSS JOIN sagamill_outbox AS o
         WHERE o.{row_id} = (SELECT {row_id} FROM sagamill_outbox WHERE topic = $1 AND id = r.id)
         ORDER BY n",
    )
    .bind(topic)
    .rows(Rows::of(ids).int("id", |id| *id))
    .models(tx)
    .await?;
    let read = |row: Stored| {
        let headers = serde_json::from_str(&row.headers);
        let bad_headers = headers
            .as_ref()
            .err()
            .map(|cause| format!("its headers should be a JSON object of strings: {cause}"));
        let envelope = Envelope {
            topic: topic.into(),
            key: row.key,
            id: row.message_id,
            name: row.name,
            time: Timestamp(row.created_at),
            subject: row.subject,
            place: row
                .source
                .zip(row.sequence)
                .map(|(source, number)| Place { source, sequence: Sequence(number) }),
            headers: headers.unwrap_or_default(),
            data: row.data,
        };
        let flaw = bad_headers.or_else(|| flaw(&envelope));
        Row {
            id: row.id,
            is_event: row.is_event,
            run: row.run,
            shard: row.shard,
            flaw,
            ..Row::event(envelope)
        }
    };
    Ok(stored.into_iter().map(read).collect())
}

/// Empties a numbered event that the broker refused, so that its stream has no gap.
pub(super) async fn leave_placeholder(db: &impl ConnectionTrait, row: &Row) -> Result<(), DbErr> {
    query(
        "UPDATE sagamill_outbox SET type = $3, data = '{}', headers = '{}', subject = NULL, run = NULL
         WHERE topic = $1 AND id = $2",
    )
    .bind(&row.envelope.topic)
    .bind(row.id)
    .bind(PLACEHOLDER_TYPE)
    .run(db)
    .await
    .map(drop)
}

/// Copies events that the embedded broker took, to send them again when it has restarted.
pub(super) async fn keep(db: &impl ConnectionTrait, ids: &[RowId]) -> Result<(), DbErr> {
    query(
        "INSERT INTO sagamill_outbox_kept SELECT o.* FROM {rows}
         JOIN sagamill_outbox AS o ON o.topic = r.topic AND o.id = r.id WHERE o.is_event",
    )
    .rows(id_rows(ids))
    .run(db)
    .await
    .map(drop)
}

pub(super) async fn restore_kept(db: &DatabaseConnection) -> Result<(), DbErr> {
    let tx = sql::begin(db).await?;
    query(
        "INSERT INTO sagamill_outbox (topic, key, type, data, subject, headers, message_id,
                                      created_at, source, sequence, shard)
         SELECT topic, key, type, data, subject, headers, message_id, created_at, source, sequence, shard
         FROM sagamill_outbox_kept ORDER BY id",
    )
    .run(&tx)
    .await?;
    query("DELETE FROM sagamill_outbox_kept").run(&tx).await?;
    sql::commit(tx).await
}

/// The ids of a run's messages that their receivers have not acknowledged.
#[cfg(feature = "server")]
pub(crate) async fn unsent_of_run(
    db: &impl ConnectionTrait,
    run: Uuid,
) -> Result<Vec<String>, DbErr> {
    query("SELECT message_id FROM sagamill_outbox WHERE run = $1").bind(run).all(db).await
}

/// How many rows are pending, counting no further than `most`.
#[cfg(feature = "server")]
pub(crate) async fn depth(db: &impl ConnectionTrait, most: i64) -> Result<i64, DbErr> {
    let sql = "SELECT count(*) FROM (SELECT 1 FROM sagamill_outbox ORDER BY topic, id LIMIT $1) AS pending";
    Ok(query(sql).bind(most).first(db).await?.unwrap_or_default())
}

/// Fails if the database has no outbox.
#[cfg(feature = "server")]
pub(crate) async fn require_tables(db: &impl ConnectionTrait) -> Result<(), DbErr> {
    sql::command(db, "SELECT 1 FROM sagamill_outbox, sagamill_streams WHERE false").await
}
