//! What PostgreSQL and SQLite need said differently, said once. Knows no table.

mod connect;
mod errors;
mod rows;

pub(crate) use connect::commit;
pub use connect::{DatabaseSettings, begin, connect, migrate};
pub(crate) use errors::{answered, insist, is_outage, persist};
pub(crate) use rows::Rows;
#[cfg(feature = "server")]
pub(crate) use {connect::lock_schema, errors::is_transient, rows::RowsOf};

use std::time::Duration;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, FromQueryResult,
    QueryResult, Statement, TryGetableMany, Value,
};

/// Planner settings under which a statement stays on its index even if its plan was cached
/// while the table was empty.
const INDEXED_PLANS: [&str; 4] =
    ["enable_seqscan = off", "enable_hashjoin = off", "enable_mergejoin = off", "jit = off"];

/// A statement in the SQL that both databases share. Besides `$1`, `$2`... it may use:
///
/// - `{rows}`: the [`Rows`] given to [`Query::rows`], as a table named `r`;
/// - `{now}`: the database's time in milliseconds;
/// - `{for_update}`: a row lock, which SQLite's one writer does not need.
pub(crate) struct Query<'a> {
    sql: &'a str,
    values: Vec<Value>,
    rows: Option<Rows>,
}

pub(crate) fn query(sql: &str) -> Query<'_> {
    Query { sql, values: Vec::new(), rows: None }
}

impl Query<'_> {
    pub(crate) fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub(crate) fn rows(self, rows: impl Into<Rows>) -> Self {
        Self { rows: Some(rows.into()), ..self }
    }

    /// Nothing if there are no rows to work on.
    fn statement(mut self, backend: DbBackend) -> Option<Statement> {
        let (now, for_update) = match backend {
            DbBackend::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS integer)", ""),
            _ => ("(date_part('epoch', statement_timestamp()) * 1000)::bigint", "FOR UPDATE"),
        };
        let mut sql = self.sql.replace("{now}", now).replace("{for_update}", for_update);
        if let Some(rows) = self.rows {
            sql = sql.replace("{rows}", &rows.into_table(backend, &mut self.values)?);
        }
        Some(Statement::from_sql_and_values(backend, sql, self.values))
    }

    /// Returns how many rows were touched.
    pub(crate) async fn run(self, db: &impl ConnectionTrait) -> Result<u64, DbErr> {
        match self.statement(db.get_database_backend()) {
            Some(statement) => Ok(answered(db.execute_raw(statement)).await?.rows_affected()),
            None => Ok(0),
        }
    }

    async fn results(self, db: &impl ConnectionTrait) -> Result<Vec<QueryResult>, DbErr> {
        match self.statement(db.get_database_backend()) {
            Some(statement) => answered(db.query_all_raw(statement)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Each row as a value or a tuple.
    pub(crate) async fn all<T: TryGetableMany>(
        self,
        db: &impl ConnectionTrait,
    ) -> Result<Vec<T>, DbErr> {
        self.results(db).await?.iter().map(QueryResult::try_get_many_by_index).collect()
    }

    pub(crate) async fn first<T: TryGetableMany>(
        self,
        db: &impl ConnectionTrait,
    ) -> Result<Option<T>, DbErr> {
        Ok(self.all(db).await?.into_iter().next())
    }

    /// Each row as a struct, by column name.
    pub(crate) async fn models<T: FromQueryResult>(
        self,
        db: &impl ConnectionTrait,
    ) -> Result<Vec<T>, DbErr> {
        self.results(db).await?.iter().map(|row| T::from_query_result(row, "")).collect()
    }
}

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
