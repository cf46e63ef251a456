//! Parked messages, gaps, and the audit log.

use serde_json::{Value, json};
use uuid::Uuid;

use super::connection::Paging;
use super::report::excerpt;
use super::{Connection, Exit, text};
use crate::cli::terminal;

fn confirm(server: &Connection, json: Value, sentence: &str) -> anyhow::Result<Exit> {
    if server.json {
        terminal::print_json(&json)?
    } else {
        terminal::print(sentence)?
    }
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub(in crate::cli) struct Parked {
    #[command(subcommand)]
    action: Option<ParkedAction>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum ParkedAction {
    /// List them, the newest first. This is the default.
    List,
    /// Try a message again.
    Replay { id: Uuid },
    /// Delete a message for good.
    Discard { id: Uuid },
}

impl Parked {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let server = &self.connection;
        let (id, action, sentence) = match self.action {
            Some(ParkedAction::Replay { id }) => (
                id,
                "replay",
                "It will be tried again, and stays in `sagamill parked` if it still fails.",
            ),
            Some(ParkedAction::Discard { id }) => (id, "discard", "It is deleted."),
            Some(ParkedAction::List) | None => {
                let list = server.list(|| server.get(&["parked"]), "messages", self.paging).await?;
                let row = |message: &Value| {
                    ["id", "parked_at", "kind", "topic", "key", "error"]
                        .map(|it| excerpt(&text(&message[it])))
                };
                let heads = ["MESSAGE", "PARKED", "KIND", "TOPIC", "KEY", "ERROR"];
                let advice = "Once the cause is gone: sagamill parked replay MESSAGE";
                return server.print_list(&list, "messages", heads, row, advice);
            }
        };
        server.send(server.post(&["parked", &id.to_string(), action])).await?;
        confirm(server, json!({"action": action, "id": id}), sentence)
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Gaps {
    #[command(subcommand)]
    action: Option<GapAction>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum GapAction {
    /// List them, the oldest first. This is the default.
    List,
    /// Stop waiting for a gap's events, and apply those behind it.
    Skip {
        consumer: String,
        source: String,
        /// The first missing sequence, as listed.
        first: i64,
        /// Why, for the audit log.
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
}

impl Gaps {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let server = &self.connection;
        if let Some(GapAction::Skip { consumer, source, first, note }) = self.action {
            let mut gap = json!({"consumer": consumer, "source": source, "first_missing": first, "note": note});
            server.send(server.post(&["gaps", "skip"]).json(&gap)).await?;
            gap["action"] = "skip".into();
            return confirm(
                server,
                gap,
                "It is skipped. An event that still comes from it is parked.",
            );
        }
        let list = server.send(server.get(&["gaps"])).await?;
        let fields =
            ["consumer", "source", "first_missing", "last_missing", "held", "since", "key"];
        let heads = ["CONSUMER", "SOURCE", "FIRST", "LAST", "HELD", "SINCE", "KEY"];
        let advice =
            "If the missing events will never come: sagamill gaps skip CONSUMER SOURCE FIRST";
        server.print_list(&list, "gaps", heads, |gap| fields.map(|it| text(&gap[it])), advice)
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Audit {
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        let server = &self.connection;
        let list = server.list(|| server.get(&["audit"]), "actions", self.paging).await?;
        let row = |entry: &Value| {
            ["at", "by", "action", "target", "outcome", "note"].map(|it| excerpt(&text(&entry[it])))
        };
        server.print_list(
            &list,
            "actions",
            ["AT", "BY", "ACTION", "TARGET", "OUTCOME", "NOTE"],
            row,
            "",
        )
    }
}
