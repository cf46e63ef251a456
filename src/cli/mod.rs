//! The `sagamill` command. Each subcommand has a file; none holds logic that a library user would want.

mod check;
mod client;
mod config;
mod dev;
mod graph;
mod init;
mod probe;
mod relay;
mod reload;
mod restore;
mod schema;
mod serve;
mod stand_in;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::telemetry::{self, LogFormat};

/// Finishes a business operation that spans services, or undoes it.
///
/// Every setting is a flag, a SAGAMILL_* variable, and a key of sagamill.toml, in that order of precedence.
#[derive(Parser)]
#[command(name = "sagamill", version)]
struct Cli {
    /// The settings file [default: sagamill.toml, if there is one]
    #[arg(long, env = config::VARIABLE, global = true, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    /// How logs are written to standard error. RUST_LOG chooses what is logged.
    #[arg(long, env = telemetry::LOG_FORMAT, global = true, value_enum, default_value_t)]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a project with a starter saga.
    Init(init::Init),
    /// Find what is wrong in saga files, including what would break only on a bad day.
    Check(check::Check),
    /// Run the orchestrator with no set-up, on SQLite and an embedded broker.
    Dev(dev::Dev),
    /// Draw a saga, as Mermaid or SVG.
    Graph(graph::Graph),
    /// Print the JSON Schema of saga files, for editors.
    Schema,
    /// Run the orchestrator on PostgreSQL and Kafka. Start more to scale out.
    Serve(serve::Serve),
    #[command(flatten)]
    Client(client::Command),
    /// Answer commands as the saga files' stand_in sections say.
    StandIn(stand_in::StandIn),
    /// Deliver the events in another service's outbox.
    Relay(relay::Relay),
    /// Run this on a database that was restored from a backup, before anything else uses it.
    Restore(restore::Restore),
    /// Test a running participant with duplicates, late commands and give-ups. Sends real commands.
    Probe(probe::Probe),
    /// Print the script that completes these commands in a shell.
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        client::exit_code(&error)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    let cli = Cli::from_arg_matches(&config::apply(Cli::command())?.get_matches())?;
    telemetry::init_logging_as(cli.log_format);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Command::Dev(dev) => dev.run().await,
            Command::Graph(graph) => graph.run(),
            Command::Init(init) => init.run(),
            Command::Check(check) => check.run(),
            Command::Schema => schema::run(),
            Command::Serve(serve) => serve.run().await,
            Command::StandIn(stand_in) => stand_in.run().await,
            Command::Relay(relay) => relay.run().await,
            Command::Restore(restore) => restore.run().await,
            Command::Probe(probe) => probe.run().await,
            Command::Client(command) => command.run().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "sagamill", &mut script);
                terminal::print(String::from_utf8_lossy(&script).trim_end())?;
                Ok(ExitCode::SUCCESS)
            }
        }
    });
    // A call to a broker that is away would otherwise hold up the exit.
    runtime.shutdown_background();
    match outcome {
        Err(error) if cli.log_format == LogFormat::Json => {
            tracing::error!("{error:#}");
            Ok(client::exit_code(&error))
        }
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests;
