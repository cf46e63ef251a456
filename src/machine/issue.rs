//! Making the messages and timers that steps stand for.

use super::decider::{Decider, Trouble};
use super::retry::prompt_allowance;
use super::state::Pivot;
use super::{Attempt, Effect, Entry, EntryKind, NewCommand, NewPublish, Place, Stage, Task};
use crate::definition::{
    CommandStep, Definition, PublishStep, Scope, Sleep, StepKind, Template, WaitStep,
};
use crate::message::{Headers, Json, Phase};

/// The command step that a command's task is for.
pub(super) fn command_step(definition: &Definition, at: Place) -> &CommandStep {
    match &definition.steps[at.step].kind {
        StepKind::Command(command) => command,
        _ => unreachable!("only command steps have commands"),
    }
}

impl Decider<'_> {
    /// Makes a new command, with an id and a sequence of its own.
    pub(super) fn issue(&mut self, at: Place) {
        let definition = self.definition();
        let command = command_step(&definition, at);
        let content = match self.render_command(at, command) {
            Ok(content) => content,
            Err(trouble) => return self.refuse(at, trouble),
        };
        // A compensation shuts its action out, so a give-up of that need not go on.
        if at.phase == Phase::Compensation
            && let Some(action) = self.run.state.take_unanswered(at.in_phase(Phase::Action))
        {
            self.close_unknown(action);
        }
        let made = self.run.state.commands.entry(command.participant.clone()).or_default();
        *made += 1;
        let ordinal = *made;
        let task = Task { ordinal, ..self.new_task(at, Stage::Unknown) };
        self.mark_pivot(command.pivot && at.phase == Phase::Action);
        self.dispatch(task, command, content);
    }

    /// Sends a command again as it was. Its templates see the same data, so they give the same text.
    pub(super) fn send_again(&mut self, mut task: Task) {
        let definition = self.definition();
        let command = command_step(&definition, task.at);
        match self.render_command(task.at, command) {
            Ok(content) => self.dispatch(task, command, content),
            Err(trouble) => {
                self.note_trouble(task.at, &trouble);
                task.stuck = Some(self.reason(Some(task.at), trouble));
                self.back_off(task);
            }
        }
    }

    fn render_command(
        &self,
        at: Place,
        command: &CommandStep,
    ) -> Result<(String, Headers, Json), Trouble> {
        let call = command.call(at.phase == Phase::Compensation);
        self.in_scope(Some(at), |scope| {
            let data = match &call.with {
                Some(with) => with.render(scope)?,
                None => self.run.input().cloned().unwrap_or_else(Json::empty),
            };
            data.check_limits()?;
            Ok((call.name.clone(), render_headers(&call.headers, scope)?, data))
        })
    }

    fn dispatch(
        &mut self,
        mut task: Task,
        command: &CommandStep,
        (name, headers, data): (String, Headers, Json),
    ) {
        let (at, timeout) = (task.at, command.retry.timeout);
        let prompt_until = self.now + prompt_allowance(timeout);
        self.end_attempt(&task, "resent");
        task.sends = task.sends.saturating_add(1);
        task.stage = Stage::Sent(prompt_until + timeout);
        if at.phase == Phase::Action {
            let step = self.run.state.step_mut(at.step);
            step.attempts = step.attempts.max(task.sends);
        }
        let kind = if task.giving_up { EntryKind::GiveUp } else { EntryKind::Command };
        self.note(Entry {
            attempt: Some(task.sends).filter(|&sends| sends > 1),
            ..Entry::at(kind, at)
        });
        self.decision.effects.push(Effect::Send(NewCommand {
            task: task.number,
            at,
            participant: command.participant.clone(),
            name,
            ordinal: task.ordinal,
            attempt: task.sends,
            give_up: task.giving_up,
            headers,
            data,
            timeout,
            prompt_until,
        }));
        self.run.state.put_task(task);
    }

    /// Notes that the task's last send, if it was still waited for, is over.
    pub(super) fn end_attempt(&mut self, task: &Task, outcome: &'static str) {
        let Stage::Sent(deadline) = task.stage else { return };
        let timeout = command_step(&self.run.definition, task.at).retry.timeout;
        let sent_at = (deadline - timeout - prompt_allowance(timeout)).min(self.now);
        let (number, at, ended_at) = (task.sends, task.at, self.now);
        self.decision.attempts.push(Attempt {
            task: task.number,
            at,
            number,
            sent_at,
            ended_at,
            outcome,
        });
    }

    /// The step is over when the broker has the event, so one that it refuses can stop the run.
    pub(super) fn publish(&mut self, at: Place, publish: &PublishStep) -> Result<(), Trouble> {
        let (key, subject) =
            (self.name(at, publish.key.as_ref())?, self.name(at, publish.subject.as_ref())?);
        let data = self.in_scope(Some(at), |scope| publish.with.render(scope))?;
        data.check_limits()?;
        let headers = self.in_scope(Some(at), |scope| render_headers(&publish.headers, scope))?;
        let task = self.open(at, Stage::Publishing, EntryKind::Publish);
        self.mark_pivot(publish.pivot);
        let (topic, name) = (publish.topic.clone(), publish.event.clone());
        self.decision.effects.push(Effect::Publish(NewPublish {
            task,
            topic,
            name,
            key,
            subject,
            headers,
            data,
        }));
        Ok(())
    }

    pub(super) fn wait(&mut self, at: Place, wait: &WaitStep) -> Result<(), Trouble> {
        let subject = self.name(at, wait.subject.as_ref())?;
        let until = wait.timeout.map(|timeout| self.now + timeout);
        let task =
            self.open(at, Stage::Waiting { subject: subject.clone(), until }, EntryKind::Waiting);
        self.decision.effects.push(Effect::Listen { task, event: wait.event.clone(), subject });
        Ok(())
    }

    /// Call it for every task that ends, in case it was a `wait`.
    pub(super) fn stop_listening(&mut self, task: &Task) {
        if let (Stage::Waiting { subject, .. }, StepKind::Wait(wait)) =
            (&task.stage, &self.run.definition.steps[task.at.step].kind)
        {
            let (event, subject) = (wait.event.clone(), subject.clone());
            self.decision.effects.push(Effect::StopListening { task: task.number, event, subject });
        }
    }

    pub(super) fn sleep(&mut self, at: Place, sleep: &Sleep) -> Result<(), Trouble> {
        let until = match sleep {
            Sleep::For(duration) => self.now + *duration,
            Sleep::Until(time) => self.in_scope(Some(at), |scope| time.render_time(scope))?.into(),
        };
        self.open(at, Stage::Sleeping(until.max(self.now)), EntryKind::Sleeping);
        Ok(())
    }

    fn open(&mut self, at: Place, stage: Stage, kind: EntryKind) -> u32 {
        let task = self.new_task(at, stage);
        self.run.state.step_mut(at.step).attempts += 1;
        self.note(Entry::at(kind, at));
        self.run.state.put_task(task);
        self.run.state.last_task
    }

    fn mark_pivot(&mut self, is_pivot: bool) {
        if is_pivot && self.run.state.pivot == Pivot::Ahead {
            self.run.state.pivot = Pivot::Issued;
        }
    }

    /// A key or a subject, which is the run's key unless the file gives one.
    fn name(&self, at: Place, template: Option<&Template>) -> Result<String, Trouble> {
        let Some(template) = template else { return Ok(self.run.key.clone()) };
        Ok(self.in_scope(Some(at), |scope| template.render_key(scope))?)
    }
}

fn render_headers(templates: &[(String, Template)], scope: &Scope<'_>) -> Result<Headers, Trouble> {
    templates.iter().map(|(name, value)| Ok((name, value.render_text(scope)?))).collect()
}
