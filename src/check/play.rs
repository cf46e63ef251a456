//! One run on the real machine, in which all goes well except for what it is told.

use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use super::data::Data;
use super::story::Beat;
use super::variation::Edit;
use crate::definition::{Definition, Document, EvalError, StepIndex, StepKind};
use crate::machine::{
    Effect, Entry, EntryKind, Input, Order, ReasonKind, Run, RunId, Stage, Status, Task,
    TaskNumber, Tick, Verb,
};
use crate::message::{Failure, Json, Outcome, Phase, Timestamp};

/// In the year 2920, so that a time written in an example is past and no sleep waits for it.
const START: Timestamp = Timestamp(30_000_000_000_000);
/// Past this many timeouts a cancel stands in for the rest, with the same result.
const MOST_TIMEOUTS: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Mishap {
    Rejection,
    Timeout,
    Cancel,
}

#[derive(Clone)]
pub(super) struct Play {
    pub(crate) run: Run,
    now: Timestamp,
    commands: BTreeMap<TaskNumber, Json>,
    pub(crate) beats: Vec<Beat>,
    /// Each with the number of beats before it.
    pub(crate) failures: Vec<(Entry, usize)>,
    pub(crate) stand_in_failures: Vec<(StepIndex, EvalError)>,
    pub(crate) decisions: usize,
}

impl Play {
    pub(crate) fn begin(definition: &Arc<Definition>, key: String, input: Document) -> Self {
        let (run, _) = Run::accept(RunId(Uuid::nil()), definition.clone(), key, input, START);
        let mut play = Self {
            run,
            now: START,
            commands: BTreeMap::new(),
            beats: Vec::new(),
            failures: Vec::new(),
            stand_in_failures: Vec::new(),
            decisions: 0,
        };
        play.give(Input::Turn);
        play
    }

    /// The task that ends next.
    pub(crate) fn next(&self) -> Option<Task> {
        let timeless = |task: &&Task| {
            matches!(task.stage, Stage::Sent(_) | Stage::Publishing | Stage::Waiting { .. })
        };
        let waking = |task: &&Task| match task.stage {
            Stage::Sleeping(until) => until,
            _ => Timestamp(i64::MAX),
        };
        let tasks = &self.run.state.tasks;
        let is_live = matches!(self.run.state.status, Status::Running | Status::Compensating);
        tasks.iter().find(timeless).or(tasks.iter().min_by_key(waking)).filter(|_| is_live).cloned()
    }

    pub(crate) fn succeed(&mut self, task: &Task, data: &Data, edits: &[Edit]) {
        let mut reply = |command| {
            let (reply, failure) = data.reply(task.at.step, command, edits);
            self.stand_in_failures.extend(failure.map(|failure| (task.at.step, failure)));
            reply
        };
        let input = match (&task.stage, self.commands.remove(&task.number)) {
            (Stage::Publishing, _) => Input::Delivered(task.number),
            (Stage::Waiting { .. }, _) => Input::Event(task.number, reply(Json::empty())),
            (Stage::Sleeping(until), _) => return self.pass_time(*until, Timestamp(0)),
            _ if task.giving_up => rejection(task),
            (_, Some(command)) if task.at.phase == Phase::Action => {
                Input::Reply(task.number, Ok(Outcome::Succeeded(reply(command))))
            }
            _ => Input::Reply(task.number, Ok(Outcome::Succeeded(Json::empty()))),
        };
        self.give(input);
    }

    /// False if that cannot happen to the task.
    pub(crate) fn suffer(&mut self, mishap: Mishap, task: &Task) -> bool {
        match (mishap, &task.stage) {
            (Mishap::Cancel, _) if self.run.state.can_turn_back() => self.cancel(),
            (Mishap::Rejection, Stage::Sent(_)) => self.give(rejection(task)),
            (Mishap::Timeout, Stage::Sent(_)) => self.time_out(task),
            (Mishap::Timeout, Stage::Waiting { until: Some(until), .. }) => {
                self.pass_time(*until, *until)
            }
            _ => return false,
        }
        true
    }

    /// Plays on to the end. An operator sees to a failed compensation, so that it hides no others.
    pub(crate) fn finish(&mut self, data: &Data, edits: &[Edit]) {
        loop {
            if let Some(task) = self.next() {
                self.succeed(&task, data, edits);
            } else if self.run.state.status == Status::Stuck && self.run.state.undoing.is_some() {
                self.give(Input::Operator(Order {
                    force: true,
                    ..Order::new(Verb::Resolve, "check")
                }));
            } else {
                return;
            }
        }
    }

    fn time_out(&mut self, task: &Task) {
        let StepKind::Command(command) = &self.run.definition.steps[task.at.step].kind else {
            return;
        };
        for attempt in 1..=command.retry.attempts.min(MOST_TIMEOUTS) {
            let same = self.run.state.tasks.iter().find(|other| other.number == task.number);
            if let Some(&Stage::Backoff(until)) = same.map(|task| &task.stage)
                && attempt > 1
            {
                self.pass_time(until, Timestamp(0));
            }
            if self.run.state.undoing.is_none() {
                self.give(Input::NoReply(task.number));
            }
        }
        if self.run.state.can_turn_back() {
            self.cancel();
        }
    }

    fn cancel(&mut self) {
        self.beats.push(Beat::Cancelled);
        self.give(Input::Operator(Order::new(Verb::Cancel, "check")));
    }

    /// No command times out by this, and only the waits that end by `heard_until`.
    fn pass_time(&mut self, until: Timestamp, heard_until: Timestamp) {
        self.now = self.now.max(until);
        let unsent = self.run.state.tasks.iter().map(|task| task.number).collect();
        self.give(Input::Tick(Tick { heard_until, unsent, ..Tick::default() }));
    }

    fn give(&mut self, input: Input) {
        let was_undoing = self.run.state.undoing.is_some();
        let decision = self.run.decide(&input, self.now).expect("only orders that apply are given");
        self.decisions += 1;
        if !was_undoing
            && self.run.state.undoing.as_ref().is_some_and(|it| it.kind == ReasonKind::Deadline)
        {
            self.beats.push(Beat::DeadlinePassed);
        }
        for entry in decision.records.into_iter().flat_map(|record| record.entries) {
            // The items of a loop and the attempts of a command are told once.
            self.beats.extend(Beat::of(&entry).filter(|beat| !self.beats.contains(beat)));
            if entry.kind == EntryKind::Failed {
                self.failures.push((entry, self.beats.len()));
            }
        }
        for effect in decision.effects {
            if let Effect::Send(command) = effect {
                self.commands.insert(command.task, command.data);
            }
        }
    }
}

fn rejection(task: &Task) -> Input {
    Input::Reply(
        task.number,
        Ok(Outcome::Rejected(Failure::new("rejected", "the participant said no"))),
    )
}
