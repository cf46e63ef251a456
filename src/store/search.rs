//! Lists of runs, the newest first.
//!
//! A filter is written as a range, and ordered by, so that only its own index fits. Given an
//! equality, PostgreSQL walks the primary key instead, and reads every run to find a rare one.

use sea_orm::{ConnectionTrait, DbErr, FromQueryResult};
use uuid::Uuid;

use super::counts;
use crate::machine::{RunId, Status};
use crate::sql::query;

#[derive(Debug, Clone, Default)]
pub(crate) struct Filter {
    pub(crate) saga: Option<String>,
    pub(crate) status: Option<Status>,
    pub(crate) key: Option<String>,
}

#[derive(Debug, Clone, FromQueryResult)]
pub(crate) struct Summary {
    pub(crate) id: Uuid,
    pub(crate) saga: String,
    pub(crate) version: String,
    pub(crate) key: String,
    pub(crate) status: String,
    /// JSON.
    pub(crate) reason: Option<String>,
    pub(crate) started_at: i64,
    pub(crate) ended_at: Option<i64>,
}

const SELECT: &str =
    "SELECT id, saga, version, key, status, reason, started_at, ended_at FROM sagamill_runs";

/// How many of one key's runs a page tests against the other filters.
const TESTED: i64 = 10_000;

/// Every filter is served from an index in id order, so a page costs the same in any database.
/// Also gives where the search stopped, if that was before both the page and the runs ran out.
pub(crate) async fn list(
    db: &impl ConnectionTrait,
    filter: &Filter,
    before: Option<RunId>,
    limit: u32,
) -> Result<(Vec<Summary>, Option<RunId>), DbErr> {
    let Some(key) = &filter.key else {
        return Ok((on_any_key(db, filter, before, limit).await?, None));
    };
    let last_tested: Option<Uuid> = query(
        "SELECT id FROM sagamill_runs WHERE key >= $1 AND (key, id) < ($1, $2)
         ORDER BY key DESC, id DESC LIMIT 1 OFFSET $3",
    )
    .bind(key)
    .bind(bound(before))
    .bind(TESTED)
    .first(db)
    .await?;
    let sql = format!(
        "SELECT * FROM ({SELECT} WHERE key >= $1 AND (key, id) < ($1, $2)
                        ORDER BY key DESC, id DESC LIMIT $6) AS tested
         WHERE saga = coalesce($4, saga) AND status = coalesce($5, status)
         ORDER BY key DESC, id DESC LIMIT $3"
    );
    let page = query(&sql).bind(key).bind(bound(before)).bind(i64::from(limit));
    let page = page.bind(filter.saga.clone()).bind(filter.status.map(|status| status.to_string()));
    Ok((page.bind(TESTED + 1).models(db).await?, last_tested.map(RunId)))
}

async fn on_any_key(
    db: &impl ConnectionTrait,
    filter: &Filter,
    before: Option<RunId>,
    limit: u32,
) -> Result<Vec<Summary>, DbErr> {
    if filter.saga.is_none() && filter.status.is_none() {
        let sql = format!("{SELECT} WHERE id < $1 ORDER BY id DESC LIMIT $2");
        return query(&sql).bind(bound(before)).bind(i64::from(limit)).models(db).await;
    }
    let mut runs: Vec<Summary> = Vec::new();
    for (saga, status, _) in counts::read(db).await? {
        if filter.saga.as_ref().is_none_or(|wanted| *wanted == saga)
            && filter.status.is_none_or(|wanted| wanted == status)
        {
            runs.extend(in_status(db, &saga, status, before, limit).await?);
        }
    }
    runs.sort_unstable_by_key(|run| std::cmp::Reverse(run.id));
    // A run that changed its status between two of the reads is in both.
    runs.dedup_by_key(|run| run.id);
    runs.truncate(limit as usize);
    Ok(runs)
}

/// One saga's runs in one status.
pub(crate) async fn in_status(
    db: &impl ConnectionTrait,
    saga: &str,
    status: Status,
    before: Option<RunId>,
    limit: u32,
) -> Result<Vec<Summary>, DbErr> {
    let sql = format!(
        "{SELECT} WHERE saga = $1 AND status >= $2 AND (status, id) < ($2, $3)
         ORDER BY status DESC, id DESC LIMIT $4"
    );
    let part = query(&sql).bind(saga).bind(<&str>::from(status));
    part.bind(bound(before)).bind(i64::from(limit)).models(db).await
}

/// The run that holds a key. It is nearly always just older than the front of the key's queue.
pub(crate) async fn holder(db: &impl ConnectionTrait, key: &str) -> Result<Option<RunId>, DbErr> {
    let front =
        "SELECT id FROM sagamill_runs WHERE key = $1 AND streams IS NULL AND ended_at IS NULL
                 ORDER BY place LIMIT 1";
    let front: Option<Uuid> = query(front).bind(key).first(db).await?;
    let sql = "SELECT id FROM sagamill_runs WHERE key >= $1 AND (key, id) < ($1, $2)
               AND streams IS NOT NULL AND ended_at IS NULL ORDER BY key DESC, id DESC LIMIT 1";
    // Two runs may have been accepted in the other order than their ids were made in.
    for before in front.into_iter().chain([Uuid::max()]) {
        if let Some(id) = query(sql).bind(key).bind(before).first(db).await? {
            return Ok(Some(RunId(id)));
        }
    }
    Ok(None)
}

fn bound(before: Option<RunId>) -> Uuid {
    before.map_or(Uuid::max(), |id| id.0)
}
