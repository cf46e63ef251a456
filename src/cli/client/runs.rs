//! Starting, reading and repairing runs.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, bail, ensure};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};
use strum::VariantArray;
use uuid::Uuid;

use super::connection::Paging;
use super::waiting::Waiting;
use super::{Connection, Exit, items, report, text};
use crate::cli::terminal::inert;
use crate::limits;
use crate::machine::{Status, Verb};
use crate::message::Json;

/// JSON as it is given: itself, `@FILE`, or `-` for standard input.
fn read_json(argument: &str) -> anyhow::Result<Json> {
    let source: Box<dyn Read> = match argument.strip_prefix('@') {
        Some(file) => Box::new(File::open(file).with_context(|| format!("cannot open {file:?}"))?),
        None if argument == "-" => Box::new(std::io::stdin()),
        None => Box::new(argument.as_bytes()),
    };
    let mut bytes = Vec::new();
    source.take(limits::PAYLOAD_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limits::PAYLOAD_BYTES, "it is over the limit of 512 KiB");
    Json::parse(&bytes).map_err(|error| anyhow::anyhow!("{error}"))
}

#[derive(clap::Args)]
pub(in crate::cli) struct Start {
    /// It may be left out if the server has only one.
    saga: Option<String>,
    /// JSON, @FILE, or - for standard input [default: the saga's example]
    input: Option<String>,
    /// The same key and input give the same run, so the command is safe to repeat.
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Start {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let server = &self.connection;
        let (saga, input) = match (&self.saga, &self.input) {
            (Some(saga), Some(input)) => {
                (saga.clone(), read_json(input).context("the input")?.to_string())
            }
            _ => self.example().await?,
        };
        let mut request = server.post(&["sagas", &saga, "runs"]).body(input);
        if let Some(key) = &self.idempotency_key {
            request = request.header("idempotency-key", key.as_bytes());
        }
        // Most runs are over at once, and a person would rather see the end than ask again.
        if !server.json && !self.waiting.wait {
            request = request.header("prefer", "wait=2");
        }
        let (run, exit) = self.waiting.follow(server, server.send(request).await?).await?;
        report::print(server, &run)?;
        Ok(exit)
    }

    /// The saga's name and its example.
    async fn example(&self) -> anyhow::Result<(String, String)> {
        let answer = self.connection.send(self.connection.get(&["sagas"])).await?;
        let sagas = items(&answer["sagas"]);
        let names =
            inert(&sagas.iter().map(|saga| text(&saga["saga"])).collect::<Vec<_>>().join(", "));
        let saga = match (&self.saga, sagas) {
            (_, []) => bail!("the server has no sagas"),
            (None, [only]) => only,
            (None, _) => bail!("say which saga to start: {names}"),
            (Some(name), _) => {
                let found = sagas.iter().find(|saga| saga["saga"] == **name);
                found
                    .with_context(|| format!("there is no saga {name:?}; the server has {names}"))?
            }
        };
        let example = if saga["example"].is_null() { &json!({}) } else { &saga["example"] };
        Ok((text(&saga["saga"]), example.to_string()))
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct List {
    /// Only this saga's.
    #[arg(long)]
    saga: Option<String>,
    /// Only those in this status.
    #[arg(long, value_parser = PossibleValuesParser::new(Status::VARIANTS.iter().map(<&str>::from)))]
    status: Option<String>,
    /// Only those with exactly this key.
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    connection: Connection,
}

impl List {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let server = &self.connection;
        let filter = [("saga", &self.saga), ("status", &self.status), ("key", &self.key)];
        let list =
            server.list(|| server.get(&["runs"]).query(&filter), "runs", self.paging).await?;
        let row = |run: &Value| {
            let [id, saga, status, started] =
                ["id", "saga", "status", "started_at"].map(|it| text(&run[it]));
            // A run without a key of its own has its id as key.
            let key =
                if run["key"] == id { String::new() } else { report::excerpt(&text(&run["key"])) };
            [id, saga, status, started, key, report::excerpt(&report::reason(&run["reason"]))]
        };
        server.print_list(
            &list,
            "runs",
            ["RUN", "SAGA", "STATUS", "STARTED", "KEY", "REASON"],
            row,
            "",
        )
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Show {
    /// The run's id.
    run: Uuid,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let (server, id) = (&self.connection, self.run.to_string());
        let run = server.send(server.get(&["runs", &id])).await?;
        ensure!(run.is_object(), "the server's answer is not a run");
        let (mut run, exit) = self.waiting.follow(server, run).await?;
        let mut history =
            server.list(|| server.get(&["runs", &id, "history"]), "history", Paging::ALL).await?;
        run["history"] = history["history"].take();
        report::print(server, &run)?;
        Ok(exit)
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Order {
    /// The run's id.
    run: Uuid,
    /// Why, for the run's history and the audit log.
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Order {
    pub(super) async fn run(
        self,
        verb: Verb,
        force: bool,
        data: Option<Json>,
    ) -> anyhow::Result<Exit> {
        let (server, body) =
            (&self.connection, json!({"note": self.note, "force": force, "data": data}));
        let request = server.post(&["runs", &self.run.to_string(), &verb.to_string()]).json(&body);
        let (run, exit) = self.waiting.follow(server, server.send(request).await?).await?;
        report::print(server, &run)?;
        Ok(exit)
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Forcible {
    /// Go ahead although a command is unanswered and could still take effect.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    order: Order,
}

impl Forcible {
    pub(super) async fn run(self, verb: Verb, data: Option<Json>) -> anyhow::Result<Exit> {
        self.order.run(verb, self.force, data).await
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Resolve {
    /// The step's reply: JSON, @FILE, or - for standard input.
    #[arg(long, value_name = "JSON")]
    data: Option<String>,
    #[command(flatten)]
    forcible: Forcible,
}

impl Resolve {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let data = self.data.as_deref().map(read_json).transpose().context("--data")?;
        self.forcible.run(Verb::Resolve, data).await
    }
}
