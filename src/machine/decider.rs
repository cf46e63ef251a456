use std::sync::Arc;

use super::{
    Decision, Entry, EntryKind, Input, Place, Reason, ReasonKind, Record, Refusal, Run, Slot,
    Stage, Status, Task,
};
use crate::definition::{Definition, EvalError, RunFacts, Scope};
use crate::limits::Exceeded;
use crate::message::{Failure, Json, Timestamp};

/// One decision in the making.
pub(super) struct Decider<'a> {
    pub(super) run: &'a mut Run,
    pub(super) now: Timestamp,
    pub(super) decision: &'a mut Decision,
}

/// What went wrong, before it is known what that means for the run.
#[derive(Debug, Clone)]
pub(super) struct Trouble {
    pub(super) kind: ReasonKind,
    pub(super) failure: Failure,
    pub(super) cause: Option<Box<EvalError>>,
}

impl Trouble {
    pub(super) fn new(kind: ReasonKind, message: impl AsRef<str>) -> Self {
        Self { kind, failure: Failure::new(kind.into(), message), cause: None }
    }

    /// Adds what went wrong to a line of history.
    pub(super) fn explain(&self, entry: Entry) -> Entry {
        Entry { error: Some(self.failure.clone()), cause: self.cause.clone(), ..entry }
    }
}

impl From<EvalError> for Trouble {
    fn from(error: EvalError) -> Self {
        let kind = if error.limit { ReasonKind::Limit } else { ReasonKind::Expression };
        let trouble = Self::new(kind, error.to_string());
        Self { cause: Some(Box::new(error)), ..trouble }
    }
}

impl From<Exceeded> for Trouble {
    fn from(limit: Exceeded) -> Self {
        Self::new(ReasonKind::Limit, limit.to_string())
    }
}

impl Decider<'_> {
    pub(super) fn apply(&mut self, input: &Input) -> Result<(), Refusal> {
        match input {
            Input::Turn => self.take_turn(),
            Input::Reply(task, outcome) => self.on_reply(*task, outcome),
            Input::NoReply(task) => self.on_silence(*task),
            Input::Delivered(task) => self.on_delivered(*task),
            Input::Undeliverable(task, cause) => self.on_undeliverable(*task, cause),
            Input::Event(task, data) => self.on_event(*task, data),
            Input::Tick(tick) => self.on_tick(tick),
            Input::Resend => self.resend_all(),
            Input::Operator(order) => self.obey(order)?,
        }
        if self.decision.changed {
            self.proceed();
        }
        Ok(())
    }

    fn take_turn(&mut self) {
        if self.run.state.status == Status::Queued {
            self.check_deadline();
            if self.run.state.undoing.is_none() {
                self.set_status(Status::Running);
            }
        }
    }

    /// Starts whatever can start, and brings the status up to date.
    fn proceed(&mut self) {
        // An input can come before the deadline's tick does, and must not lead to a pivot then.
        self.check_deadline();
        let state = &self.run.state;
        if state.status.is_final() || state.status == Status::Queued && state.undoing.is_none() {
            return;
        }
        if state.undoing.is_none() && self.is_free() {
            self.set_status(Status::Running);
            if self.go_forward() {
                return self.set_status(Status::Completed);
            }
        }
        if self.run.state.undoing.is_some() && self.is_free() {
            self.set_status(Status::Compensating);
            if self.go_back() {
                return self.set_status(Status::Compensated);
            }
        }
        if !self.is_free() {
            self.set_status(Status::Stuck);
        }
    }

    /// Nothing new starts while the run is stuck.
    pub(super) fn is_free(&self) -> bool {
        self.run.state.stuck_on().is_none()
    }

    pub(super) fn set_status(&mut self, status: Status) {
        if std::mem::replace(&mut self.run.state.status, status) != status {
            self.note(Entry { status: Some(status), ..Entry::new(EntryKind::Status) });
            self.run.ended_at = status.is_final().then_some(self.now);
        }
    }

    pub(super) fn definition(&self) -> Arc<Definition> {
        self.run.definition.clone()
    }

    /// Evaluates something with the variables that the step can see.
    pub(super) fn in_scope<T>(
        &self,
        at: Option<Place>,
        evaluate: impl FnOnce(&Scope<'_>) -> T,
    ) -> T {
        let run = &*self.run;
        let is_farewell = at.is_some_and(|at| run.definition.on_compensated.contains(&at.step));
        let reason = run
            .state
            .undoing
            .as_ref()
            .filter(|_| is_farewell)
            .and_then(|why| serde_json::to_value(why).ok());
        let item = at.and_then(|at| {
            let index = at.item? as usize;
            Some((index, run.data.items(at.step)?.get(index)?))
        });
        let facts = RunFacts {
            id: run.id.0,
            key: &run.key,
            started_at: run.started_at.into(),
            reason: reason.as_ref(),
        };
        evaluate(&Scope {
            input: run.data.input.as_ref(),
            steps: &run.data.replies,
            run: Some(facts),
            item,
            data: None,
        })
    }

    pub(super) fn new_task(&mut self, at: Place, stage: Stage) -> Task {
        self.run.state.last_task += 1;
        let number = self.run.state.last_task;
        Task { number, at, stage, ordinal: 0, sends: 0, forgiven: 0, giving_up: false, stuck: None }
    }

    pub(super) fn reason(&self, at: Option<Place>, trouble: Trouble) -> Reason {
        let Trouble { kind, failure: Failure { code, message }, .. } = trouble;
        Reason { kind, step: at.map(|at| self.run.label(at)), code, message }
    }

    pub(super) fn note(&mut self, entry: Entry) {
        self.record(false).entries.push(entry);
    }

    /// Notes a failure in the history and on its step.
    pub(super) fn note_trouble(&mut self, at: Place, trouble: &Trouble) {
        let kind = match trouble.kind {
            ReasonKind::Rejected => EntryKind::Rejected,
            ReasonKind::Timeout => EntryKind::Timeout,
            ReasonKind::Error => EntryKind::Error,
            _ => EntryKind::Failed,
        };
        self.note(trouble.explain(Entry::at(kind, at)));
        self.run.state.step_mut(at.step).error = Some(trouble.failure.clone());
    }

    pub(super) fn keep(&mut self, slot: Slot, json: Json) {
        self.record(true).kept = Some((slot, json.clone()));
        self.run.data.keep(slot, json);
    }

    fn record(&mut self, for_data: bool) -> &mut Record {
        self.decision.changed = true;
        let records = &mut self.decision.records;
        if records.last().is_none_or(|last| for_data && last.kept.is_some()) {
            records.push(Record {
                position: self.run.state.records,
                at: self.now,
                entries: Vec::new(),
                kept: None,
            });
            self.run.state.records += 1;
        }
        records.last_mut().expect("one was just added")
    }
}
