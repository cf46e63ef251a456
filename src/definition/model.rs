use std::time::Duration;

use super::{InputSchema, Template};
use crate::message::Json;

/// A step's place in [`Definition::steps`]. Stored runs refer to steps by it.
pub type StepIndex = usize;

/// A checked saga file.
#[derive(Debug)]
pub struct Definition {
    pub name: String,
    /// A hash of `source`.
    pub version: String,
    /// The file's text without a byte-order mark and with LF line ends. Runs are pinned to it.
    pub source: String,
    pub description: Option<String>,
    pub(crate) key: Option<Template>,
    pub(crate) input: InputSchema,
    pub example: Option<Json>,
    /// Every step in file order, a group before its members, `on_compensated` last.
    pub(crate) steps: Vec<Step>,
    /// The top-level steps.
    pub(crate) body: Vec<StepIndex>,
    /// Publish steps only.
    pub(crate) on_compensated: Vec<StepIndex>,
    pub(crate) output: Option<Template>,
    pub deadline: Option<Duration>,
    pub(crate) trigger: Option<Trigger>,
}

impl Definition {
    /// The most commands that a run issues as it begins.
    pub fn opening_width(&self) -> usize {
        self.body.first().map_or(0, |&step| self.width(step))
    }

    fn width(&self, step: StepIndex) -> usize {
        match &self.steps[step].kind {
            StepKind::Command(command) => command
                .for_each
                .as_ref()
                .map_or(1, |each| each.concurrency.min(crate::limits::LOOP_ITEMS)),
            StepKind::Parallel(branches) => branches.iter().map(|&branch| self.width(branch)).sum(),
            StepKind::Sequence(steps) => steps.first().map_or(0, |&step| self.width(step)),
            StepKind::Publish(_) | StepKind::Wait(_) | StepKind::Sleep(_) => 1,
        }
    }
}

#[derive(Debug)]
pub struct Step {
    pub name: String,
    pub when: Option<Template>,
    pub kind: StepKind,
    pub position: Position,
}

impl Step {
    /// The steps directly inside a group. Any other step has none.
    pub fn members(&self) -> &[StepIndex] {
        match &self.kind {
            StepKind::Parallel(members) | StepKind::Sequence(members) => members,
            _ => &[],
        }
    }

    /// Whether a run can only go forward once it has succeeded.
    pub fn is_pivot(&self) -> bool {
        match &self.kind {
            StepKind::Command(command) => command.pivot,
            StepKind::Publish(publish) => publish.pivot,
            _ => false,
        }
    }
}

/// Where something stands in its file, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug)]
pub enum StepKind {
    Command(Box<CommandStep>),
    Publish(Box<PublishStep>),
    Wait(Box<WaitStep>),
    Sleep(Sleep),
    Parallel(Vec<StepIndex>),
    /// A branch with its own `steps:` list.
    Sequence(Vec<StepIndex>),
}

#[derive(Debug)]
pub struct CommandStep {
    pub participant: String,
    pub action: Call,
    /// Absent when there is nothing to undo.
    pub compensation: Option<Call>,
    pub pivot: bool,
    pub retry: RetryPolicy,
    pub for_each: Option<ForEach>,
    pub stand_in: StandIn,
}

impl CommandStep {
    /// The action, or when `undoing` the compensation if there is one.
    pub fn call(&self, undoing: bool) -> &Call {
        self.compensation.as_ref().filter(|_| undoing).unwrap_or(&self.action)
    }
}

/// One of a step's two commands. A compensation that states no data has its action's.
#[derive(Debug, Clone)]
pub struct Call {
    pub name: String,
    /// Absent means the run's input.
    pub with: Option<Template>,
    pub headers: Vec<(String, Template)>,
}

#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    pub timeout: Duration,
    pub attempts: u32,
    pub backoff: Duration,
}

#[derive(Debug)]
pub struct ForEach {
    pub list: Template,
    pub concurrency: usize,
}

/// How a stand-in answers the step's action. Its expressions see only `data`.
#[derive(Debug, Default)]
pub struct StandIn {
    pub reply: Option<Template>,
    pub reject_when: Option<Template>,
}

#[derive(Debug)]
pub struct PublishStep {
    pub event: String,
    pub topic: String,
    pub with: Template,
    pub key: Option<Template>,
    pub subject: Option<Template>,
    pub headers: Vec<(String, Template)>,
    /// True unless the file says `compensation: none` or the step is in `on_compensated`.
    pub pivot: bool,
}

#[derive(Debug)]
pub struct WaitStep {
    pub event: String,
    pub topic: String,
    /// Absent means the run's key.
    pub subject: Option<Template>,
    /// Absent means `never`.
    pub timeout: Option<Duration>,
}

#[derive(Debug)]
pub enum Sleep {
    For(Duration),
    Until(Template),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trigger {
    pub event: String,
    pub topic: String,
    /// Whether events from before the trigger's first load count too.
    pub from_earliest: bool,
}
