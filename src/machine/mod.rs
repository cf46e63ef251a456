//! What a run does next. [`Run::decide`] takes an input and the time, changes the run, and says
//! what must be stored and sent. It knows no actor, database or clock, so the server, the checker
//! and the simulation all run the same decisions.

mod answers;
mod data;
mod decider;
mod decision;
mod forward;
mod history;
mod input;
mod issue;
mod operator;
mod retry;
mod run;
mod state;
mod status;
mod timers;
mod undo;

#[cfg(test)]
mod tests;

pub(crate) use data::Slot;
pub(crate) use decision::{Attempt, Decision, Effect, NewCommand, NewPublish, Record};
pub(crate) use history::{Entry, EntryKind};
pub(crate) use input::{Input, Order, Tick, Verb};
pub(crate) use operator::Refusal;
pub(crate) use run::{MessageId, Run, RunId};
pub(crate) use state::{Place, Stage, State, Task, TaskNumber, Waived};
pub(crate) use status::{Reason, ReasonKind, Status, StepStatus};
