//! A test's own look into a database.

use sagamill::participant::{DatabaseSettings, connect};
use sea_orm::{ConnectionTrait, DatabaseConnection, Statement, TryGetableMany};

/// A pool of one.
pub async fn open(url: &str) -> DatabaseConnection {
    connect(&DatabaseSettings::new(url, 1)).await.unwrap()
}

/// Each row of a query as a value or a tuple.
pub async fn rows<T: TryGetableMany>(db: &DatabaseConnection, sql: &str) -> Vec<T> {
    let rows =
        db.query_all_raw(Statement::from_string(db.get_database_backend(), sql)).await.unwrap();
    rows.iter().map(|row| row.try_get_many_by_index().unwrap()).collect()
}

pub async fn count(db: &DatabaseConnection, from: &str) -> i64 {
    rows(db, &format!("SELECT count(*) FROM {from}")).await[0]
}
