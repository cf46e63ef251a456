//! The operators' verbs.

use super::decider::{Decider, Trouble};
use super::state::Pivot;
use super::{
    Entry, EntryKind, Order, ReasonKind, Run, Slot, Stage, Status, StepStatus, Task, Verb, Waived,
};
use crate::message::{Json, Phase};

/// Why a verb does not apply to a run.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the run is already {0}")]
    Already(Status),
    #[error("the run has issued its pivot, so it can only go forward")]
    PastPivot,
    #[error("the run is {0}, and only a stuck run takes this")]
    NotStuck(Status),
    #[error("no command is waiting for an answer")]
    NothingOpen,
    #[error(
        "step {0} has an unanswered command that could still take effect; give it up first, or use force"
    )]
    Unanswered(String),
}

impl Run {
    /// Whether the verb would be obeyed now.
    pub(crate) fn allows(&self, verb: Verb, force: bool) -> Result<(), Refusal> {
        let state = &self.state;
        let answered = |open: Option<&Task>| match open.filter(|_| !force) {
            Some(task) => Err(Refusal::Unanswered(self.label(task.at))),
            None => Ok(()),
        };
        match verb {
            _ if state.status.is_final() => Err(Refusal::Already(state.status)),
            Verb::Cancel if state.undoing.is_some() => Err(Refusal::Already(Status::Compensating)),
            Verb::Cancel if !state.can_turn_back() => Err(Refusal::PastPivot),
            Verb::Cancel => Ok(()),
            _ if state.status != Status::Stuck => Err(Refusal::NotStuck(state.status)),
            Verb::Retry => Ok(()),
            Verb::GiveUp if state.tasks.iter().any(|task| self.can_give_up(task)) => Ok(()),
            Verb::GiveUp => Err(Refusal::NothingOpen),
            Verb::Resolve => {
                answered(state.tasks.iter().find(|task| task.stuck.is_some()).and_then(|task| {
                    state.unanswered(task.at).or(state.unanswered(task.at.in_phase(Phase::Action)))
                }))
            }
            Verb::Abandon => answered(state.tasks.iter().find(|task| task.is_unanswered())),
        }
    }

    fn can_give_up(&self, task: &Task) -> bool {
        match task.stuck {
            _ if self.state.is_overtaken(task) => false,
            Some(_) => task.is_unanswered() || self.never_left(task),
            None => task.stage == Stage::Unknown,
        }
    }

    /// Whether it is an action that the broker refused while the run could still turn back.
    fn never_left(&self, task: &Task) -> bool {
        task.stage == Stage::Refused
            && self.state.undoing.is_none()
            && self.state.pivot != Pivot::Passed
    }
}

impl Decider<'_> {
    pub(super) fn obey(&mut self, order: &Order) -> Result<(), Refusal> {
        self.run.allows(order.verb, order.force)?;
        self.note(Entry {
            order: Some(Box::new(order.clone())),
            ..Entry::new(EntryKind::Operator)
        });
        match order.verb {
            Verb::Cancel => {
                let message =
                    order.note.clone().unwrap_or_else(|| format!("cancelled by {}", order.by));
                self.turn_back(self.reason(None, Trouble::new(ReasonKind::Cancelled, message)));
            }
            Verb::Retry => {
                self.run.state.halted = None;
                self.each(|_, task| task.stuck.is_some(), Self::retry);
            }
            Verb::GiveUp => self.each(Run::can_give_up, Self::give_up),
            Verb::Resolve => self.resolve(order.data.clone().unwrap_or_else(Json::empty)),
            Verb::Abandon => self.abandon(),
        }
        Ok(())
    }

    fn each(&mut self, chosen: fn(&Run, &Task) -> bool, act: fn(&mut Self, Task)) {
        for number in self.task_numbers() {
            self.with_task(number, |this, task| match chosen(this.run, &task) {
                true => act(this, task),
                false => this.run.state.put_task(task),
            });
        }
    }

    fn retry(&mut self, task: Task) {
        let (at, undoing) = (task.at, self.run.state.undoing.is_some());
        let step = self.run.state.step_mut(at.step);
        let starts_over =
            task.stage == Stage::Refused && at.phase == Phase::Action && at.item.is_none();
        if starts_over {
            (step.status, step.issued) = (StepStatus::Pending, 0);
            return;
        }
        // An action of a run that is undoing can only be given up.
        let giving_up = undoing && at.phase == Phase::Action;
        if at.phase == Phase::Action && !undoing {
            step.status = StepStatus::Running;
        }
        match task.stage {
            Stage::Refused => self.issue(at),
            _ => self.send_again(Task { stuck: None, forgiven: task.sends, giving_up, ..task }),
        }
    }

    fn give_up(&mut self, task: Task) {
        if task.is_unanswered() {
            self.send_again(Task { stuck: None, forgiven: task.sends, giving_up: true, ..task });
        } else if let Some(reason) = task.stuck {
            self.spare(task.at);
            self.turn_back(reason);
        }
    }

    /// Settles what the run's reason names: its first stuck task, or else its output.
    fn resolve(&mut self, data: Json) {
        if self.run.state.halted.take().is_some() {
            return self.keep(Slot::Output, data);
        }
        let Some(index) = self.run.state.tasks.iter().position(|task| task.stuck.is_some()) else {
            return;
        };
        let task = self.run.state.tasks.remove(index);
        self.waive(&task);
        if let Some(action) = self.run.state.take_unanswered(task.at.in_phase(Phase::Action)) {
            self.waive(&action);
        }
        match task.at.phase {
            Phase::Action => self.settle_action(task.at, StepStatus::Resolved, data),
            Phase::Compensation if task.at.item.is_none() => {
                self.run.state.step_mut(task.at.step).status = StepStatus::Resolved
            }
            Phase::Compensation => {}
        }
    }

    fn abandon(&mut self) {
        self.run.state.halted = self.run.state.stuck_on().cloned();
        for task in std::mem::take(&mut self.run.state.tasks) {
            self.stop_listening(&task);
            self.waive(&task);
        }
        for step in &mut self.run.state.steps {
            if matches!(step.status, StepStatus::Running | StepStatus::Compensating) {
                step.status = StepStatus::Unknown;
            }
        }
        self.set_status(Status::Abandoned);
    }

    fn waive(&mut self, task: &Task) {
        self.end_attempt(task, "waived");
        if task.is_unanswered() {
            self.run.state.waived.push(Waived {
                number: task.number,
                at: task.at,
                succeeded: false,
            });
        }
    }
}
