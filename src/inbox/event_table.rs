use std::collections::{BTreeSet, HashMap, HashSet};

use sea_orm::{ConnectionTrait, DbErr, FromQueryResult};
use uuid::Uuid;

use super::event_order::Stream;
use crate::message::{Identity, Place, Record, Sequence, fingerprint};
use crate::parked::{self, Kind, StoredRecord};
use crate::sql::{Rows, query};

/// How many held events one transaction looks at. The consumer comes back for the rest.
const RELEASE_AT_ONCE: i64 = 64;

enum Arrival<'a> {
    Now(&'a Record),
    Held(Place),
}

/// A held event that its stream's cursor has reached.
#[derive(FromQueryResult)]
struct Released {
    source: String,
    sequence: i64,
    topic: String,
    key: Vec<u8>,
    headers: String,
    value: Vec<u8>,
}

/// Passes records through the consumer's inbox, and returns those to apply in this transaction,
/// in order. `stalled` names streams to look at even if no record is theirs.
pub(super) async fn admit(
    tx: &impl ConnectionTrait,
    consumer: &str,
    records: &[Record],
    stalled: &[String],
) -> Result<Vec<Record>, DbErr> {
    let mut known = Vec::new();
    for record in records {
        match Identity::read(record) {
            Ok(identity) => known.push((identity, record)),
            Err(cause) => parked::park(tx, consumer, Kind::Event, record, cause).await?,
        }
    }
    let (mut sources, mut foreign) =
        (BTreeSet::from_iter(stalled.iter().map(String::as_str)), BTreeSet::new());
    for (identity, _) in &known {
        match identity {
            Identity::Numbered(place) => sources.insert(&place.source),
            Identity::Foreign(event) => foreign.insert(*event),
        };
    }
    let mut unseen = first_seen(tx, consumer, foreign).await?;
    let mut streams = lock_streams(tx, consumer, sources.into_iter().collect()).await?;

    let (mut due, mut passed) = (Vec::new(), Vec::new());
    for (identity, record) in &known {
        match identity {
            Identity::Foreign(event) => {
                due.extend(unseen.remove(event).then_some(Arrival::Now(record)))
            }
            Identity::Numbered(place) => {
                let stream = streams.get_mut(&place.source).expect("every source was locked");
                if stream.offer(place.sequence, Arrival::Now(record)).is_err() {
                    passed.push((place, *record));
                }
                due.extend(std::iter::from_fn(|| stream.release()));
            }
        }
    }
    for stream in streams.values_mut() {
        due.extend(std::iter::from_fn(|| stream.release()));
    }

    let mut released = save_streams(tx, consumer, &streams).await?;
    park_skipped(tx, consumer, &passed).await?;
    let fetch = |arrival| match arrival {
        Arrival::Now(record) => Some(record.clone()),
        Arrival::Held(place) => released.remove(&(place.source, place.sequence.0)),
    };
    Ok(due.into_iter().filter_map(fetch).collect())
}

/// Remembers the events, and returns those that are new.
async fn first_seen(
    tx: &impl ConnectionTrait,
    consumer: &str,
    events: BTreeSet<Uuid>,
) -> Result<HashSet<Uuid>, DbErr> {
    let new: Vec<Uuid> = query(
        "INSERT INTO sagamill_events_seen (consumer, event, seen_at)
         SELECT $1, event, {now} FROM {rows} WHERE true ORDER BY n
         ON CONFLICT DO NOTHING RETURNING event",
    )
    .bind(consumer)
    .rows(Rows::of(&Vec::from_iter(events)).uuid("event", |event| *event))
    .all(tx)
    .await?;
    Ok(new.into_iter().collect())
}

pub(super) async fn lock_cursors(
    tx: &impl ConnectionTrait,
    consumer: &str,
    sorted_sources: &[&str],
) -> Result<Vec<(String, i64)>, DbErr> {
    query(
        "INSERT INTO sagamill_event_cursors AS c (consumer, source, sequence)
         SELECT $1, source, 0 FROM {rows} WHERE true ORDER BY n
         ON CONFLICT (consumer, source) DO UPDATE SET sequence = c.sequence RETURNING source, sequence",
    )
    .bind(consumer)
    .rows(Rows::of(sorted_sources).text("source", |source| *source))
    .all(tx)
    .await
}

pub(super) async fn move_cursors(
    tx: &impl ConnectionTrait,
    consumer: &str,
    cursors: &[(&str, Sequence)],
) -> Result<(), DbErr> {
    query(
        "INSERT INTO sagamill_event_cursors (consumer, source, sequence)
         SELECT $1, source, sequence FROM {rows} WHERE true
         ON CONFLICT (consumer, source) DO UPDATE SET sequence = excluded.sequence",
    )
    .bind(consumer)
    .rows(
        Rows::of(cursors)
            .text("source", |(source, _)| *source)
            .int("sequence", |(_, cursor)| cursor.0),
    )
    .run(tx)
    .await
    .map(drop)
}

async fn lock_streams<'a>(
    tx: &impl ConnectionTrait,
    consumer: &str,
    sources: Vec<&str>,
) -> Result<HashMap<String, Stream<Arrival<'a>>>, DbErr> {
    let cursors = lock_cursors(tx, consumer, &sources).await?;
    let held: Vec<(String, i64)> = query(
        "SELECT h.source, h.sequence FROM {rows} JOIN sagamill_events_held AS h
         ON h.consumer = $1 AND h.source = r.source AND h.sequence <= r.cursor + $2
         ORDER BY h.sequence - r.cursor LIMIT $2",
    )
    .bind(consumer)
    .bind(RELEASE_AT_ONCE)
    .rows(
        Rows::of(&cursors)
            .text("source", |(source, _)| source)
            .int("cursor", |(_, cursor)| *cursor),
    )
    .all(tx)
    .await?;
    let mut streams: HashMap<_, _> = cursors
        .into_iter()
        .map(|(source, cursor)| (source, Stream::at(Sequence(cursor))))
        .collect();
    for (source, sequence) in held {
        let (stream, sequence) = (streams.get_mut(&source), Sequence(sequence));
        let _ =
            stream.map(|stream| stream.offer(sequence, Arrival::Held(Place { source, sequence })));
    }
    Ok(streams)
}

/// Stores the cursors and the early events, and takes out the held events that are now passed.
async fn save_streams(
    tx: &impl ConnectionTrait,
    consumer: &str,
    streams: &HashMap<String, Stream<Arrival<'_>>>,
) -> Result<HashMap<(String, i64), Record>, DbErr> {
    let cursors: Vec<(&str, Sequence)> =
        streams.iter().map(|(source, stream)| (source.as_str(), stream.cursor)).collect();
    move_cursors(tx, consumer, &cursors).await?;

    let mut early = Vec::new();
    for (source, stream) in streams {
        for (sequence, arrival) in &stream.early {
            if let Arrival::Now(record) = arrival {
                early.push((source, sequence.0, *record));
            }
        }
    }
    query(
        "INSERT INTO sagamill_events_held (consumer, source, sequence, topic, key, headers, value, held_at)
         SELECT $1, source, sequence, topic, key, headers, value, {now} FROM {rows} WHERE true
         ON CONFLICT DO NOTHING",
    )
    .bind(consumer)
    .rows(
        Rows::of(&early)
            .text("source", |(source, ..)| *source)
            .int("sequence", |(_, sequence, _)| *sequence)
            .text("topic", |(.., record)| &record.topic)
            .bytes("key", |(.., record)| &record.key)
            .text("headers", |(.., record)| record.headers.to_json())
            .bytes("value", |(.., record)| &record.value),
    )
    .run(tx)
    .await?;

    let passed: Vec<Released> = query(
        "DELETE FROM sagamill_events_held WHERE (consumer, source, sequence) IN (
             SELECT h.consumer, h.source, h.sequence FROM {rows} JOIN sagamill_events_held AS h
             ON h.consumer = $1 AND h.source = r.source AND h.sequence <= r.cursor)
         RETURNING source, sequence, topic, key, headers, value",
    )
    .bind(consumer)
    .rows(
        Rows::of(&cursors)
            .text("source", |(source, _)| *source)
            .int("cursor", |(_, cursor)| cursor.0),
    )
    .models(tx)
    .await?;
    passed
        .into_iter()
        .map(|Released { source, sequence, topic, key, headers, value }| {
            Ok(((source, sequence), StoredRecord { topic, key, headers, value }.read()?))
        })
        .collect()
}

/// Of the events that the cursor had passed, parks those that were never applied, once each.
async fn park_skipped(
    tx: &impl ConnectionTrait,
    consumer: &str,
    passed: &[(&Place, &Record)],
) -> Result<(), DbErr> {
    let indexed: Vec<_> = passed.iter().enumerate().collect();
    let skipped: Vec<i64> = query(
        "SELECT r.item FROM {rows} JOIN sagamill_event_gaps AS g ON g.consumer = $1
         AND g.source = r.source AND r.sequence BETWEEN g.first_sequence AND g.last_sequence",
    )
    .bind(consumer)
    .rows(
        Rows::of(&indexed)
            .int("item", |(index, _)| *index as i64)
            .text("source", |(_, (place, _))| &place.source)
            .int("sequence", |(_, (place, _))| place.sequence.0),
    )
    .all(tx)
    .await?;
    for (place, record) in skipped.into_iter().map(|index| passed[index as usize]) {
        let event = fingerprint(&[place.source.as_bytes(), &place.sequence.0.to_be_bytes()]);
        if !first_seen(tx, consumer, [event].into()).await?.is_empty() {
            let cause =
                format!("event {} of its stream came after its gap was skipped", place.sequence.0);
            parked::park(tx, consumer, Kind::Event, record, cause).await?;
        }
    }
    Ok(())
}
