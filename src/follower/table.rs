//! The sets as SQL holds them.

use sea_orm::{ConnectionTrait, DbErr};

use super::{Entry, Ranked};
use crate::sql::{Rows, query};

/// Marks and checksums stay below this, so that Lua's floating-point numbers add them exactly.
pub(super) const MODULUS: i64 = 1 << 44;

/// Where a set or its copy stands. Versions alone could repeat once a backup is restored;
/// checksums do not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) version: i64,
    pub(super) checksum: i64,
}

/// A set's own row.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Head {
    pub(super) stamp: Stamp,
    pub(super) cleared_at: i64,
    pub(super) size: u64,
}

pub(super) struct Change {
    pub(super) entry: Entry,
    /// Zero for a removal.
    pub(super) mark: i64,
}

impl Change {
    pub(super) fn put(entry: Entry) -> Self {
        Self { entry, mark: fastrand::i64(1..MODULUS) }
    }

    pub(super) fn removal(member: &str) -> Self {
        Self { entry: Entry { member: member.into(), score: 0, tiebreak: 0 }, mark: 0 }
    }
}

/// Locks the set and takes its next `count` versions. Returns the one before them.
async fn take_versions(tx: &impl ConnectionTrait, set: &str, count: usize) -> Result<i64, DbErr> {
    let taken = query(
        "INSERT INTO sagamill_sorted_sets AS s (name, version) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET version = s.version + $2, pending = true
         RETURNING version - $2",
    );
    taken.bind(set).bind(count as i64).first(tx).await?.ok_or(DbErr::RecordNotInserted)
}

/// The changes must be to different members.
pub(super) async fn write(
    tx: &impl ConnectionTrait,
    set: &str,
    changes: &[Change],
) -> Result<(), DbErr> {
    let before = take_versions(tx, set, changes.len()).await?;
    let numbered: Vec<(i64, &Change)> = (before + 1..).zip(changes).collect();
    let rows = Rows::of(&numbered)
        .int("version", |(version, _)| *version)
        .text("member", |(_, change)| &change.entry.member)
        .int("score", |(_, change)| change.entry.score)
        .int("tiebreak", |(_, change)| change.entry.tiebreak)
        .int("mark", |(_, change)| change.mark);
    let upsert = query(
        "INSERT INTO sagamill_sorted_members AS m (set_name, member, score, tiebreak, version, mark)
         SELECT $1, member, score, tiebreak, version, mark FROM {rows} WHERE true
         ON CONFLICT (set_name, member) DO UPDATE
         SET score = excluded.score, tiebreak = excluded.tiebreak, version = excluded.version,
             mark = excluded.mark, previous_mark = m.mark
         RETURNING previous_mark",
    );
    let replaced: Vec<i64> = upsert.bind(set).rows(rows).all(tx).await?;
    let differences = changes.iter().map(|change| change.mark).chain(replaced.iter().map(|m| -m));
    let (size, checksum) =
        differences.fold((0, 0), |(size, sum), mark| (size + mark.signum(), sum + mark));
    let tally = query(
        "UPDATE sagamill_sorted_sets SET size = size + $2, checksum = (checksum + $3) % $4
         WHERE name = $1",
    );
    tally.bind(set).bind(size).bind(checksum.rem_euclid(MODULUS)).bind(MODULUS).run(tx).await?;
    Ok(())
}

pub(super) async fn clear(tx: &impl ConnectionTrait, set: &str) -> Result<(), DbErr> {
    take_versions(tx, set, 1).await?;
    query("DELETE FROM sagamill_sorted_members WHERE set_name = $1").bind(set).run(tx).await?;
    let reset = query(
        "UPDATE sagamill_sorted_sets SET cleared_at = version, size = 0, checksum = 0
         WHERE name = $1",
    );
    reset.bind(set).run(tx).await.map(drop)
}

pub(super) async fn head(db: &impl ConnectionTrait, set: &str) -> Result<Head, DbErr> {
    let head = query(
        "SELECT version, checksum, cleared_at, size FROM sagamill_sorted_sets WHERE name = $1",
    );
    let (version, checksum, cleared_at, size): (i64, i64, i64, i64) =
        head.bind(set).first(db).await?.unwrap_or_default();
    Ok(Head { stamp: Stamp { version, checksum }, cleared_at, size: size as u64 })
}

/// The members whose last change has a version in `after + 1 ..= until`, oldest first.
pub(super) async fn changes(
    db: &impl ConnectionTrait,
    set: &str,
    (after, until): (i64, i64),
    limit: usize,
) -> Result<Vec<(i64, Change)>, DbErr> {
    let changes = query(
        "SELECT version, member, score, tiebreak, mark FROM sagamill_sorted_members
         WHERE set_name = $1 AND version > $2 AND version <= $3 ORDER BY version LIMIT $4",
    );
    let rows = changes.bind(set).bind(after).bind(until).bind(limit as i64).all(db).await?;
    let change = |(version, member, score, tiebreak, mark)| {
        (version, Change { entry: Entry { member, score, tiebreak }, mark })
    };
    Ok(rows.into_iter().map(change).collect())
}

/// Sets that Redis has yet to be told about, by name, from just after this one.
pub(super) async fn pending(
    db: &impl ConnectionTrait,
    after: Option<&str>,
) -> Result<Vec<String>, DbErr> {
    let pending = query(
        "SELECT name FROM sagamill_sorted_sets WHERE pending AND name >= $1 AND (name > $1 OR $2)
         ORDER BY name LIMIT 100",
    );
    pending.bind(after.unwrap_or_default()).bind(after.is_none()).all(db).await
}

/// The set stays pending if it has changed since that version.
pub(super) async fn settle(
    db: &impl ConnectionTrait,
    set: &str,
    version: i64,
) -> Result<(), DbErr> {
    let settle = query(
        "UPDATE sagamill_sorted_sets SET pending = false WHERE name = $1 AND version = $2 AND pending",
    );
    settle.bind(set).bind(version).run(db).await.map(drop)
}

pub(super) async fn page(
    db: &impl ConnectionTrait,
    set: &str,
    offset: u32,
    limit: u32,
) -> Result<Vec<Ranked>, DbErr> {
    let page = query(
        "SELECT member, score, tiebreak FROM sagamill_sorted_members WHERE set_name = $1 AND mark > 0
         ORDER BY score DESC, tiebreak, member LIMIT $2 OFFSET $3",
    );
    let rows = page.bind(set).bind(i64::from(limit)).bind(i64::from(offset)).all(db).await?;
    let entries =
        rows.into_iter().map(|(member, score, tiebreak)| Entry { member, score, tiebreak });
    Ok(Ranked::after(offset.into(), entries))
}

pub(super) async fn rank(
    db: &impl ConnectionTrait,
    set: &str,
    member: &str,
) -> Result<Vec<Ranked>, DbErr> {
    let rank = query(
        "SELECT score, tiebreak,
                (SELECT count(*) FROM sagamill_sorted_members o
                 WHERE o.set_name = $1 AND o.mark > 0 AND o.score >= m.score
                   AND (o.score > m.score OR (o.tiebreak, o.member) < (m.tiebreak, m.member)))
         FROM sagamill_sorted_members m WHERE set_name = $1 AND member = $2 AND mark <> 0",
    );
    let found: Option<(i64, i64, i64)> = rank.bind(set).bind(member).first(db).await?;
    Ok(found.map_or_else(Vec::new, |(score, tiebreak, ahead)| {
        Ranked::after(ahead as u64, [Entry { member: member.into(), score, tiebreak }])
    }))
}
