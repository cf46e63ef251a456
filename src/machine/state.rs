//! What is stored of a run at every transition: counters and the work in flight, never data.
//! Stored runs are read back through these names, so a field may be added but not renamed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Reason, Status, StepStatus};
use crate::definition::StepIndex;
use crate::message::{Failure, Phase, Timestamp};

/// Counts a run's tasks from 1. A command's or an event's id is made from it.
pub(crate) type TaskNumber = u32;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) status: Status,
    /// By step index. Steps past its end are pending.
    pub(crate) steps: Vec<StepState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tasks: Vec<Task>,
    pub(crate) last_task: TaskNumber,
    /// How many commands this run has made for each participant.
    pub(crate) commands: BTreeMap<String, i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) pivot: Pivot,
    /// Set once the run turns back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) undoing: Option<Reason>,
    /// Why the run stands still when no task is at fault: its output failed, or it was abandoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) halted: Option<Reason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) waived: Vec<Waived>,
    /// How many history records it has.
    pub(crate) records: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pivot {
    #[default]
    Ahead,
    Issued,
    Passed,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepState {
    #[serde(rename = "s")]
    pub(crate) status: StepStatus,
    /// The most sends that one of its actions took.
    #[serde(rename = "a", skip_serializing_if = "is_default")]
    pub(crate) attempts: u32,
    /// Actions issued. A step without `for_each` has one.
    #[serde(rename = "i", skip_serializing_if = "is_default")]
    pub(crate) issued: u32,
    /// How many of those, from the last, the undo has dealt with.
    #[serde(rename = "u", skip_serializing_if = "is_default")]
    pub(super) undone: u32,
    /// Issued actions that are known to have had no effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) spared: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Failure>,
}

/// What a task is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) step: StepIndex,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) item: Option<u32>,
    pub(crate) phase: Phase,
}

impl Place {
    pub(super) fn action(step: StepIndex) -> Self {
        Self { step, item: None, phase: Phase::Action }
    }

    /// The same step and item.
    pub(super) fn in_phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }
}

/// Work that has begun and is not settled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) number: TaskNumber,
    pub(crate) at: Place,
    pub(crate) stage: Stage,
    /// A command's number among this run's commands to its participant.
    #[serde(default)]
    pub(super) ordinal: i64,
    #[serde(default)]
    pub(crate) sends: u32,
    /// The sends that no longer count against `attempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) forgiven: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) giving_up: bool,
    /// Set while this task keeps the run stuck.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stuck: Option<Reason>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// A command that times out then.
    Sent(Timestamp),
    /// A command that is sent again then.
    Backoff(Timestamp),
    /// An unanswered action that is no longer sent. Its compensation or a give-up shuts it out.
    Unknown,
    /// An event that the broker has not acknowledged yet.
    Publishing,
    Waiting {
        subject: String,
        until: Option<Timestamp>,
    },
    Sleeping(Timestamp),
    /// It had no effect, and the run cannot turn back.
    Refused,
    /// It took effect, and its reply cannot be kept.
    Oversized,
}

impl Task {
    /// Whether it is a command that could still take effect unseen.
    pub(crate) fn is_unanswered(&self) -> bool {
        matches!(self.stage, Stage::Sent(_) | Stage::Backoff(_) | Stage::Unknown)
    }
}

/// A command that an operator stopped waiting for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Waived {
    pub(super) number: TaskNumber,
    pub(crate) at: Place,
    /// Whether it took effect after all.
    pub(crate) succeeded: bool,
}

impl State {
    pub(crate) fn step(&self, step: StepIndex) -> &StepState {
        static PENDING: StepState = StepState {
            status: StepStatus::Pending,
            attempts: 0,
            issued: 0,
            undone: 0,
            spared: Vec::new(),
            error: None,
        };
        self.steps.get(step).unwrap_or(&PENDING)
    }

    pub(super) fn step_mut(&mut self, step: StepIndex) -> &mut StepState {
        if self.steps.len() <= step {
            self.steps.resize_with(step + 1, StepState::default);
        }
        &mut self.steps[step]
    }

    fn index_of(&self, number: TaskNumber) -> Option<usize> {
        self.tasks.binary_search_by_key(&number, |task| task.number).ok()
    }

    pub(super) fn task(&self, number: TaskNumber) -> Option<&Task> {
        Some(&self.tasks[self.index_of(number)?])
    }

    pub(super) fn take_task(&mut self, number: TaskNumber) -> Option<Task> {
        Some(self.tasks.remove(self.index_of(number)?))
    }

    pub(super) fn unanswered(&self, at: Place) -> Option<&Task> {
        self.tasks.iter().find(|task| task.at == at && task.is_unanswered())
    }

    pub(super) fn take_unanswered(&mut self, at: Place) -> Option<Task> {
        self.take_task(self.unanswered(at)?.number)
    }

    /// Whether it is an action whose compensation is on its way. The action's answer no longer
    /// counts then, since it could change the data of a compensation that is sent again.
    pub(super) fn is_overtaken(&self, task: &Task) -> bool {
        self.undoing.is_some()
            && task.at.phase == Phase::Action
            && self.unanswered(task.at.in_phase(Phase::Compensation)).is_some()
    }

    /// Shows what became of an action, unless its step is being compensated already.
    pub(super) fn mark(&mut self, step: StepIndex, status: StepStatus) {
        let step = self.step_mut(step);
        if step.status != StepStatus::Compensating {
            step.status = status;
        }
    }

    /// Tasks stay in the order they began.
    pub(super) fn put_task(&mut self, task: Task) {
        let index = self.tasks.partition_point(|other| other.number < task.number);
        self.tasks.insert(index, task);
    }

    pub(super) fn open_tasks(&self, step: StepIndex) -> usize {
        self.tasks
            .iter()
            .filter(|task| task.at.step == step && task.stage != Stage::Unknown)
            .count()
    }

    pub(super) fn stuck_on(&self) -> Option<&Reason> {
        self.halted.as_ref().or_else(|| self.tasks.iter().find_map(|task| task.stuck.as_ref()))
    }

    /// Why the run is stuck, or else why it turned back.
    pub(crate) fn reason(&self) -> Option<&Reason> {
        self.stuck_on().or(self.undoing.as_ref())
    }

    /// Whether a cancel or a deadline would still turn the run back.
    pub(crate) fn can_turn_back(&self) -> bool {
        self.pivot == Pivot::Ahead && self.undoing.is_none() && !self.status.is_final()
    }
}
