use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::ensure;
use tokio::sync::watch;

use crate::definition::Definition;
use crate::kafka::{Kafka, KafkaSettings};
use crate::participant::stop_on_signal;
use crate::server::load_sagas;
use crate::stand_in;

#[derive(clap::Args)]
pub(super) struct StandIn {
    /// The participants to answer for.
    #[arg(default_value = "all", value_name = "NAME")]
    names: Vec<String>,
    /// The folder of saga files, or one file.
    #[arg(long, env = "SAGAMILL_SAGAS", default_value = "sagas", value_name = "DIR")]
    sagas: PathBuf,
    #[command(flatten)]
    kafka: KafkaSettings,
}

impl StandIn {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let sagas: Vec<_> = load_sagas(&self.sagas)?.into_iter().map(Arc::new).collect();
        check_names(&sagas, &self.names)?;
        tracing::info!(participants = ?stand_in::participants(&sagas, &self.names), "standing in");
        let (sagas, stop) = (watch::channel(sagas).1, stop_on_signal());
        while !stop.is_cancelled() {
            let kafka = Kafka::new(self.kafka.clone())?;
            tokio::select! {
                () = stand_in::run(&kafka, sagas.clone(), &self.names, &stop) => {}
                () = kafka.forgotten() => {}
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn check_names(sagas: &[Arc<Definition>], names: &[String]) -> anyhow::Result<()> {
    let known = stand_in::participants(sagas, &["all".into()]);
    for name in names {
        ensure!(
            name == "all" || known.contains(name),
            "no saga has a participant {name:?}; they have {known:?}"
        );
    }
    Ok(())
}
