//! What the passing of time does.

use std::time::Duration;

use super::decider::{Decider, Trouble};
use super::issue::command_step;
use super::{EntryKind, ReasonKind, Stage, Task, TaskNumber, Tick};
use crate::message::Json;

/// The most time that a participant gets to catch up after an outage.
const GRACE: Duration = Duration::from_secs(30);

impl Decider<'_> {
    pub(super) fn on_tick(&mut self, tick: &Tick) {
        self.check_deadline();
        for number in self.task_numbers() {
            // An earlier task's timeout may have ended this one.
            let Some(task) = self.run.state.task(number) else {
                continue;
            };
            match task.stage {
                Stage::Sent(deadline) => {
                    let grace =
                        command_step(&self.run.definition, task.at).retry.timeout.min(GRACE);
                    if deadline.max(tick.listening_since + grace) <= tick.heard_until
                        && !tick.unsent.contains(&number)
                    {
                        self.on_silence(number);
                    }
                }
                Stage::Backoff(until) if until <= self.now => {
                    self.with_task(number, Self::send_again)
                }
                Stage::Sleeping(until) if until <= self.now => {
                    self.with_task(number, |this, task| {
                        this.succeed(task.at, EntryKind::Woke, &Json::empty())
                    });
                }
                Stage::Waiting { until: Some(until), .. } if until <= tick.heard_until => self
                    .with_task(number, |this, task| {
                        this.stop_listening(&task);
                        this.refuse(
                            task.at,
                            Trouble::new(ReasonKind::Timeout, "the event did not come in time"),
                        );
                    }),
                _ => {}
            }
        }
    }

    pub(super) fn check_deadline(&mut self) {
        if self.run.deadline().is_some_and(|deadline| deadline <= self.now) {
            self.turn_back(
                self.reason(None, Trouble::new(ReasonKind::Deadline, "the run's deadline passed")),
            );
        }
    }

    /// Sends every command in flight again, at no cost in attempts.
    pub(super) fn resend_all(&mut self) {
        for number in self.task_numbers() {
            self.with_task(number, |this, task| match task.stage {
                Stage::Sent(_) => this.send_again(Task { forgiven: task.forgiven + 1, ..task }),
                _ => this.run.state.put_task(task),
            });
        }
    }

    pub(super) fn task_numbers(&self) -> Vec<TaskNumber> {
        self.run.state.tasks.iter().map(|task| task.number).collect()
    }

    /// Takes the task out of the run and hands it to `act`.
    pub(super) fn with_task(&mut self, number: TaskNumber, act: impl FnOnce(&mut Self, Task)) {
        if let Some(task) = self.run.state.take_task(number) {
            act(self, task);
        }
    }
}
