//! A stock-trading contest: three services and three sagas on Sagamill.

mod asset;
mod common;
mod competition;
mod demo;
mod ranking;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Parser, Subcommand, ValueEnum};
use sagamill::kafka::KafkaSettings;
use sagamill::participant::{DatabaseSettings, stop_on_signal};
use sagamill::server::{AccessSettings, Server, ServerSettings};

use crate::common::service::Host;

/// With no command: starts the orchestrator and the three services, plays a short competition,
/// and stays up.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    demo: demo::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Run one part by itself.
    Serve(Box<Serve>),
    /// Load a competition that is in play straight into the databases, and print its id.
    Seed(demo::Seed),
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Orchestrator,
    Competition,
    Asset,
    Ranking,
}

#[derive(Args)]
struct Serve {
    part: Part,
    /// By default 127.0.0.1, on port 8080 to 8083 in the order of the parts.
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// A name for this process that no other has and that a restart keeps, so that it resumes at once.
    #[arg(long, env = "SAGAMILL_INSTANCE", value_name = "NAME")]
    instance: Option<String>,
    #[command(flatten)]
    access: AccessSettings,
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    shared: Shared,
}

/// What the parts are told whether they run together or apart.
#[derive(Args)]
struct Shared {
    /// The folder of saga files.
    #[arg(long, env = "SAGAMILL_SAGAS", default_value = "sagas", value_name = "DIR")]
    sagas: PathBuf,
    /// redis://HOST or rediss://HOST. Without it, the board is read from SQL.
    #[arg(long, env = "SAGAMILL_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    #[command(flatten)]
    kafka: KafkaSettings,
}

impl Shared {
    async fn orchestrate(
        &self,
        listen: SocketAddr,
        instance: Option<String>,
        access: AccessSettings,
        database: DatabaseSettings,
    ) -> anyhow::Result<Server> {
        anyhow::ensure!(
            self.sagas.is_dir(),
            "there is no folder {}: run this from the repository's root, or pass --sagas",
            self.sagas.display()
        );
        let mut settings = ServerSettings {
            sagas: self.sagas.clone(),
            listen,
            access,
            ..ServerSettings::default()
        };
        settings.engine.node_id = instance;
        Server::start(settings, database, self.kafka.clone()).await
    }
}

fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
}

async fn serve(settings: Serve) -> anyhow::Result<()> {
    let Serve { part, listen: address, instance, access, database, shared } = settings;
    let address = address.unwrap_or_else(|| ([127, 0, 0, 1], 8080 + part as u16).into());
    let stop = stop_on_signal();
    let host = || {
        anyhow::Ok(Host {
            database: database.clone(),
            kafka: shared.kafka.clone(),
            redis_url: shared.redis_url.clone(),
            instance: instance.clone(),
            listener: listen(address)?,
            stop: stop.clone(),
        })
    };
    match part {
        Part::Competition => competition::serve(host()?).await,
        Part::Asset => asset::serve(host()?).await,
        Part::Ranking => ranking::serve(host()?).await,
        Part::Orchestrator => {
            let start = shared.orchestrate(address, instance, access, database);
            if let Some(server) = stop.run_until_cancelled(start).await.transpose()? {
                stop.cancelled().await;
                server.stop().await;
            }
            Ok(())
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let matches = <Cli as clap::CommandFactory>::command().get_matches();
    let cli =
        <Cli as clap::FromArgMatches>::from_arg_matches(&matches).unwrap_or_else(|e| e.exit());
    let ended = match cli.command {
        Some(Command::Serve(settings)) => {
            sagamill::telemetry::init_logging();
            serve(*settings).await
        }
        Some(Command::Seed(seed)) => seed.load().await.map(|id| println!("{id}")),
        None => {
            let source = matches.value_source("kafka_brokers");
            let brokers_given = source != Some(clap::parser::ValueSource::DefaultValue);
            demo::run(cli.demo, brokers_given).await
        }
    };
    ended.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
