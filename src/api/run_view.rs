//! A run as the API shows it.

use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;

use crate::definition::{Step, StepKind};
use crate::engine::Engine;
use crate::machine::{Reason, Run, RunId, Stage, Status, StepStatus, Task, Verb};
use crate::message::{Failure, Json, Phase, command_topic};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
pub(super) struct RunView<'a> {
    id: RunId,
    saga: &'a str,
    version: &'a str,
    key: &'a str,
    status: Status,
    input: Option<&'a Json>,
    output: Option<&'a Json>,
    reason: Option<&'a Reason>,
    started_at: String,
    ended_at: Option<String>,
    steps: Vec<StepView<'a>>,
    /// What it is waiting for.
    open: Vec<OpenView<'a>>,
    /// The run that a queued one waits behind. Only reading a run by its id looks it up.
    pub(super) key_holder: Option<RunId>,
    /// The operators' verbs that apply now without `force`.
    verbs: Vec<Verb>,
    /// Steps whose command took effect after an operator had forced the run past it.
    late_successes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct StepView<'a> {
    step: &'a str,
    status: StepStatus,
    attempts: u32,
    data: Option<&'a Json>,
    error: Option<&'a Failure>,
    /// For a `for_each` that has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct OpenView<'a> {
    step: String,
    phase: Phase,
    /// `reply`, `retry`, `undo`, `broker`, `event`, `time` or `operator`.
    waits_for: &'static str,
    #[serde(flatten)]
    channel: Channel<'a>,
    attempts: u32,
    /// When it times out, is sent again, or wakes.
    next_at: Option<String>,
    subject: Option<&'a str>,
    giving_up: bool,
    stuck: Option<&'a Reason>,
}

/// The message that a step sends or waits for.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Channel<'a> {
    /// The command's or the event's type.
    #[serde(rename = "type")]
    name: Option<&'a str>,
    participant: Option<&'a str>,
    /// By the broker's name for it. Null for a participant that is called over HTTP.
    topic: Option<String>,
    over_http: bool,
}

impl<'a> Channel<'a> {
    pub(super) fn of(engine: &Engine, step: &'a Step, phase: Phase) -> Self {
        let (name, participant, topic) = match &step.kind {
            StepKind::Command(command) => (
                &command.call(phase == Phase::Compensation).name,
                Some(command.participant.as_str()),
                &command_topic(&command.participant),
            ),
            StepKind::Publish(publish) => (&publish.event, None, &publish.topic),
            StepKind::Wait(wait) => (&wait.event, None, &wait.topic),
            _ => return Self::default(),
        };
        let over_http = engine.http_topics.contains(topic);
        let topic = (!over_http).then(|| engine.kafka.settings().topic_name(topic));
        Self { name: Some(name), participant, topic, over_http }
    }
}

impl<'a> RunView<'a> {
    pub(super) fn new(engine: &Engine, run: &'a Run) -> Self {
        let steps =
            run.definition.steps.iter().enumerate().filter(|(_, step)| step.members().is_empty());
        let step_view = |(index, step): (usize, &'a Step)| {
            let state = run.state.step(index);
            let (status, attempts, error) = (state.status, state.attempts, state.error.as_ref());
            StepView {
                step: &step.name,
                status,
                attempts,
                data: run.reply(index),
                error,
                items: run.items(index),
            }
        };
        Self {
            id: run.id,
            saga: &run.definition.name,
            version: &run.definition.version,
            key: &run.key,
            status: run.state.status,
            input: run.input(),
            output: run.output(),
            reason: run.state.reason(),
            started_at: run.started_at.to_string(),
            ended_at: run.ended_at.map(|at| at.to_string()),
            steps: steps.map(step_view).collect(),
            open: run.state.tasks.iter().map(|task| open_view(engine, run, task)).collect(),
            key_holder: None,
            verbs: Verb::VARIANTS
                .iter()
                .copied()
                .filter(|verb| run.allows(*verb, false).is_ok())
                .collect(),
            late_successes: run
                .state
                .waived
                .iter()
                .filter(|it| it.succeeded)
                .map(|it| run.label(it.at))
                .collect(),
        }
    }
}

fn open_view<'a>(engine: &Engine, run: &'a Run, task: &'a Task) -> OpenView<'a> {
    let (waits_for, next_at, subject) = match &task.stage {
        Stage::Sent(at) => ("reply", Some(*at), None),
        Stage::Backoff(at) => ("retry", Some(*at), None),
        Stage::Unknown => ("undo", None, None),
        Stage::Publishing => ("broker", None, None),
        Stage::Waiting { subject, until } => ("event", *until, Some(subject.as_str())),
        Stage::Sleeping(at) => ("time", Some(*at), None),
        Stage::Refused | Stage::Oversized => ("operator", None, None),
    };
    OpenView {
        step: run.label(task.at),
        phase: task.at.phase,
        waits_for,
        channel: Channel::of(engine, &run.definition.steps[task.at.step], task.at.phase),
        attempts: task.sends,
        next_at: next_at.map(|at| at.to_string()),
        subject,
        giving_up: task.giving_up,
        stuck: task.stuck.as_ref(),
    }
}
