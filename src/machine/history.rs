use serde::{Deserialize, Serialize};

use super::{Order, Place, Status};
use crate::definition::{EvalError, StepIndex};
use crate::message::{Failure, Phase};

/// One line of a run's history, as it is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<StepIndex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) item: Option<u32>,
    /// Absent for an action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) phase: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) order: Option<Box<Order>>,
    /// The expression behind `error`, in full. It is not stored.
    #[serde(skip)]
    pub(crate) cause: Option<Box<EvalError>>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EntryKind {
    Accepted,
    /// The run's status changed.
    Status,
    Skipped,
    /// A command was issued, or sent again.
    Command,
    /// A command was sent again to be given up.
    GiveUp,
    Succeeded,
    Rejected,
    Error,
    Timeout,
    /// An expression failed, a limit was passed, or the broker refused the message.
    Failed,
    Publish,
    Published,
    Waiting,
    Event,
    Sleeping,
    Woke,
    Operator,
    /// A command took effect after an operator had stopped waiting for it.
    LateSuccess,
}

impl Entry {
    pub(super) fn new(kind: EntryKind) -> Self {
        Self {
            kind,
            step: None,
            item: None,
            phase: None,
            attempt: None,
            error: None,
            status: None,
            order: None,
            cause: None,
        }
    }

    pub(super) fn at(kind: EntryKind, at: Place) -> Self {
        let phase = (at.phase == Phase::Compensation).then_some(at.phase);
        Self { step: Some(at.step), item: at.item, phase, ..Self::new(kind) }
    }
}
