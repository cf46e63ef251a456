//! Set-based statements, in the SQL that PostgreSQL and SQLite share.

use sea_orm::{ConnectionTrait, DbBackend, DbErr, QueryResult, Statement, TryGetableMany, Value};

/// Returns how many rows were touched.
pub async fn execute<const N: usize>(
    db: &impl ConnectionTrait,
    sql: &str,
    values: [Value; N],
) -> Result<u64, DbErr> {
    let statement = Statement::from_sql_and_values(db.get_database_backend(), sql, values);
    Ok(db.execute_raw(statement).await?.rows_affected())
}

/// Each row as a value or a tuple.
pub async fn select<T: TryGetableMany, const N: usize>(
    db: &impl ConnectionTrait,
    sql: &str,
    values: [Value; N],
) -> Result<Vec<T>, DbErr> {
    let statement = Statement::from_sql_and_values(db.get_database_backend(), sql, values);
    db.query_all_raw(statement).await?.iter().map(QueryResult::try_get_many_by_index).collect()
}

/// The one number that an aggregate gives, or 0 for NULL.
pub async fn number<const N: usize>(
    db: &impl ConnectionTrait,
    sql: &str,
    values: [Value; N],
) -> Result<i64, DbErr> {
    Ok(select::<Option<i64>, N>(db, sql, values).await?.pop().flatten().unwrap_or(0))
}

/// A table `given (given_seat, given_total)`, made from `$1`: a JSON list of such pairs.
pub fn given_totals(db: &impl ConnectionTrait) -> String {
    let elements = match db.get_database_backend() {
        DbBackend::Sqlite => "json_each($1)",
        _ => "jsonb_array_elements($1::jsonb)",
    };
    format!(
        "(SELECT CAST(value ->> 0 AS bigint) AS given_seat, CAST(value ->> 1 AS bigint) AS given_total
          FROM {elements}) AS given"
    )
}
