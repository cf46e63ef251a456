use std::time::Duration;

use sea_orm::{DbErr, RuntimeErr, sqlx};

use super::sighting::Sighting;
use crate::backoff::Backoff;

/// How long a connection may say nothing before it is taken for dead.
const SILENCE: Duration = Duration::from_secs(15);

pub(super) static SILENT_CONNECTION: Sighting = Sighting::lasting(SILENCE);

/// Fails a call on a connection that was cut without being closed, which would otherwise hang.
pub(crate) async fn answered<T>(call: impl Future<Output = Result<T, DbErr>>) -> Result<T, DbErr> {
    let mut call = std::pin::pin!(call);
    // Noted while the call still holds its connection, which goes back to the pool on drop.
    tokio::time::timeout(SILENCE, &mut call).await.unwrap_or_else(|_| {
        SILENT_CONNECTION.note();
        Err(DbErr::Conn(RuntimeErr::Internal(format!("no answer in {SILENCE:?}"))))
    })
}

/// Whether the same statement could succeed later. If not, the fault is in the data.
pub(crate) fn is_transient(error: &DbErr) -> bool {
    let cause = match error {
        DbErr::ConnectionAcquire(_) | DbErr::Conn(_) => return true,
        DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) => {
            cause.as_ref()
        }
        _ => return false,
    };
    match cause {
        sqlx::Error::Database(refusal) => {
            let code = refusal.code().unwrap_or_default();
            if refusal.try_downcast_ref::<sqlx::postgres::PgDatabaseError>().is_some() {
                // Bad data, a broken constraint, a swallowed error, a value too large, or a raised
                // exception. All else (a lost connection, a deadlock, a full disk, a standby) is
                // not the data's fault.
                !["22", "23", "25P02", "54", "P0"].iter().any(|class| code.starts_with(class))
            } else {
                // SQLITE_TOOBIG, SQLITE_CONSTRAINT and SQLITE_MISMATCH.
                !code.parse().is_ok_and(|code: u32| matches!(code & 0xff, 18..=20))
            }
        }
        sqlx::Error::Encode(_)
        | sqlx::Error::Decode(_)
        | sqlx::Error::ColumnDecode { .. }
        | sqlx::Error::ColumnNotFound(_)
        | sqlx::Error::ColumnIndexOutOfBounds { .. }
        | sqlx::Error::TypeNotFound { .. }
        | sqlx::Error::RowNotFound => false,
        _ => true,
    }
}

/// Like [`is_transient`], for an error from a handler, whose own SQL may be what is wrong.
pub(crate) fn is_outage(error: &anyhow::Error) -> bool {
    let own_fault = |error: &DbErr| {
        let (DbErr::Exec(RuntimeErr::SqlxError(cause))
        | DbErr::Query(RuntimeErr::SqlxError(cause))) = error
        else {
            return false;
        };
        // All but a lost connection, a deadlock, a lock, a lack of resources, a shutdown, and SQLITE_BUSY.
        let is_passing = |code: &str| {
            code == "5"
                || ["08", "40", "53", "55P03", "57P"].iter().any(|class| code.starts_with(class))
        };
        cause
            .as_database_error()
            .is_some_and(|refusal| !refusal.code().is_some_and(|code| is_passing(&code)))
    };
    error.downcast_ref().is_some_and(|error| is_transient(error) && !own_fault(error))
}

/// Repeats `work` for as long as the database is away. An error is then the data's fault.
pub(crate) async fn persist<T, F>(what: &str, mut work: impl FnMut() -> F) -> Result<T, DbErr>
where
    F: Future<Output = Result<T, DbErr>>,
{
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        match work().await {
            Err(error) if is_transient(&error) => backoff.after(what, error).await,
            settled => return settled,
        }
    }
}

/// Repeats `work` until it succeeds, for what must not be skipped whatever the error.
pub(crate) async fn insist<T, F>(what: &str, mut work: impl FnMut() -> F) -> T
where
    F: Future<Output = Result<T, DbErr>>,
{
    let mut backoff = Backoff::up_to(Duration::from_secs(10));
    loop {
        match persist(what, &mut work).await {
            Ok(done) => return done,
            Err(error) => backoff.after(what, error).await,
        }
    }
}
