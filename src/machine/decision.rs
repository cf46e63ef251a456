use std::time::Duration;

use super::{Entry, Place, Slot, TaskNumber};
use crate::message::{Headers, Json, Timestamp};

/// What must commit together with the run's new state.
#[derive(Debug, Clone, Default)]
pub(crate) struct Decision {
    /// False if the input made no difference.
    pub(crate) changed: bool,
    pub(crate) records: Vec<Record>,
    pub(crate) effects: Vec<Effect>,
    /// Not stored: it is for metrics and traces.
    pub(crate) attempts: Vec<Attempt>,
}

/// One send of a command that is no longer waited for.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub(crate) task: TaskNumber,
    pub(crate) at: Place,
    /// Counts the command's sends from 1.
    pub(crate) number: u32,
    pub(crate) sent_at: Timestamp,
    pub(crate) ended_at: Timestamp,
    /// A reply's outcome, `timeout`, `undeliverable`, `resent` or `waived`.
    pub(crate) outcome: &'static str,
}

/// A stretch of history, with the data that came with it.
#[derive(Debug, Clone)]
pub(crate) struct Record {
    pub(crate) position: i64,
    pub(crate) at: Timestamp,
    pub(crate) entries: Vec<Entry>,
    pub(crate) kept: Option<(Slot, Json)>,
}

#[derive(Debug, Clone)]
pub(crate) enum Effect {
    Send(NewCommand),
    Publish(NewPublish),
    /// A `wait` began. Events for it should reach the run from now on.
    Listen {
        task: TaskNumber,
        event: String,
        subject: String,
    },
    StopListening {
        task: TaskNumber,
        event: String,
        subject: String,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct NewCommand {
    pub(crate) task: TaskNumber,
    pub(crate) at: Place,
    pub(crate) participant: String,
    pub(crate) name: String,
    /// Its number among this run's commands to the participant.
    pub(crate) ordinal: i64,
    /// Counts its sends from 1.
    pub(crate) attempt: u32,
    pub(crate) give_up: bool,
    pub(crate) headers: Headers,
    pub(crate) data: Json,
    pub(crate) timeout: Duration,
    /// If the broker acknowledges it later than this, the run must be told.
    pub(crate) prompt_until: Timestamp,
}

#[derive(Debug, Clone)]
pub(crate) struct NewPublish {
    pub(crate) task: TaskNumber,
    pub(crate) topic: String,
    pub(crate) name: String,
    pub(crate) key: String,
    pub(crate) subject: String,
    pub(crate) headers: Headers,
    pub(crate) data: Json,
}
