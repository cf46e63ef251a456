//! Facts about the database itself.

use sea_orm::{ConnectionTrait, DbErr};

use crate::message::Timestamp;
use crate::sql::{self, query};

/// The number of shards, which the first node to start fixes for good.
pub(crate) async fn shard_count(db: &impl ConnectionTrait, wanted: i64) -> Result<i64, DbErr> {
    let fixed: Option<String> = query(
        "INSERT INTO sagamill_meta AS m (name, value) VALUES ('shards', $1)
         ON CONFLICT (name) DO UPDATE SET value = m.value RETURNING value",
    )
    .bind(wanted.to_string())
    .first(db)
    .await?;
    fixed.unwrap_or_default().parse().map_err(sql::corrupt)
}

pub(crate) async fn time(db: &impl ConnectionTrait) -> Result<Timestamp, DbErr> {
    Ok(Timestamp(query("SELECT {now}").first(db).await?.unwrap_or_default()))
}
