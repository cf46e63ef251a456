//! Facts about the database itself.

use sea_orm::{ConnectionTrait, DbErr};

use crate::message::Timestamp;
use crate::sql::{self, query};

/// A number that the first node to start fixes for good.
pub(crate) async fn fixed(
    db: &impl ConnectionTrait,
    name: &str,
    proposal: i64,
) -> Result<i64, DbErr> {
    let fixed: Option<String> = query(
        "INSERT INTO sagamill_meta AS m (name, value) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET value = m.value RETURNING value",
    )
    .bind(name)
    .bind(proposal.to_string())
    .first(db)
    .await?;
    fixed.unwrap_or_default().parse().map_err(sql::corrupt)
}

pub(crate) async fn time(db: &impl ConnectionTrait) -> Result<Timestamp, DbErr> {
    Ok(Timestamp(query("SELECT {now}").first(db).await?.unwrap_or_default()))
}

/// Whether this is the orchestrator's database, and not a service's.
pub(crate) async fn is_orchestrators(db: &impl ConnectionTrait) -> bool {
    db.execute_unprepared("SELECT 1 FROM sagamill_runs WHERE false").await.is_ok()
}

pub(crate) const RESTORED_AT: &str = "restored_at";

pub(crate) async fn note_restore(db: &impl ConnectionTrait) -> Result<(), DbErr> {
    query(
        "INSERT INTO sagamill_meta (name, value) VALUES ($1, CAST({now} AS text))
         ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    )
    .bind(RESTORED_AT)
    .run(db)
    .await
    .map(drop)
}
