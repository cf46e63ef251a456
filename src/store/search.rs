//! Lists of runs, the newest first.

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

/// Every filter is served from an index in id order, so a page costs the same in any database.
pub(crate) async fn list(
    db: &impl ConnectionTrait,
    filter: &Filter,
    before: Option<RunId>,
    limit: u32,
) -> Result<Vec<Summary>, DbErr> {
    let below = before.map_or(Uuid::max(), |id| id.0);
    let page = |condition: &str| format!("{SELECT} WHERE id < $1 {condition} LIMIT $2");
    let status = filter.status.map(<&str>::from);
    if let Some(key) = &filter.key {
        let sql = page(
            "AND key = $3 AND saga = coalesce($4, saga) AND status = coalesce($5, status) ORDER BY id DESC",
        );
        let found =
            query(&sql).bind(below).bind(i64::from(limit)).bind(key).bind(filter.saga.clone());
        return found.bind(status.map(String::from)).models(db).await;
    }
    if filter.saga.is_none() && status.is_none() {
        return query(&page("ORDER BY id DESC"))
            .bind(below)
            .bind(i64::from(limit))
            .models(db)
            .await;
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
    let sql =
        format!("{SELECT} WHERE saga = $1 AND status = $2 AND id < $3 ORDER BY id DESC LIMIT $4");
    let part = query(&sql).bind(saga).bind(<&str>::from(status));
    part.bind(before.map_or(Uuid::max(), |id| id.0)).bind(i64::from(limit)).models(db).await
}

/// The run that holds a key. Only its queue is newer, so the search ends early.
pub(crate) async fn holder(db: &impl ConnectionTrait, key: &str) -> Result<Option<RunId>, DbErr> {
    let sql =
        "SELECT id FROM sagamill_runs WHERE key = $1 AND streams IS NOT NULL AND ended_at IS NULL
               ORDER BY id DESC LIMIT 1";
    Ok(query(sql).bind(key).first(db).await?.map(RunId))
}
