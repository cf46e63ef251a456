use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::sync::watch;

use crate::kafka::{EmbeddedBroker, Kafka, KafkaSettings};
use crate::outbox::Delivery;
use crate::participant::{DatabaseSettings, stop_on_signal};
use crate::server::{Server, ServerSettings, load_sagas};
use crate::stand_in;

#[derive(clap::Args)]
pub(super) struct Dev {
    #[command(flatten)]
    server: ServerSettings,
    /// Where the SQLite database is kept.
    #[arg(long, env = "SAGAMILL_DATA_DIR", default_value = ".sagamill", value_name = "DIR")]
    data_dir: PathBuf,
    /// The embedded broker's port on 127.0.0.1. Any Kafka client can join it.
    #[arg(long, env = "SAGAMILL_BROKER_PORT", default_value_t = 9092, value_name = "PORT")]
    broker_port: u16,
    /// Put NAME. before every topic and group.
    #[arg(long, env = "SAGAMILL_NAMESPACE", value_name = "NAME", value_parser = crate::kafka::legal_name)]
    namespace: Option<String>,
    /// Answer for a participant that is not written yet, or for `all`.
    #[arg(long, env = "SAGAMILL_STAND_IN", value_name = "NAME", value_delimiter = ',')]
    stand_in: Vec<String>,
}

impl Dev {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let transactional = self.server.engine.kafka_delivery == Delivery::Transactional;
        ensure!(
            !transactional,
            "the embedded broker has no real transactions: use `sagamill serve` with Kafka"
        );
        let sagas: Vec<_> = load_sagas(&self.server.sagas)?.into_iter().map(Arc::new).collect();
        super::stand_in::check_names(&sagas, &self.stand_in)?;
        std::fs::create_dir_all(&self.data_dir)
            .with_context(|| format!("cannot create {}", self.data_dir.display()))?;
        let broker = EmbeddedBroker::start(self.broker_port).await?;
        let kafka = KafkaSettings {
            namespace: self.namespace,
            ..KafkaSettings::new(broker.address().to_string())
        };
        let database = DatabaseSettings::sqlite(&self.data_dir.join("sagamill.db"));
        let server = Server::start(self.server, database, kafka.clone()).await?;
        println!(
            "Sagamill is at http://{}, and its broker at {}.",
            server.address(),
            broker.address()
        );
        let stop = stop_on_signal();
        stand_in::run(&Kafka::new(kafka)?, watch::channel(sagas).1, &self.stand_in, &stop).await;
        server.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}
