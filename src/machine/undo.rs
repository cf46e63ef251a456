//! Going back through the steps that may have had an effect.

use super::decider::Decider;
use super::forward::{concurrency, place};
use super::state::Pivot;
use super::{Reason, Stage, StepStatus, Task};
use crate::definition::{CommandStep, Definition, StepIndex, StepKind};
use crate::message::Phase;

impl Decider<'_> {
    /// Ends all that is not in flight. The first reason stands.
    pub(super) fn turn_back(&mut self, reason: Reason) {
        let state = &mut self.run.state;
        if state.undoing.is_some() {
            return;
        }
        (state.undoing, state.pivot, state.halted) = (Some(reason), Pivot::Ahead, None);
        self.decision.changed = true;
        for task in std::mem::take(&mut state.tasks) {
            let task = Task { stuck: None, giving_up: false, ..task };
            match task.stage {
                Stage::Sent(_) | Stage::Publishing | Stage::Unknown => {
                    self.run.state.put_task(task)
                }
                Stage::Backoff(_) => self.close_unknown(task),
                Stage::Refused => self.spare(task.at),
                Stage::Oversized => {}
                Stage::Waiting { .. } | Stage::Sleeping(_) => {
                    self.stop_listening(&task);
                    self.run.state.step_mut(task.at.step).status = StepStatus::Skipped;
                }
            }
        }
    }

    /// True once everything is undone and `on_compensated` is published.
    pub(super) fn go_back(&mut self) -> bool {
        let in_flight = |task: &Task| {
            task.at.phase == Phase::Action
                && !task.giving_up
                && matches!(task.stage, Stage::Sent(_) | Stage::Publishing)
        };
        let definition = self.definition();
        !self.run.state.tasks.iter().any(in_flight)
            && self.undo_in_reverse(&definition, &definition.body)
            && self.advance_in_order(&definition, &definition.on_compensated)
    }

    fn undo_in_reverse(&mut self, definition: &Definition, steps: &[StepIndex]) -> bool {
        steps.iter().rev().all(|&step| self.undo(definition, step))
    }

    /// Starts what can start of the step's undoing. True if nothing of it is left.
    fn undo(&mut self, definition: &Definition, step: StepIndex) -> bool {
        let done = match &definition.steps[step].kind {
            StepKind::Command(command) => return self.undo_actions(step, command),
            StepKind::Sequence(steps) => self.undo_in_reverse(definition, steps),
            StepKind::Parallel(branches) => {
                branches.iter().filter(|&&branch| !self.undo(definition, branch)).count() == 0
            }
            StepKind::Publish(_) | StepKind::Wait(_) | StepKind::Sleep(_) => return true,
        };
        self.follow_members(step, definition.steps[step].members(), done);
        done
    }

    /// Gives a group the status that sums up its members'.
    fn follow_members(&mut self, group: StepIndex, members: &[StepIndex], done: bool) {
        let state = &self.run.state;
        let any = |status| members.iter().any(|&member| state.step(member).status == status);
        let status = match state.step(group).status {
            StepStatus::Pending | StepStatus::Skipped | StepStatus::Rejected => return,
            _ if !done => StepStatus::Compensating,
            _ if any(StepStatus::Compensated) => StepStatus::Compensated,
            StepStatus::Running | StepStatus::Compensating if any(StepStatus::Rejected) => {
                StepStatus::Rejected
            }
            StepStatus::Running => StepStatus::Skipped,
            StepStatus::Compensating => StepStatus::Compensated,
            _ => return,
        };
        self.run.state.step_mut(group).status = status;
    }

    fn undo_actions(&mut self, step: StepIndex, command: &CommandStep) -> bool {
        let mut open = self.run.state.open_tasks(step);
        let has_more =
            |this: &Self| this.run.state.step(step).undone < this.run.state.step(step).issued;
        while has_more(self) && open < concurrency(command) && self.is_free() {
            let state = self.run.state.step_mut(step);
            state.undone += 1;
            let index = state.issued - state.undone;
            if state.spared.contains(&index) {
                continue;
            }
            if command.compensation.is_some() {
                state.status = StepStatus::Compensating;
                self.issue(place(step, command, index, Phase::Compensation));
                open += 1;
            } else if self.give_up_unknown(place(step, command, index, Phase::Action)) {
                open += 1;
            }
        }
        let done = open == 0 && !has_more(self);
        match self.run.state.step(step).status {
            StepStatus::Compensating if done => {
                self.run.state.step_mut(step).status = StepStatus::Compensated
            }
            // A `for_each` with nothing to undo, which will not go on.
            StepStatus::Running if done => {
                self.run.state.step_mut(step).status = StepStatus::Skipped
            }
            _ => {}
        }
        done
    }

    fn give_up_unknown(&mut self, at: super::Place) -> bool {
        let Some(task) = self.run.state.take_unanswered(at) else { return false };
        self.send_again(Task { giving_up: true, forgiven: task.sends, ..task });
        true
    }
}
