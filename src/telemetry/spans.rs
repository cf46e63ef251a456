//! A span for each run, and under it one for each send of a command. Their ids follow from the
//! run's, so the node that sees one end can emit it whichever node began it.

use crate::definition::StepKind;
use crate::machine::{Attempt, Status, TaskNumber};
use crate::message::{Phase, Timestamp, TraceParent, fingerprint};
use crate::store::LiveRun;

const SAMPLED: u8 = 1;

pub(super) struct Span {
    pub(super) context: TraceParent,
    pub(super) parent: Option<u64>,
    pub(super) name: String,
    pub(super) is_call: bool,
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
    pub(super) attributes: Vec<(&'static str, String)>,
    pub(super) is_error: bool,
}

pub(super) fn is_sampled(live: &LiveRun) -> bool {
    live.trace.is_none_or(|trace| trace.flags & SAMPLED != 0)
}

pub(super) fn run_context(live: &LiveRun) -> TraceParent {
    let own = TraceParent::rooted_at(live.run.id.0);
    TraceParent { span: own.span, ..live.trace.unwrap_or(own) }
}

pub(super) fn attempt_context(live: &LiveRun, task: TaskNumber, attempt: u32) -> TraceParent {
    let hash =
        fingerprint(&[live.run.id.0.as_bytes(), &task.to_be_bytes(), &attempt.to_be_bytes()]);
    TraceParent { span: hash.as_u64_pair().0.max(1), ..run_context(live) }
}

pub(super) fn of_run(live: &LiveRun) -> Span {
    let run = &live.run;
    let mut attributes = vec![
        ("sagamill.saga", run.definition.name.clone()),
        ("sagamill.version", run.definition.version.clone()),
        ("sagamill.run", run.id.to_string()),
        ("sagamill.status", run.state.status.to_string()),
    ];
    attributes
        .extend(run.state.reason().map(|reason| ("sagamill.reason", reason.kind.to_string())));
    Span {
        context: run_context(live),
        parent: live.trace.map(|trace| trace.span),
        name: run.definition.name.clone(),
        is_call: false,
        began: run.started_at,
        ended: run.ended_at.unwrap_or(run.started_at),
        attributes,
        is_error: run.state.status == Status::Abandoned,
    }
}

pub(super) fn of_attempt(live: &LiveRun, attempt: &Attempt) -> Span {
    let run = &live.run;
    let StepKind::Command(command) = &run.definition.steps[attempt.at.step].kind else {
        unreachable!("only command steps have attempts");
    };
    Span {
        context: attempt_context(live, attempt.task, attempt.number),
        parent: Some(run_context(live).span),
        name: command.call(attempt.at.phase == Phase::Compensation).name.clone(),
        is_call: true,
        began: attempt.sent_at,
        ended: attempt.ended_at,
        attributes: vec![
            ("sagamill.saga", run.definition.name.clone()),
            ("sagamill.run", run.id.to_string()),
            ("sagamill.step", run.label(attempt.at)),
            ("sagamill.phase", attempt.at.phase.to_string()),
            ("sagamill.participant", command.participant.clone()),
            ("sagamill.attempt", attempt.number.to_string()),
            ("sagamill.outcome", attempt.outcome.into()),
        ],
        is_error: matches!(attempt.outcome, "error" | "timeout" | "undeliverable"),
    }
}
