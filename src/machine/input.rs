use serde::{Deserialize, Serialize};

use super::TaskNumber;
use crate::limits::Exceeded;
use crate::message::{Json, Outcome, Timestamp};

/// Something that happened to a run.
#[derive(Debug, Clone)]
pub(crate) enum Input {
    /// The run has its key.
    Turn,
    /// An error in place of the outcome is a success whose data is past a limit.
    Reply(TaskNumber, Result<Outcome, Exceeded>),
    /// A participant that answers over HTTP did not, in time.
    NoReply(TaskNumber),
    /// The broker has the command or the event.
    Delivered(TaskNumber),
    /// The broker will never take the command or the event.
    Undeliverable(TaskNumber, String),
    /// The event that a `wait` asked for.
    Event(TaskNumber, Json),
    Tick(Tick),
    /// The broker has lost what it was sent.
    Resend,
    Operator(Order),
}

/// Time has passed. The rest says which silences mean something.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tick {
    /// Every reply and event that reached the broker before this has been applied.
    pub(crate) heard_until: Timestamp,
    /// When the last outage ended.
    pub(crate) listening_since: Timestamp,
    /// Commands that the broker has not acknowledged.
    pub(crate) unsent: Vec<TaskNumber>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Verb {
    Cancel,
    Retry,
    GiveUp,
    Resolve,
    Abandon,
}

/// An operator's verb, with who and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Order {
    pub(crate) verb: Verb,
    pub(crate) by: String,
    pub(crate) note: Option<String>,
    /// For `resolve` and `abandon`: do not insist on an answer first.
    pub(crate) force: bool,
    /// For `resolve`: the step's reply, or the run's output.
    #[serde(skip)]
    pub(crate) data: Option<Json>,
}

impl Order {
    pub(crate) fn new(verb: Verb, by: impl Into<String>) -> Self {
        Self { verb, by: by.into(), note: None, force: false, data: None }
    }
}
