//! Idempotency keys.

use std::collections::HashMap;

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use crate::machine::RunId;
use crate::message::fingerprint;
use crate::sql::{Query, Rows, query};

/// A request to start a run, as its repeats are recognised.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub(super) key: Uuid,
    body: Uuid,
}

/// The run that first used a key.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Earlier {
    pub(crate) run: RunId,
    pub(crate) same_body: bool,
}

impl Token {
    pub(crate) fn new(saga: &str, idempotency_key: &[u8], body: &[u8]) -> Self {
        Self { key: fingerprint(&[saga.as_bytes(), idempotency_key]), body: fingerprint(&[body]) }
    }
}

/// Claims each token for its run, and names the runs that got theirs.
pub(super) fn claim(sorted: &[(RunId, Token)]) -> Query<'static> {
    query(
        "INSERT INTO sagamill_starts (token, run, body) SELECT token, run, body FROM {rows}
         WHERE true ORDER BY n ON CONFLICT DO NOTHING RETURNING run",
    )
    .rows(claim_rows(sorted))
}

fn claim_rows(claims: &[(RunId, Token)]) -> Rows {
    Rows::of(claims)
        .uuid("run", |(run, _)| run.0)
        .uuid("token", |(_, token)| token.key)
        .uuid("body", |(_, token)| token.body)
        .into()
}

/// Who has each of the tokens that are taken, by the run that asks.
pub(crate) async fn holders(
    db: &impl ConnectionTrait,
    claims: &[(RunId, Token)],
) -> Result<HashMap<RunId, Earlier>, DbErr> {
    let sql = "SELECT r.run, s.run, s.body = r.body FROM {rows} JOIN sagamill_starts AS s ON s.token = r.token";
    let rows: Vec<(Uuid, Uuid, bool)> = query(sql).rows(claim_rows(claims)).all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(asker, run, same_body)| (RunId(asker), Earlier { run: RunId(run), same_body }))
        .collect())
}
