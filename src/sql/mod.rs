//! What PostgreSQL and SQLite need said differently, said once. Knows no table.

mod connect;
mod errors;
mod plans;
mod query;
mod rows;
mod sighting;

pub(crate) use connect::commit;
pub use connect::{DatabaseSettings, begin, connect, migrate};
pub(crate) use errors::{answered, insist, is_outage, persist};
pub(crate) use query::{Query, query, together};
pub(crate) use rows::Rows;
#[cfg(feature = "server")]
pub(crate) use {connect::lock_schema, errors::is_transient, rows::RowsOf};

use std::time::Duration;

use sea_orm::{ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr};

/// Planner settings under which a statement stays on its index even if its plan was cached
/// while the table was empty.
const INDEXED_PLANS: [&str; 6] = [
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_material = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
    "jit = off",
];

pub(crate) fn is_postgres(db: &impl ConnectionTrait) -> bool {
    db.get_database_backend() == DbBackend::Postgres
}

/// Begins a transaction for Sagamill's own statements on a pool that a service configured.
/// If this process freezes, the database ends the transaction and others get its locks.
pub(crate) async fn begin_own(db: &DatabaseConnection) -> Result<DatabaseTransaction, DbErr> {
    let tx = begin(db).await?;
    if is_postgres(db) {
        command(&tx, &own_settings("SET LOCAL")).await?;
    }
    Ok(tx)
}

fn own_settings(verb: &str) -> String {
    let settings = INDEXED_PLANS.iter().chain(&["idle_in_transaction_session_timeout = '5s'"]);
    settings.map(|setting| format!("{verb} {setting};")).collect()
}

/// For stored text that does not read back as what it should be.
pub(crate) fn corrupt(error: impl std::fmt::Display) -> DbErr {
    DbErr::Type(format!("a stored value cannot be read: {error}"))
}

/// Commits a transaction that handlers were lent.
pub(crate) async fn commit_shared(tx: std::sync::Arc<DatabaseTransaction>) -> Result<(), DbErr> {
    let kept = || DbErr::Custom("a handler kept its transaction after it returned".into());
    let tx = std::sync::Arc::into_inner(tx).ok_or_else(kept)?;
    // After an error that a handler swallowed, COMMIT would roll back and still report success.
    if is_postgres(&tx) {
        command(&tx, "SELECT 1").await?;
    }
    commit(tx).await
}

/// Fails now if the commit would fail for a deferred constraint or a swallowed error.
pub(crate) async fn check_deferred(tx: &DatabaseTransaction) -> Result<(), DbErr> {
    if is_postgres(tx) {
        let check =
            "SAVEPOINT sagamill_check; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO sagamill_check";
        command(tx, check).await?;
    }
    Ok(())
}

/// Runs statements that take no values and are not worth preparing.
pub(crate) async fn command(db: &impl ConnectionTrait, sql: &str) -> Result<(), DbErr> {
    answered(db.execute_unprepared(sql)).await.map(drop)
}

/// Makes the database end a handler's statement that runs for longer than `patience`, and the
/// transaction of a process that freezes, so that their locks go.
pub(crate) async fn limit(
    tx: &DatabaseTransaction,
    patience: Duration,
    more: &str,
) -> Result<(), DbErr> {
    if !is_postgres(tx) {
        return Ok(());
    }
    let millis = (patience.as_millis() + 4000).min(i32::MAX as u128);
    let limits = format!(
        "SET LOCAL statement_timeout = {millis}; SET LOCAL idle_in_transaction_session_timeout = {millis};"
    );
    command(tx, &(limits + more)).await
}
