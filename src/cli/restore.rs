use std::process::ExitCode;

use anyhow::Context;

use super::terminal;
use crate::outbox::streams;
use crate::participant::{self, DatabaseSettings};
use crate::store::{keys, meta};

#[derive(clap::Args)]
pub(super) struct Restore {
    #[command(flatten)]
    database: DatabaseSettings,
}

impl Restore {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let db = participant::connect(&self.database).await.context("cannot open the database")?;
        let ended = streams::end_all(&db).await.context("this database has no Sagamill outbox")?;
        if meta::is_orchestrators(&db).await {
            keys::end_streams(&db).await?;
            meta::note_restore(&db).await?;
        }
        terminal::print(&format!(
            "Ended {ended} event streams. New events begin new ones, so no consumer takes them for repeats."
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
