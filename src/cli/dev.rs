use std::fs::{File, TryLockError};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::reload::Reloader;
use super::terminal::shell_word;
use crate::definition::Definition;
use crate::kafka::{EmbeddedBroker, Kafka, KafkaSettings};
use crate::outbox::Delivery;
use crate::participant::{DatabaseSettings, stop_on_signal};
use crate::server::{Server, ServerSettings};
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
        let reloader = Reloader::load(&self.server.sagas)?;
        let sagas = reloader.sagas();
        super::stand_in::check_names(&sagas.borrow(), &self.stand_in)?;
        let _lock = claim(&self.data_dir)?;
        let broker = EmbeddedBroker::start(self.broker_port).await?;
        let kafka = KafkaSettings {
            namespace: self.namespace,
            ..KafkaSettings::new(broker.address().to_string())
        };
        let database = DatabaseSettings::sqlite(&self.data_dir.join("sagamill.db"));
        let server = Server::start(self.server, database, kafka.clone()).await?;
        let stop = stop_on_signal();
        greet(server.address(), broker.address(), &sagas.borrow(), &self.stand_in);
        let kafka = Kafka::new(kafka)?;
        tokio::select! {
            () = stand_in::run(&kafka, sagas, &self.stand_in, &stop) => {}
            () = reloader.watch(&server) => {}
        }
        server.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}

/// Two orchestrators on one database, each with a broker of its own, would lose each other's
/// replies. The system releases the lock however the process ends.
fn claim(data_dir: &Path) -> anyhow::Result<File> {
    let name = data_dir.display();
    let lock = std::fs::create_dir_all(data_dir)
        .and_then(|()| File::create(data_dir.join("lock")))
        .with_context(|| format!("cannot create {name}"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `sagamill dev` is using {name}: stop it, or give this one its own --data-dir"
            )
        }
        locked => locked.map(|()| lock).with_context(|| format!("cannot lock {name}")),
    }
}

fn greet(address: SocketAddr, broker: SocketAddr, sagas: &[Arc<Definition>], stand_ins: &[String]) {
    let listed = |names: Vec<&str>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let stood_in = stand_in::participants(sagas, stand_ins);
    let others = &stand_in::participants(sagas, &["all".into()]) - &stood_in;
    println!("Sagamill is running, and reloads saga files as they change.\n");
    println!("  Dashboard  http://{address}");
    println!("  Broker     {broker}");
    println!("  Sagas      {}", listed(sagas.iter().map(|saga| saga.name.as_str()).collect()));
    println!("  Stand-ins  {}", listed(stood_in.iter().map(String::as_str).collect()));
    if !others.is_empty() {
        let others = listed(others.iter().map(String::as_str).collect());
        println!("  Services   {others} (run them against the broker, or add --stand-in all)");
    }
    if let Some(saga) = sagas.iter().find(|saga| saga.example.is_some()).or(sagas.first()) {
        let input = if saga.example.is_some() { "" } else { " '{}'" };
        let is_usual = address == ServerSettings::default().listen;
        let server = if is_usual { String::new() } else { format!(" --server http://{address}") };
        println!("\nStart a run from another terminal:\n");
        println!("  sagamill start {}{input} --wait{server}\n", shell_word(&saga.name));
    }
}
