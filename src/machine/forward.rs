//! Going through the steps in order.

use super::decider::{Decider, Trouble};
use super::{Entry, EntryKind, Place, ReasonKind, Slot, StepStatus};
use crate::definition::{CommandStep, Definition, ForEach, StepIndex, StepKind};
use crate::limits::{self, Exceeded};
use crate::message::{Json, Phase};

impl Decider<'_> {
    /// True once every step and the output are done.
    pub(super) fn go_forward(&mut self) -> bool {
        let definition = self.definition();
        if !self.advance_in_order(&definition, &definition.body) {
            return false;
        }
        if let (Some(output), None) = (&definition.output, self.run.output()) {
            match self.in_scope(None, |scope| output.render(scope)) {
                Ok(output) => self.keep(Slot::Output, output),
                Err(error) => {
                    let trouble = Trouble::from(error);
                    self.note(trouble.explain(Entry::new(EntryKind::Failed)));
                    self.run.state.halted = Some(self.reason(None, trouble));
                }
            }
        }
        self.is_free()
    }

    pub(super) fn advance_in_order(
        &mut self,
        definition: &Definition,
        steps: &[StepIndex],
    ) -> bool {
        steps.iter().all(|&step| self.advance(definition, step))
    }

    /// Starts what can start within the step. True if the step is over.
    fn advance(&mut self, definition: &Definition, step: StepIndex) -> bool {
        if self.run.state.step(step).status == StepStatus::Pending
            && self.may_start(step)
            && let Err(trouble) = self.begin(definition, step)
        {
            self.refuse(Place::action(step), trouble);
        }
        if self.run.state.step(step).status == StepStatus::Running {
            let done = match &definition.steps[step].kind {
                StepKind::Command(command) => self.fill_window(step, command),
                StepKind::Sequence(steps) => self.advance_in_order(definition, steps),
                StepKind::Parallel(branches) => {
                    branches.iter().filter(|&&branch| !self.advance(definition, branch)).count()
                        == 0
                }
                StepKind::Publish(_) | StepKind::Wait(_) | StepKind::Sleep(_) => false,
            };
            if done {
                self.run.state.step_mut(step).status = StepStatus::Succeeded;
            }
        }
        matches!(
            self.run.state.step(step).status,
            StepStatus::Succeeded | StepStatus::Skipped | StepStatus::Resolved
        )
    }

    fn may_start(&self, step: StepIndex) -> bool {
        self.is_free()
            && (self.run.state.undoing.is_none()
                || self.run.definition.on_compensated.contains(&step))
    }

    fn begin(&mut self, definition: &Definition, step: StepIndex) -> Result<(), Trouble> {
        let at = Place::action(step);
        if let Some(when) = &definition.steps[step].when
            && !self.in_scope(Some(at), |scope| when.render_bool(scope))?
        {
            self.note(Entry::at(EntryKind::Skipped, at));
            self.skip(definition, step);
            return Ok(());
        }
        self.run.state.step_mut(step).status = StepStatus::Running;
        match &definition.steps[step].kind {
            StepKind::Command(command) => {
                command.for_each.as_ref().map_or(Ok(()), |each| self.list_items(at, each))
            }
            StepKind::Publish(publish) => self.publish(at, publish),
            StepKind::Wait(wait) => self.wait(at, wait),
            StepKind::Sleep(sleep) => self.sleep(at, sleep),
            StepKind::Parallel(_) | StepKind::Sequence(_) => Ok(()),
        }
    }

    fn skip(&mut self, definition: &Definition, step: StepIndex) {
        self.run.state.step_mut(step).status = StepStatus::Skipped;
        definition.steps[step].members().iter().for_each(|&member| self.skip(definition, member));
    }

    /// The list is kept, so that item 3 is the same item whenever it is sent or undone.
    fn list_items(&mut self, at: Place, each: &ForEach) -> Result<(), Trouble> {
        let list: Json = self.in_scope(Some(at), |scope| each.list.render(scope))?;
        let items: Vec<serde::de::IgnoredAny> = list.decode().map_err(|_| {
            Trouble::new(ReasonKind::Expression, format!("for_each needs a list, not {list}"))
        })?;
        if items.len() > limits::LOOP_ITEMS {
            return Err(Exceeded::Items(items.len()).into());
        }
        self.keep(Slot::List(at.step), list);
        Ok(())
    }

    /// Issues actions up to the step's concurrency. True once all have succeeded.
    fn fill_window(&mut self, step: StepIndex, command: &CommandStep) -> bool {
        let total = self.run.items(step).unwrap_or(1) as u32;
        let mut open = self.run.state.open_tasks(step);
        while self.run.state.step(step).issued < total
            && open < concurrency(command)
            && self.may_start(step)
        {
            let index = self.run.state.step(step).issued;
            self.run.state.step_mut(step).issued += 1;
            self.issue(place(step, command, index, Phase::Action));
            open += 1;
        }
        let state = self.run.state.step(step);
        open == 0 && state.issued == total && state.spared.is_empty()
    }
}

pub(super) fn concurrency(command: &CommandStep) -> usize {
    command.for_each.as_ref().map_or(1, |each| each.concurrency)
}

pub(super) fn place(step: StepIndex, command: &CommandStep, index: u32, phase: Phase) -> Place {
    Place { step, item: command.for_each.is_some().then_some(index), phase }
}
