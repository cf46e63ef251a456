use std::time::Duration;

use futures::future::BoxFuture;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sea_orm::sqlx::postgres::{PgConnection, PgPoolOptions};
use sea_orm::sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DatabaseTransaction, DbErr,
    SqliteTransactionMode, TransactionOptions, TransactionTrait, sqlx,
};
use sea_orm_migration::MigratorTrait;

use super::errors::{SILENT_CONNECTION, answered};
use super::plans::SLOW_STATEMENT;

/// The default, pglz, would take most of the time of a run with large data.
#[cfg(feature = "server")]
const LZ4: &str = "SELECT set_config(name, 'lz4', false) FROM pg_settings
                   WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)";

/// Which database to use.
#[derive(Clone, clap::Args)]
pub struct DatabaseSettings {
    /// postgres://USER:PASSWORD@HOST/NAME, or sqlite://FILE.
    #[arg(long, env = "SAGAMILL_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// The most connections to open. SQLite always has one.
    #[arg(long, env = "SAGAMILL_POOL_SIZE", default_value_t = 8, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub pool_size: u32,
}

impl DatabaseSettings {
    pub fn new(database_url: impl Into<String>, pool_size: u32) -> Self {
        Self { database_url: database_url.into(), pool_size }
    }

    /// A SQLite file, which is created if it is missing.
    pub fn sqlite(file: &std::path::Path) -> Self {
        let path = file.as_os_str().as_encoded_bytes();
        Self::new(format!("sqlite:{}", percent_encode(path, NON_ALPHANUMERIC)), 1)
    }

    fn options(&self) -> Result<ConnectOptions, DbErr> {
        // Checked here because SeaORM's own message for this repeats the URL and its password.
        let scheme = url::Url::parse(&self.database_url).map(|url| url.scheme().to_owned());
        let pool_size = match scheme.as_deref() {
            Ok("postgres" | "postgresql") => self.pool_size,
            Ok("sqlite") => 1,
            _ => {
                let expected = "postgres://USER:PASSWORD@HOST/NAME or sqlite://FILE";
                return Err(DbErr::Custom(format!("the database URL should read {expected}")));
            }
        };
        let mut options = ConnectOptions::new(&self.database_url);
        options
            .max_connections(pool_size)
            .acquire_timeout(Duration::from_secs(10))
            .sqlx_logging(false)
            .test_before_acquire(false)
            .map_sqlx_postgres_pool_opts(look_after)
            .map_sqlx_sqlite_opts(|options| {
                options
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
            });
        Ok(options)
    }

    /// Opens a pool that runs only Sagamill's own statements.
    #[cfg(feature = "server")]
    pub(crate) async fn connect_own(&self) -> Result<DatabaseConnection, DbErr> {
        let mut options = self.options()?;
        // Opened now, the connections belong to this thread's reactor and not to an HTTP worker's.
        options.min_connections(options.get_max_connections().unwrap_or(1));
        options.map_sqlx_postgres_pool_opts(|pool| {
            look_after(pool).after_connect(|connection, _| {
                let settings =
                    super::own_settings("SET") + "SET plan_cache_mode = force_generic_plan;" + LZ4;
                Box::pin(async move {
                    sqlx::raw_sql(sqlx::AssertSqlSafe(settings)).execute(connection).await.map(drop)
                })
            })
        });
        Database::connect(options).await
    }

    /// The pool less one connection, and that one, unless it is the only one.
    #[cfg(feature = "server")]
    pub(crate) fn set_one_apart(&self) -> Result<(Self, Option<Self>), DbErr> {
        let of = |pool_size| Self { pool_size, ..self.clone() };
        Ok(match self.options()?.get_max_connections() {
            Some(size @ 2..) => (of(size - 1), Some(of(1))),
            _ => (of(1), None),
        })
    }
}

/// Opens a pool with durable commits.
pub async fn connect(settings: &DatabaseSettings) -> Result<DatabaseConnection, DbErr> {
    Database::connect(settings.options()?).await
}

/// Begins a transaction that will write. On SQLite it takes the write lock at once, since a
/// reader that tries to take it later fails instead of waiting.
pub async fn begin(db: &DatabaseConnection) -> Result<DatabaseTransaction, DbErr> {
    let sqlite_transaction_mode = Some(SqliteTransactionMode::Immediate);
    answered(
        db.begin_with_options(TransactionOptions { sqlite_transaction_mode, ..Default::default() }),
    )
    .await
}

/// After an error, the transaction may or may not have committed.
pub(crate) async fn commit(tx: DatabaseTransaction) -> Result<(), DbErr> {
    answered(tx.commit()).await
}

/// sqlx pings a connection that comes back to the pool, and would wait forever for a silent one.
/// So connections are first pinged with a limit when they have been idle or one has gone silent.
fn look_after(pool: PgPoolOptions) -> PgPoolOptions {
    fn check<'a>(
        connection: &'a mut PgConnection,
        sql: Option<&'static str>,
    ) -> BoxFuture<'a, sqlx::Result<bool>> {
        Box::pin(async move {
            if let Some(sql) = sql {
                let answer = tokio::time::timeout(
                    Duration::from_secs(2),
                    sqlx::raw_sql(sql).execute(connection),
                );
                answer.await.map_err(std::io::Error::from)??;
            }
            Ok(true)
        })
    }
    const PING: &str = "";
    pool.before_acquire(|connection, meta| {
        check(connection, (meta.idle_for > Duration::from_secs(1)).then_some(PING))
    })
    .after_release(|connection, _| {
        let forget_plans = SLOW_STATEMENT.is_recent().then_some("DISCARD PLANS");
        check(connection, forget_plans.or(SILENT_CONNECTION.is_recent().then_some(PING)))
    })
}

/// Applies `M`'s pending migrations under a lock, so that many processes may start at once.
pub async fn migrate<M: MigratorTrait>(db: &DatabaseConnection) -> Result<(), DbErr> {
    let tx = begin(db).await?;
    lock_schema(&tx).await?;
    M::up(&tx, None).await?;
    tx.commit().await
}

/// Lets one process at a time do what it does at start.
pub(crate) async fn lock_schema(tx: &DatabaseTransaction) -> Result<(), DbErr> {
    if super::is_postgres(tx) {
        tx.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('sagamill_migrate'), 0)")
            .await?;
    }
    Ok(())
}
