//! Who relays a service's outbox, and what the outbox is called.

use std::time::Duration;

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use crate::sql::query;

/// Takes or keeps the right to relay. False if another has it.
pub(super) async fn renew(
    db: &impl ConnectionTrait,
    holder: Uuid,
    lasting: Duration,
) -> Result<bool, DbErr> {
    let renewed = query(
        "INSERT INTO sagamill_leases AS l (name, holder, expires_at) VALUES ('relay', $1, {now} + $2)
         ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
         WHERE l.holder = excluded.holder OR l.expires_at < {now}",
    );
    Ok(renewed.bind(holder).bind(lasting.as_millis() as i64).run(db).await? > 0)
}

pub(super) async fn release(db: &impl ConnectionTrait, holder: Uuid) -> Result<(), DbErr> {
    let sql = "DELETE FROM sagamill_leases WHERE name = 'relay' AND holder = $1";
    query(sql).bind(holder).run(db).await.map(drop)
}

/// A random name that this database keeps, so that no two outboxes share a transactional id.
pub(super) async fn identity(db: &impl ConnectionTrait) -> Result<Uuid, DbErr> {
    let kept = query(
        "INSERT INTO sagamill_leases AS l (name, holder, expires_at) VALUES ('identity', $1, 0)
         ON CONFLICT (name) DO UPDATE SET holder = l.holder RETURNING holder",
    );
    kept.bind(Uuid::new_v4()).first(db).await?.ok_or(DbErr::RecordNotInserted)
}
