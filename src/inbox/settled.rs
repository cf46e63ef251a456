//! Pruning the command inbox. Age alone cannot say that a row is done with: its run may still
//! compensate, and Kafka may replay its commands. So the orchestrator says below which id every
//! run is final. That is stored before any row goes, and commands from below it are dropped.

use std::time::Duration;

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr};
use tokio::sync::watch;
use uuid::Uuid;

use crate::message::{Command, header};
use crate::sql::{self, query};

/// One orchestrator's word that its runs below an id are final.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Settled {
    reply_to: String,
    below: Uuid,
}

impl Settled {
    pub(crate) fn read(command: &Command) -> Option<Self> {
        let below: Uuid = command.record.headers.get(header::SETTLED)?.parse().ok()?;
        // The run that sends it is not final, so a true word is never past that run.
        (below <= command.run.parse::<Uuid>().ok()?)
            .then(|| Self { reply_to: command.reply_to.clone(), below })
    }
}

/// Those of the commands whose runs are settled.
pub(super) async fn among<'a>(
    tx: &impl ConnectionTrait,
    mut commands: Vec<&'a Command>,
) -> Result<Vec<&'a Command>, DbErr> {
    let words: Vec<(String, String)> =
        query("SELECT reply_to, below FROM sagamill_settled_runs").all(tx).await?;
    commands.retain(|command| {
        words.iter().any(|(reply_to, below)| command.reply_to == *reply_to && command.run < *below)
    });
    Ok(commands)
}

/// Prunes whenever there is a new word.
pub(crate) async fn keep_pruning(
    db: &DatabaseConnection,
    mut words: watch::Receiver<Option<Settled>>,
) {
    while words.changed().await.is_ok() {
        let word = words.borrow_and_update().clone();
        if let Some(word) = word
            && let Err(error) = prune(db, &word).await
        {
            tracing::warn!(%error, "the command inbox was not pruned this time");
        }
        // Each node has its own word, and they take turns.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn prune(db: &DatabaseConnection, word: &Settled) -> Result<(), DbErr> {
    let statement = |sql| query(sql).bind(&word.reply_to).bind(word.below.to_string());
    let is_news = statement(
        "INSERT INTO sagamill_settled_runs AS s (reply_to, below) VALUES ($1, $2)
         ON CONFLICT (reply_to) DO UPDATE SET below = excluded.below WHERE s.below < excluded.below",
    );
    let mut more = is_news.run(db).await? > 0;
    while more {
        let tx = sql::begin_own(db).await?;
        let batch = statement(
            "DELETE FROM sagamill_command_inbox WHERE (run, step) IN (
                 SELECT run, step FROM sagamill_command_inbox WHERE run < $2 AND reply_to = $1
                 ORDER BY run, step LIMIT 1000)",
        );
        more = batch.run(&tx).await? > 0;
        sql::commit(tx).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}
