use std::time::Duration;

use super::{Entry, Place, Slot, TaskNumber};
use crate::message::{Headers, Json, Timestamp};

/// What must commit together with the run's new state.
#[derive(Debug, Clone, Default)]
pub struct Decision {
    /// False if the input made no difference.
    pub changed: bool,
    pub records: Vec<Record>,
    pub effects: Vec<Effect>,
    /// Not stored: it is for metrics and traces.
    pub attempts: Vec<Attempt>,
}

/// One send of a command that is no longer waited for.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub task: TaskNumber,
    pub at: Place,
    /// Counts the command's sends from 1.
    pub number: u32,
    pub sent_at: Timestamp,
    pub ended_at: Timestamp,
    /// A reply's outcome, `timeout`, `undeliverable`, `resent` or `waived`.
    pub outcome: &'static str,
}

/// A stretch of history, with the data that came with it.
#[derive(Debug, Clone)]
pub struct Record {
    pub position: i64,
    pub at: Timestamp,
    pub entries: Vec<Entry>,
    pub kept: Option<(Slot, Json)>,
}

#[derive(Debug, Clone)]
pub enum Effect {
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
pub struct NewCommand {
    pub task: TaskNumber,
    pub at: Place,
    pub participant: String,
    pub name: String,
    /// Its number among this run's commands to the participant.
    pub ordinal: i64,
    /// Counts its sends from 1.
    pub attempt: u32,
    pub give_up: bool,
    pub headers: Headers,
    pub data: Json,
    pub timeout: Duration,
    /// If the broker acknowledges it later than this, the run must be told.
    pub prompt_until: Timestamp,
}

#[derive(Debug, Clone)]
pub struct NewPublish {
    pub task: TaskNumber,
    pub topic: String,
    pub name: String,
    pub key: String,
    pub subject: String,
    pub headers: Headers,
    pub data: Json,
}
