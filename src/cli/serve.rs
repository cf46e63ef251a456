use std::process::ExitCode;

use crate::kafka::KafkaSettings;
use crate::participant::{DatabaseSettings, stop_on_signal};
use crate::server::{Server, ServerSettings};

#[derive(clap::Args)]
pub(super) struct Serve {
    #[command(flatten)]
    server: ServerSettings,
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    kafka: KafkaSettings,
}

impl Serve {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let server = Server::start(self.server, self.database, self.kafka).await?;
        stop_on_signal().cancelled().await;
        tracing::info!("shutting down");
        server.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}
