//! One step's row in a participant's inbox, and the business effect behind it.

use super::Violation;
use crate::inbox::{Delivery, Entry, Ruling};
use crate::message::{Failure, Json, Outcome, Phase};

/// A participant's ways of breaking the inbox rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Sabotage {
    RunsARepeat,
    RunsAnOvertakenCommand,
    ForgetsASuccess,
    ForgetsARejection,
    KeepsTheWritesOfARejection,
    CompensatesWhatNeverHappened,
    ForgetsAnEarlyCompensation,
    IgnoresGiveUp,
    KeepsTheWritesOfAnError,
    StoresAnError,
    HidesThatItIsExternal,
}

/// What a handler will do if it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mood {
    Succeed,
    Reject,
    Fail,
}

#[derive(Default)]
pub struct Ledger {
    entry: Entry,
    /// Whether the effect is there now.
    pub stands: bool,
    pub ever_stood: bool,
    /// An operator did the action's work.
    pub by_hand: bool,
    /// Nothing is promised for it, since an operator insisted.
    pub waived: bool,
}

impl Ledger {
    pub fn receive(
        &mut self,
        command: Delivery,
        mood: Mood,
        sabotage: Option<Sabotage>,
    ) -> Result<Option<Outcome>, Violation> {
        let breaks = |rule| sabotage == Some(rule);
        let told = Delivery {
            give_up: command.give_up && !breaks(Sabotage::IgnoresGiveUp),
            external: command.external && !breaks(Sabotage::HidesThatItIsExternal)
                || breaks(Sabotage::CompensatesWhatNeverHappened),
            ..command
        };
        let before = self.entry.clone();
        let is_repeat = command.sequence == before.sequence;
        match self.entry.rule(told) {
            Ruling::Drop if !breaks(Sabotage::RunsAnOvertakenCommand) => return Ok(None),
            Ruling::Reply(outcome) if !(is_repeat && breaks(Sabotage::RunsARepeat)) => {
                if command.phase == Phase::Compensation
                    && breaks(Sabotage::ForgetsAnEarlyCompensation)
                {
                    self.entry = before;
                }
                return Ok(Some(outcome));
            }
            _ => {}
        }
        let outcome = self.handle(command, mood, sabotage)?;
        match &outcome {
            Outcome::Succeeded(_) if breaks(Sabotage::ForgetsASuccess) => {}
            Outcome::Rejected(_) if breaks(Sabotage::ForgetsARejection) => {}
            Outcome::Error(_) if breaks(Sabotage::StoresAnError) => {
                (self.entry.sequence, self.entry.answer) =
                    (command.sequence, Some(outcome.clone()));
            }
            _ => self.entry.record(told, &outcome),
        }
        Ok(Some(outcome))
    }

    fn handle(
        &mut self,
        command: Delivery,
        mood: Mood,
        sabotage: Option<Sabotage>,
    ) -> Result<Outcome, Violation> {
        if command.give_up {
            return Err("a handler ran for a command that was given up".into());
        }
        let wanted = command.phase == Phase::Action;
        // A vendor is given an idempotency key: it does nothing twice, and keeps to its answer.
        let done_at_vendor =
            command.external && if wanted { self.ever_stood } else { !self.stands };
        let (outcome, writes) = match mood {
            Mood::Fail => (
                Outcome::Error(Failure::new("down", "")),
                command.external || sabotage == Some(Sabotage::KeepsTheWritesOfAnError),
            ),
            Mood::Reject if !done_at_vendor => (
                Outcome::Rejected(Failure::new("no", "")),
                sabotage == Some(Sabotage::KeepsTheWritesOfARejection),
            ),
            _ => (Outcome::Succeeded(Json::empty()), true),
        };
        if writes && !done_at_vendor {
            self.write(wanted)?;
        }
        Ok(outcome)
    }

    pub fn write(&mut self, stands: bool) -> Result<(), Violation> {
        match stands {
            _ if self.waived => {}
            true if self.ever_stood || self.by_hand => return Err("it took effect twice".into()),
            false if !self.stands => return Err("what was not there was undone".into()),
            _ => {}
        }
        (self.stands, self.ever_stood) = (stands, self.ever_stood || stands);
        Ok(())
    }
}
