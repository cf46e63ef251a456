//! A run as the API shows it.

use serde::Serialize;
use strum::VariantArray;

use crate::definition::{Step, StepKind};
use crate::machine::{Reason, Run, RunId, Stage, Status, StepStatus, Task, Verb};
use crate::message::{Failure, Json, Phase};

#[derive(Serialize)]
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
    /// The operators' verbs that apply now without `force`.
    verbs: Vec<Verb>,
    /// Steps whose command took effect after an operator had forced the run past it.
    late_successes: Vec<String>,
}

#[derive(Serialize)]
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

#[derive(Serialize)]
struct OpenView<'a> {
    step: String,
    phase: Phase,
    /// `reply`, `retry`, `undo`, `broker`, `event`, `time` or `operator`.
    waits_for: &'static str,
    attempts: u32,
    /// When it times out, is sent again, or wakes.
    next_at: Option<String>,
    subject: Option<&'a str>,
    giving_up: bool,
    stuck: Option<&'a Reason>,
}

impl<'a> From<&'a Run> for RunView<'a> {
    fn from(run: &'a Run) -> Self {
        let is_group =
            |step: &Step| matches!(step.kind, StepKind::Parallel(_) | StepKind::Sequence(_));
        let steps = run.definition.steps.iter().enumerate().filter(|(_, step)| !is_group(step));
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
            open: run.state.tasks.iter().map(|task| open_view(run, task)).collect(),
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

fn open_view<'a>(run: &Run, task: &'a Task) -> OpenView<'a> {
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
        attempts: task.sends,
        next_at: next_at.map(|at| at.to_string()),
        subject,
        giving_up: task.giving_up,
        stuck: task.stuck.as_ref(),
    }
}
