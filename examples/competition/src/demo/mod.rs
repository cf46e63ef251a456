//! Everything in one process, for trying it out. The play uses only HTTP; only the seed reaches
//! into the services' tables.

mod client;
mod databases;
mod play;
mod seed;

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use client::Client;
use databases::Databases;
use sagamill::kafka::EmbeddedBroker;
use sagamill::participant::stop_on_signal;
pub use seed::Seed;
use tokio::task::JoinSet;
use tracing_subscriber::EnvFilter;

use crate::common::service::Host;
use crate::{Shared, asset, competition, listen, ranking};

#[derive(clap::Args)]
pub struct Settings {
    /// The orchestrator's port. The services take the next three. 0 picks free ones.
    #[arg(long, default_value_t = 8080, value_parser = clap::value_parser!(u16).range(..=65532))]
    port: u16,
    /// The port of the embedded broker, which runs unless --kafka-brokers is given. 0 picks a free one.
    #[arg(long, default_value_t = 0, value_name = "PORT")]
    broker_port: u16,
    /// Start everything, and play no competition.
    #[arg(long)]
    no_play: bool,
    #[command(flatten)]
    databases: Databases,
    #[command(flatten)]
    shared: Shared,
}

pub async fn run(settings: Settings, brokers_given: bool) -> anyhow::Result<()> {
    let Settings { port, broker_port, no_play, databases, mut shared } = settings;
    let quiet = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| "warn,librdkafka=error,rdkafka=off".into());
    let logs = tracing_subscriber::fmt().with_env_filter(quiet).with_writer(std::io::stderr);
    logs.with_ansi(std::io::stderr().is_terminal()).init();

    let address = |n| SocketAddr::from((Ipv4Addr::LOCALHOST, if port == 0 { 0 } else { port + n }));
    let taken = "pass --port to use other ports";
    drop(listen(address(0)).context(taken)?);
    let mut broker = None;
    if !brokers_given {
        let embedded = broker.insert(EmbeddedBroker::start(broker_port).await?);
        shared.kafka.kafka_brokers = embedded.address().to_string();
    }

    let stop = stop_on_signal();
    let host = async |name, n| {
        let listener = listen(address(n)).context(taken)?;
        let client = Client::new(listener.local_addr()?)?;
        let host = Host {
            database: databases.of_service(name, shared.kafka.namespace.as_deref()).await?,
            kafka: shared.kafka.clone(),
            redis_url: shared.redis_url.clone(),
            instance: None,
            listener,
            stop: stop.clone(),
        };
        anyhow::Ok((client, host))
    };
    let (mut services, mut server) = (JoinSet::new(), None);
    let perform = async {
        let (competition, first) = host("competition", 1).await?;
        let (asset, second) = host("asset", 2).await?;
        let (ranking, third) = host("ranking", 3).await?;
        services.spawn(competition::serve(first));
        services.spawn(asset::serve(second));
        services.spawn(ranking::serve(third));
        let show = async {
            let started = shared
                .orchestrate(address(0), None, Default::default(), databases.of_orchestrator()?)
                .await?;
            let orchestrator = Client::new(server.insert(started).address())?;
            let stage = play::Stage { orchestrator, competition, asset, ranking };
            let kafka = if brokers_given { "Kafka" } else { "the embedded broker" };
            let redis = if shared.redis_url.is_some() { "Redis" } else { "no Redis" };
            let brokers = &shared.kafka.kafka_brokers;
            println!("Running on {databases}, {kafka} at {brokers}, and {redis}.\n");
            stage.introduce().await?;
            if !no_play {
                stage.play().await?;
            }
            println!("\nStill running. Ctrl-C stops it.");
            std::future::pending().await
        };
        tokio::select! {
            failed = show => failed,
            Some(ended) = services.join_next() => ended?,
        }
    };
    let ended = stop.run_until_cancelled(perform).await.unwrap_or(Ok(()));

    stop.cancel();
    services.join_all().await;
    if let Some(server) = server {
        server.stop().await;
    }
    drop(broker);
    ended
}
