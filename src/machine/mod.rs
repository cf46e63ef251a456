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

pub use data::Slot;
pub use decision::{Attempt, Decision, Effect, NewCommand, NewPublish, Record};
pub use history::{Entry, EntryKind};
pub use input::{Input, Order, Tick, Verb};
pub use operator::Refusal;
pub use run::{MessageId, Run, RunId};
pub use state::{Place, Stage, State, StepState, Task, TaskNumber, Waived};
pub use status::{Reason, ReasonKind, Status, StepStatus};
