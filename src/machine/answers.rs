//! What an answer, or the lack of one, means for a step.

use super::decider::{Decider, Trouble};
use super::issue::command_step;
use super::state::Pivot;
use super::{
    Entry, EntryKind, Place, ReasonKind, Slot, Stage, StepStatus, Task, TaskNumber, retry,
};
use crate::limits::{self, Exceeded};
use crate::message::{Failure, Json, Outcome, Phase};

impl Decider<'_> {
    /// Takes the task out of the run if it is in a stage where the input means something.
    fn take(&mut self, number: TaskNumber, expected: impl Fn(&Task) -> bool) -> Option<Task> {
        self.run.state.task(number).filter(|task| expected(task))?;
        self.run.state.take_task(number)
    }

    pub(super) fn on_reply(&mut self, number: TaskNumber, outcome: &Result<Outcome, Exceeded>) {
        // An error counts once for each send. A definite answer counts whenever it comes.
        let is_error = matches!(outcome, Ok(Outcome::Error(_)));
        let expected = |task: &Task| {
            if is_error { matches!(task.stage, Stage::Sent(_)) } else { task.is_unanswered() }
        };
        let state = &self.run.state;
        if state.task(number).is_some_and(|task| state.is_overtaken(task)) {
            return;
        }
        let Some(task) = self.take(number, expected) else {
            if matches!(outcome, Ok(Outcome::Succeeded(_)) | Err(_)) {
                self.flag_late_success(number);
            }
            return;
        };
        self.end_attempt(&task, outcome.as_ref().map_or("succeeded", Outcome::name));
        if task.at.phase == Phase::Compensation && !is_error {
            // The participant's inbox drops the action from now on.
            self.run.state.take_unanswered(task.at.in_phase(Phase::Action));
        }
        let trouble =
            |kind, failure: &Failure| Trouble { kind, failure: failure.clone(), cause: None };
        match outcome {
            Ok(Outcome::Error(failure)) => {
                self.on_failed_send(task, trouble(ReasonKind::Error, failure))
            }
            // An earlier attempt may have left an effect outside the participant's database.
            Ok(Outcome::Rejected(failure))
                if task.giving_up
                    && self.is_turning_back(task.at)
                    && command_step(&self.run.definition, task.at).compensation.is_some() =>
            {
                self.note_trouble(task.at, &trouble(ReasonKind::Rejected, failure))
            }
            Ok(Outcome::Rejected(failure)) => {
                self.refuse(task.at, trouble(ReasonKind::Rejected, failure))
            }
            _ if task.at.phase == Phase::Compensation => {
                self.note(Entry::at(EntryKind::Succeeded, task.at))
            }
            Ok(Outcome::Succeeded(data)) if self.has_room_for(data) => {
                self.succeed(task.at, EntryKind::Succeeded, data)
            }
            Ok(Outcome::Succeeded(_)) => self.on_oversized(task, Exceeded::Replies),
            Err(limit) => self.on_oversized(task, *limit),
        }
    }

    fn has_room_for(&self, data: &Json) -> bool {
        self.run.data.reply_bytes + data.as_str().len() <= limits::RUN_REPLY_BYTES
    }

    fn flag_late_success(&mut self, number: TaskNumber) {
        let waived = self
            .run
            .state
            .waived
            .iter_mut()
            .find(|waived| waived.number == number && !waived.succeeded);
        if let Some(waived) = waived {
            waived.succeeded = true;
            let at = waived.at;
            self.note(Entry::at(EntryKind::LateSuccess, at));
        }
    }

    pub(super) fn on_silence(&mut self, number: TaskNumber) {
        if let Some(task) = self.take(number, |task| matches!(task.stage, Stage::Sent(_))) {
            self.end_attempt(&task, "timeout");
            let definition = self.definition();
            let command = command_step(&definition, task.at);
            let waited = humantime::format_duration(command.retry.timeout);
            let message = format!("{} did not reply within {waited}", command.participant);
            self.on_failed_send(task, Trouble::new(ReasonKind::Timeout, message));
        }
    }

    pub(super) fn on_delivered(&mut self, number: TaskNumber) {
        let Some(mut task) =
            self.take(number, |task| matches!(task.stage, Stage::Sent(_) | Stage::Publishing))
        else {
            return;
        };
        if let Stage::Sent(deadline) = &mut task.stage {
            let from_now = self.now + command_step(&self.run.definition, task.at).retry.timeout;
            self.decision.changed = from_now > *deadline;
            *deadline = from_now.max(*deadline);
            self.run.state.put_task(task);
        } else {
            self.succeed(task.at, EntryKind::Published, &Json::empty());
        }
    }

    pub(super) fn on_undeliverable(&mut self, number: TaskNumber, cause: &str) {
        let Some(mut task) =
            self.take(number, |task| matches!(task.stage, Stage::Sent(_) | Stage::Publishing))
        else {
            return;
        };
        self.end_attempt(&task, "undeliverable");
        let trouble = Trouble::new(ReasonKind::Undeliverable, cause);
        let nothing_left = task.sends <= 1;
        if self.is_turning_back(task.at) && !task.giving_up {
            if nothing_left {
                self.refuse(task.at, trouble)
            } else {
                self.on_failed_send(task, trouble)
            }
        } else if nothing_left {
            self.note_trouble(task.at, &trouble);
            self.halt(task, Stage::Refused, trouble);
        } else {
            // An earlier send got through, so the command can still take effect.
            self.note_trouble(task.at, &trouble);
            task.stuck = Some(self.reason(Some(task.at), trouble));
            self.back_off(task);
        }
    }

    pub(super) fn on_event(&mut self, number: TaskNumber, data: &Json) {
        if let Some(task) = self.take(number, |task| matches!(task.stage, Stage::Waiting { .. })) {
            self.stop_listening(&task);
            if self.has_room_for(data) {
                self.succeed(task.at, EntryKind::Event, data);
            } else {
                self.refuse(task.at, Exceeded::Replies.into());
            }
        }
    }

    pub(super) fn succeed(&mut self, at: Place, kind: EntryKind, data: &Json) {
        self.note(Entry::at(kind, at));
        self.settle_action(at, StepStatus::Succeeded, data.clone());
    }

    /// Takes an action as done. A `for_each` is over only when all its items are.
    pub(super) fn settle_action(&mut self, at: Place, status: StepStatus, data: Json) {
        self.keep(
            at.item.map_or(Slot::Reply(at.step), |item| Slot::ItemReply(at.step, item)),
            data,
        );
        let state = &mut self.run.state;
        if state.pivot == Pivot::Issued {
            state.pivot = Pivot::Passed;
        }
        let others_failing = state.undoing.is_some()
            || state.tasks.iter().any(|task| task.at.step == at.step && task.stuck.is_some());
        if at.item.is_none() || !others_failing {
            state.mark(at.step, if at.item.is_none() { status } else { StepStatus::Running });
            state.step_mut(at.step).error = None;
        }
    }

    /// Whether this is an action of a run that has turned back.
    fn is_turning_back(&self, at: Place) -> bool {
        let is_farewell = self.run.definition.on_compensated.contains(&at.step);
        self.run.state.undoing.is_some() && at.phase == Phase::Action && !is_farewell
    }

    /// Deals with work that certainly had no effect.
    pub(super) fn refuse(&mut self, at: Place, trouble: Trouble) {
        let already_undoing = self.is_turning_back(at);
        self.note_trouble(at, &trouble);
        let state = &self.run.state;
        if already_undoing || state.undoing.is_none() && state.pivot != Pivot::Passed {
            self.spare(at);
            self.turn_back(self.reason(Some(at), trouble));
        } else {
            let task = self.new_task(at, Stage::Refused);
            self.halt(task, Stage::Refused, trouble);
        }
    }

    /// Notes that an action needs no undoing.
    pub(super) fn spare(&mut self, at: Place) {
        self.run.state.mark(at.step, StepStatus::Rejected);
        let step = self.run.state.step_mut(at.step);
        if step.issued > 0 {
            step.spared.push(at.item.unwrap_or(0));
        }
    }

    fn halt(&mut self, mut task: Task, stage: Stage, trouble: Trouble) {
        if task.at.phase == Phase::Action {
            let status =
                if stage == Stage::Refused { StepStatus::Rejected } else { StepStatus::Unknown };
            self.run.state.step_mut(task.at.step).status = status;
        }
        (task.stage, task.stuck) = (stage, Some(self.reason(Some(task.at), trouble)));
        self.run.state.put_task(task);
    }

    /// The action took effect, so unlike a rejection it must be undone.
    fn on_oversized(&mut self, task: Task, limit: Exceeded) {
        let trouble = Trouble::from(limit);
        self.note_trouble(task.at, &trouble);
        if self.run.state.pivot == Pivot::Ahead {
            self.run.state.mark(task.at.step, StepStatus::Unknown);
            self.turn_back(self.reason(Some(task.at), trouble));
        } else {
            self.run.state.pivot = Pivot::Passed;
            self.halt(task, Stage::Oversized, trouble);
        }
    }

    /// An error or a timeout: nobody knows yet whether the command took effect.
    fn on_failed_send(&mut self, mut task: Task, trouble: Trouble) {
        self.note_trouble(task.at, &trouble);
        let attempts = command_step(&self.run.definition, task.at).retry.attempts;
        let exhausted = task.sends - task.forgiven >= attempts;
        let reason = self.reason(Some(task.at), trouble);
        let can_undo = task.at.phase == Phase::Action && self.run.state.pivot == Pivot::Ahead;
        let undoing = self.run.state.undoing.is_some();
        if can_undo && !task.giving_up && (exhausted || undoing) {
            self.close_unknown(task);
            return self.turn_back(reason);
        }
        if exhausted || task.stuck.is_some() {
            task.stuck = Some(reason);
            if task.at.phase == Phase::Action {
                self.run.state.mark(task.at.step, StepStatus::Unknown);
            }
        }
        self.back_off(task);
    }

    pub(super) fn back_off(&mut self, mut task: Task) {
        let base = command_step(&self.run.definition, task.at).retry.backoff;
        task.stage = Stage::Backoff(self.now + retry::backoff(base, self.run.id, &task));
        self.run.state.put_task(task);
    }

    /// Stops asking for an action. Its task stays, since it can still take effect.
    pub(super) fn close_unknown(&mut self, task: Task) {
        self.run.state.mark(task.at.step, StepStatus::Unknown);
        self.run.state.put_task(Task { stage: Stage::Unknown, stuck: None, ..task });
    }
}
