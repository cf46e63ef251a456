use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::data::Data;
use super::decider::Decider;
use super::state::StepState;
use super::{
    Decision, Entry, EntryKind, Input, Place, Refusal, Slot, Stage, State, Task, TaskNumber,
};
use crate::definition::{Definition, Document, StepIndex};
use crate::message::{Json, Timestamp};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(transparent)]
pub(crate) struct RunId(pub(crate) Uuid);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The `ce_id` of a run's command or event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MessageId {
    pub(crate) run: RunId,
    pub(crate) task: TaskNumber,
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.run, self.task)
    }
}

impl FromStr for MessageId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(run, task): (&str, &str)| {
            Some(Self { run: RunId(run.parse().ok()?), task: task.parse().ok()? })
        };
        text.split_once('.').and_then(parse).ok_or("it is not the id of a command from Sagamill")
    }
}

/// One execution of a saga.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) definition: Arc<Definition>,
    pub(crate) key: String,
    pub(crate) started_at: Timestamp,
    pub(crate) ended_at: Option<Timestamp>,
    pub(crate) state: State,
    pub(super) data: Data,
}

impl Run {
    /// A run that is queued until [`Input::Turn`].
    pub(crate) fn accept(
        id: RunId,
        definition: Arc<Definition>,
        key: String,
        input: Document,
        now: Timestamp,
    ) -> (Self, Decision) {
        let mut run = Self::restore(id, definition, key, now, State::default());
        let mut decision = Decision::default();
        let mut decider = Decider { run: &mut run, now, decision: &mut decision };
        decider.note(Entry::new(EntryKind::Accepted));
        decider.keep(Slot::Input, input.json().clone());
        // The caller's document may be parsed already.
        run.data.input = Some(input);
        (run, decision)
    }

    /// A stored run. Its data follows through [`Run::recall`].
    pub(crate) fn restore(
        id: RunId,
        definition: Arc<Definition>,
        key: String,
        started_at: Timestamp,
        state: State,
    ) -> Self {
        Self { id, definition, key, started_at, ended_at: None, state, data: Data::default() }
    }

    /// Gives back what a record kept. Call it in the records' order.
    pub(crate) fn recall(&mut self, slot: Slot, json: Json) {
        self.data.keep(slot, json);
    }

    /// Only an operator's order can be refused, and the run is then unchanged.
    pub(crate) fn decide(&mut self, input: &Input, now: Timestamp) -> Result<Decision, Refusal> {
        let mut decision = Decision::default();
        self.decide_further(input, now, &mut decision)?;
        Ok(decision)
    }

    /// Adds to a decision that is not committed yet. False if the input made no difference.
    pub(crate) fn decide_further(
        &mut self,
        input: &Input,
        now: Timestamp,
        decision: &mut Decision,
    ) -> Result<bool, Refusal> {
        let changed_before = std::mem::take(&mut decision.changed);
        let applied = Decider { run: self, now, decision }.apply(input);
        let changed = decision.changed;
        decision.changed |= changed_before;
        applied.map(|()| changed)
    }

    /// When the run next needs an [`Input::Tick`].
    pub(crate) fn next_tick(&self) -> Option<Timestamp> {
        let timers = self.state.tasks.iter().filter_map(|task| match task.stage {
            Stage::Sent(at) | Stage::Backoff(at) | Stage::Sleeping(at) => Some(at),
            Stage::Waiting { until, .. } => until,
            _ => None,
        });
        timers.chain(self.deadline()).min()
    }

    /// When the run is cancelled, if that can still happen.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        self.definition
            .deadline
            .filter(|_| self.state.can_turn_back())
            .map(|limit| self.started_at + limit)
    }

    pub(crate) fn input(&self) -> Option<&Json> {
        self.data.input.as_ref().map(Document::json)
    }

    pub(crate) fn reply(&self, step: StepIndex) -> Option<&Json> {
        self.data.replies.get(step)?.as_ref().map(Document::json)
    }

    pub(crate) fn output(&self) -> Option<&Json> {
        self.data.output.as_ref()
    }

    /// How many items a `for_each` has, once it has begun.
    pub(crate) fn items(&self, step: StepIndex) -> Option<usize> {
        self.data.items(step).map(<[_]>::len)
    }

    /// The step's name, as `name[3]` for an item.
    pub(crate) fn label(&self, at: Place) -> String {
        let name = &self.definition.steps[at.step].name;
        at.item.map_or_else(|| name.clone(), |item| format!("{name}[{item}]"))
    }

    /// Roughly the bytes that it holds. Data counts thrice, since it is kept parsed as well.
    pub(crate) fn weight(&self) -> usize {
        let data = self.data.reply_bytes + self.input().map_or(0, |input| input.as_str().len());
        let State { tasks, steps, .. } = &self.state;
        3 * data
            + self.data.loop_bytes()
            + tasks.capacity() * size_of::<Task>()
            + steps.capacity() * size_of::<StepState>()
    }
}
