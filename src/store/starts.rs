//! Idempotency keys.

use std::collections::{HashMap, HashSet};

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use crate::machine::RunId;
use crate::message::fingerprint;
use crate::sql::{Rows, query};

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

/// Claims each token for its run. Returns, for the runs that came too late, who had it.
pub(super) async fn claim(
    tx: &impl ConnectionTrait,
    mut claims: Vec<(RunId, Token)>,
) -> Result<HashMap<RunId, Earlier>, DbErr> {
    claims.sort_by_key(|(_, token)| token.key);
    let won: Vec<Uuid> = query(
        "INSERT INTO sagamill_starts (token, run, body) SELECT token, run, body FROM {rows}
         WHERE true ORDER BY n ON CONFLICT DO NOTHING RETURNING run",
    )
    .rows(
        Rows::of(&claims)
            .uuid("token", |(_, token)| token.key)
            .uuid("run", |(run, _)| run.0)
            .uuid("body", |(_, token)| token.body),
    )
    .all(tx)
    .await?;
    let won: HashSet<Uuid> = won.into_iter().collect();
    claims.retain(|(run, _)| !won.contains(&run.0));
    holders(tx, &claims).await
}

/// Who has each of the tokens that are taken, by the run that asks.
pub(crate) async fn holders(
    db: &impl ConnectionTrait,
    claims: &[(RunId, Token)],
) -> Result<HashMap<RunId, Earlier>, DbErr> {
    let rows: Vec<(Uuid, Uuid, bool)> =
        query("SELECT r.asker, s.run, s.body = r.body FROM {rows} JOIN sagamill_starts AS s ON s.token = r.token")
            .rows(Rows::of(claims).uuid("asker", |(run, _)| run.0).uuid("token", |(_, token)| token.key).uuid("body", |(_, token)| token.body))
            .all(db)
            .await?;
    Ok(rows
        .into_iter()
        .map(|(asker, run, same_body)| (RunId(asker), Earlier { run: RunId(run), same_body }))
        .collect())
}
