//! Forgetting final runs and idle keys. The event inbox's cursors stay, so that a replayed event
//! starts nothing again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sea_orm::{DatabaseConnection, DbErr};
use uuid::Uuid;

use super::Engine;
use crate::machine::RunId;
use crate::message::Timestamp;
use crate::outbox::streams;
use crate::sql;
use crate::store::{counts, meta, pruning};

const BATCH: i64 = 200;
/// How long a start may be on its way to its commit, with an id and no row yet.
const ON_ITS_WAY: Duration = Duration::from_secs(20);

pub(super) struct Retention {
    period: Duration,
    /// When the database was first used.
    founded: Timestamp,
    settled: Mutex<Option<RunId>>,
}

impl Retention {
    pub(super) async fn read(db: &DatabaseConnection, period: Duration) -> Result<Self, DbErr> {
        let founded = Timestamp(meta::fixed(db, "founded", meta::time(db).await?.0).await?);
        Ok(Self { period, founded, settled: Mutex::default() })
    }

    /// Every run below this id is final and past its retention. Participants prune by it.
    pub(super) fn settled(&self) -> Option<RunId> {
        *self.settled.lock()
    }

    pub(super) fn may_have_pruned(&self, id: RunId, now: Timestamp) -> bool {
        (pruning::first_id_at(self.founded)..pruning::first_id_at(now - self.period)).contains(&id)
    }
}

pub(super) async fn serve(engine: Engine) {
    let pause =
        (engine.retention.period / 10).clamp(Duration::from_millis(200), Duration::from_secs(60));
    loop {
        tokio::time::sleep(pause).await;
        if let Err(error) = pass(&engine).await {
            tracing::warn!(%error, "nothing more was pruned this time");
        }
    }
}

async fn pass(engine: &Engine) -> Result<(), DbErr> {
    let (db, before) = (&engine.db, engine.now() - engine.retention.period);
    if before < engine.retention.founded {
        return Ok(());
    }
    let too_young = pruning::first_id_at(before.min(engine.now() - ON_ITS_WAY));
    let oldest_open = pruning::oldest_open(db).await?;
    *engine.retention.settled.lock() =
        Some(oldest_open.map_or(too_young, |(id, _)| id.min(too_young)));
    if !engine.owned.borrow().contains(0) {
        return Ok(());
    }
    for (saga, status, _) in
        counts::read(db).await?.into_iter().filter(|(_, status, _)| status.is_final())
    {
        let mut after = Some(RunId(Uuid::nil()));
        while let Some(from) = after {
            let batch = async {
                let tx = sql::begin(db).await?;
                let last = pruning::runs(&tx, (&saga, status), (from, before), BATCH).await?;
                sql::commit(tx).await.map(|()| last)
            };
            after = gently(batch).await?;
        }
    }
    // An open run may still reach a wait for any event since its start.
    let unwanted_before: Timestamp =
        oldest_open.map_or(before, |(_, started_at)| started_at.min(before));
    while gently(pruning::events(db, unwanted_before, BATCH)).await? > 0 {}
    while gently(streams::end_idle(db, before, BATCH)).await? > 0 {}
    Ok(())
}

/// Rests as long as the batch took, so that pruning takes at most half of one connection.
async fn gently<T>(batch: impl Future<Output = T>) -> T {
    let began = Instant::now();
    let outcome = batch.await;
    tokio::time::sleep(began.elapsed()).await;
    outcome
}
