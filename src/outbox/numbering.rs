use std::collections::{BTreeMap, HashMap};

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr};

use super::table::{self, Row};
use crate::message::{Place, Sequence, new_source};
use crate::sql::{self, Rows, query};

/// Reads rows to send. Events get their numbers here, durably, so that they keep them if they
/// are sent again. A flawed one gets none, and so leaves no gap.
pub(super) async fn load(
    db: &DatabaseConnection,
    topic: &str,
    ids: &[i64],
) -> Result<Vec<Row>, DbErr> {
    let tx = sql::begin_own(db).await?;
    if sql::is_postgres(db) {
        // One relay numbers a topic at a time. Locking each row would cost a write apiece.
        let lock = "SELECT pg_advisory_xact_lock(hashtext('sagamill_numbering'), hashtext($1))";
        query(lock).bind(topic).run(&tx).await?;
    }
    let mut rows = table::read(&tx, topic, ids).await?;
    let mut fresh: Vec<&mut Row> =
        rows.iter_mut().filter(|row| row.envelope.place.is_none() && row.flaw.is_none()).collect();
    let mut last = reserve(&tx, topic, &fresh).await?;
    let mut numbered = Vec::new();
    for row in &mut fresh {
        let place = last.get_mut(&row.envelope.key).expect("every key was reserved");
        place.sequence = place.sequence.next();
        row.envelope.place = Some(place.clone());
        numbered.push((row.id, place.clone()));
    }
    query(
        "UPDATE sagamill_outbox AS o SET source = r.source, sequence = r.sequence
         FROM {rows}
         WHERE o.{row_id} = (SELECT {row_id} FROM sagamill_outbox WHERE topic = $1 AND id = r.id)",
    )
    .bind(topic)
    .rows(
        Rows::of(&numbered)
            .int("id", |(id, _)| *id)
            .text("source", |(_, place)| &place.source)
            .int("sequence", |(_, place)| place.sequence.0),
    )
    .run(&tx)
    .await?;
    sql::commit(tx).await?;
    Ok(rows)
}

/// Takes a number for each row, and returns each key's place before them.
async fn reserve(
    tx: &impl ConnectionTrait,
    topic: &str,
    rows: &[&mut Row],
) -> Result<HashMap<String, Place>, DbErr> {
    let mut counts = BTreeMap::<&str, i64>::new();
    for row in rows {
        *counts.entry(&row.envelope.key).or_default() += 1;
    }
    let sorted: Vec<(&str, i64)> = counts.iter().map(|(key, count)| (*key, *count)).collect();
    let streams: Vec<(String, String, i64)> = query(
        "INSERT INTO sagamill_streams AS s (topic, key, source, sequence, used_at)
         SELECT $1, key, source, taken, ({now} / 3600000 + 1) * 3600000 FROM {rows} WHERE true ORDER BY n
         ON CONFLICT (topic, key) DO UPDATE
         SET sequence = s.sequence + excluded.sequence, used_at = excluded.used_at
         RETURNING key, source, sequence",
    )
    .bind(topic)
    .rows(
        Rows::of(&sorted)
            .text("key", |(key, _)| *key)
            .text("source", |_| new_source())
            .int("taken", |(_, count)| *count),
    )
    .all(tx)
    .await?;
    let before = |(key, source, last): (String, String, i64)| {
        let sequence = Sequence(last - counts[key.as_str()]);
        (key, Place { source, sequence })
    };
    Ok(streams.into_iter().map(before).collect())
}
