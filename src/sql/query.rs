use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, FromQueryResult, QueryResult, Statement, TryGetableMany,
    Value,
};

use super::plans::timed;
use super::{Rows, answered, is_postgres};

/// A statement in the SQL that both databases share. Besides `$1`, `$2`... it may use:
///
/// - `{rows}`: the [`Rows`] given to [`Query::rows`], as a table named `r`, whose order
///   `ORDER BY n` keeps;
/// - `{now}`: the database's time in milliseconds;
/// - `{for_update}`: a row lock, which SQLite's one writer does not need;
/// - `{row_id}`: where a row is stored. A table that was empty when it was last analysed would be
///   read whole for a plain join, however deep it is now. Joined by this, it can only be probed.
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

    /// Its SQL, with its values added to `bound`. Nothing if there are no rows to work on.
    fn render(self, backend: DbBackend, bound: &mut Vec<Value>) -> Option<String> {
        if self.rows.as_ref().is_some_and(Rows::is_empty) {
            return None;
        }
        let (now, for_update, row_id) = match backend {
            DbBackend::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS integer)", "", "rowid"),
            _ => {
                ("(date_part('epoch', statement_timestamp()) * 1000)::bigint", "FOR UPDATE", "ctid")
            }
        };
        let mut sql = self
            .sql
            .replace("{now}", now)
            .replace("{for_update}", for_update)
            .replace("{row_id}", row_id);
        if !bound.is_empty() {
            sql = renumber(&sql, bound.len());
        }
        bound.extend(self.values);
        Some(match self.rows {
            Some(rows) => {
                let rows = if sql.contains("ORDER BY n") { rows.numbered() } else { rows };
                sql.replace("{rows}", &rows.into_table(backend, bound))
            }
            None => sql,
        })
    }

    fn statement(self, backend: DbBackend) -> Option<Statement> {
        let mut values = Vec::new();
        let sql = self.render(backend, &mut values)?;
        Some(Statement::from_sql_and_values(backend, sql, values))
    }

    /// Returns how many rows were touched.
    pub(crate) async fn run(self, db: &impl ConnectionTrait) -> Result<u64, DbErr> {
        match self.statement(db.get_database_backend()) {
            Some(statement) => {
                Ok(timed(answered(db.execute_raw(statement))).await?.rows_affected())
            }
            None => Ok(0),
        }
    }

    async fn results(self, db: &impl ConnectionTrait) -> Result<Vec<QueryResult>, DbErr> {
        match self.statement(db.get_database_backend()) {
            Some(statement) => timed(answered(db.query_all_raw(statement))).await,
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

/// Runs writes in one round trip, and gives what their `RETURNING` clauses yield, which must be
/// of one type. None of them sees what another writes, so no two may touch the same row. Those
/// that return something run first, in order.
pub(crate) async fn together<T: TryGetableMany>(
    tx: &impl ConnectionTrait,
    writes: Vec<Query<'_>>,
) -> Result<Vec<T>, DbErr> {
    if !is_postgres(tx) {
        let mut returned = Vec::new();
        for write in writes {
            returned.extend(write.all(tx).await?);
        }
        return Ok(returned);
    }
    let (mut values, mut parts, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    for (number, write) in writes.into_iter().enumerate() {
        if let Some(sql) = write.render(DbBackend::Postgres, &mut values) {
            reads.extend(sql.contains("RETURNING").then(|| format!("SELECT * FROM w{number}")));
            parts.push(format!("w{number} AS ({sql})"));
        }
    }
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let read =
        if reads.is_empty() { "SELECT WHERE false".into() } else { reads.join(" UNION ALL ") };
    Query { sql: &format!("WITH {} {read}", parts.join(", ")), values, rows: None }.all(tx).await
}

/// Adds `by` to the number of each `$1`, `$2`...
fn renumber(sql: &str, by: usize) -> String {
    let mut pieces = sql.split('$');
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |done, piece| {
        let rest = piece.trim_start_matches(|character: char| character.is_ascii_digit());
        let number: usize = piece[..piece.len() - rest.len()].parse().expect("$ begins a value");
        format!("{done}${}{rest}", number + by)
    })
}
