//! The commands that talk to a running server. They use its HTTP API and nothing else.

mod connection;
mod messages;
mod report;
mod runs;
mod waiting;

use std::process::ExitCode;

use connection::{Connection, Failure};
use serde_json::Value;

use crate::machine::Verb;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Start a run.
    #[command(after_help = EXIT_CODES)]
    Start(runs::Start),
    /// List runs, the newest first.
    List(runs::List),
    /// Show a run, what it waits for, and its history.
    #[command(after_help = EXIT_CODES)]
    Show(runs::Show),
    /// Compensate a run that has not issued its pivot.
    Cancel(runs::Order),
    /// Try again what a stuck run is stuck on.
    Retry(runs::Order),
    /// Get a definite answer to a stuck run's open command without running it.
    GiveUp(runs::Order),
    /// Take a stuck run's step as settled by hand.
    Resolve(runs::Resolve),
    /// End a stuck run as it stands, and free its key.
    Abandon(runs::Forcible),
    /// List, replay or discard messages that could not be applied.
    Parked(messages::Parked),
    /// List or skip gaps in streams of events.
    Gaps(messages::Gaps),
    /// List what operators did, the newest first.
    Audit(messages::Audit),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let exit = match self {
            Self::Start(start) => start.run().await,
            Self::List(list) => list.run().await,
            Self::Show(show) => show.run().await,
            Self::Cancel(order) => order.run(Verb::Cancel, false, None).await,
            Self::Retry(order) => order.run(Verb::Retry, false, None).await,
            Self::GiveUp(order) => order.run(Verb::GiveUp, false, None).await,
            Self::Resolve(resolve) => resolve.run().await,
            Self::Abandon(abandon) => abandon.run(Verb::Abandon, None).await,
            Self::Parked(parked) => parked.run().await,
            Self::Gaps(gaps) => gaps.run().await,
            Self::Audit(audit) => audit.run().await,
        };
        Ok(ExitCode::from(exit? as u8))
    }
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 refused, 2 bad usage, 6 the server is away or busy, 7 not allowed. \
    With --wait: 0 completed, 3 compensated or abandoned, 4 stuck, 5 still under way at --timeout.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Refused = 1,
    NotCompleted = 3,
    Stuck = 4,
    UnderWay = 5,
    Unavailable = 6,
    NotAllowed = 7,
}

pub(super) fn exit_code(error: &anyhow::Error) -> ExitCode {
    error.downcast_ref::<Failure>().map_or(ExitCode::FAILURE, |failure| (failure.exit as u8).into())
}

/// A field of an answer for a person to read. A missing one is empty.
fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
