use std::process::ExitCode;

use anyhow::Context;

use crate::kafka::{Kafka, KafkaSettings};
use crate::outbox::{self, Delivery, ServiceRelay};
use crate::participant::{self, DatabaseSettings, stop_on_signal};

#[derive(clap::Args)]
pub(super) struct Relay {
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    kafka: KafkaSettings,
    /// How events reach Kafka.
    #[arg(long, env = "SAGAMILL_KAFKA_DELIVERY", value_enum, default_value_t)]
    kafka_delivery: Delivery,
    /// Add Sagamill's tables to the service's database, if its own migrations do not.
    #[arg(long, env = "SAGAMILL_MIGRATE")]
    migrate: bool,
}

impl Relay {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let db = self.database.connect_own().await.context("cannot open the database")?;
        if self.migrate {
            participant::migrate(&db).await?;
        }
        // The orchestrator must hear of each row that leaves its outbox, which this relay would not tell it.
        let is_orchestrators = crate::store::meta::is_orchestrators(&db).await;
        anyhow::ensure!(
            !is_orchestrators,
            "this is the orchestrator's database: give the relay a service's"
        );
        outbox::require_tables(&db)
            .await
            .context("the database has no outbox: add Sagamill's tables with your migrations, or pass --migrate")?;
        let stop = stop_on_signal();
        while !stop.is_cancelled() {
            let kafka = Kafka::new(self.kafka.clone())?;
            let relay = ServiceRelay::new(db.clone(), kafka.clone(), self.kafka_delivery, &stop);
            tokio::select! {
                () = relay.run() => {}
                () = kafka.forgotten() => {}
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
