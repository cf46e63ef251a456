//! Dialogues with one run, and a simulation of many against the real inbox rules.

mod answers;
mod dialogue;
mod limits;
mod operators;
mod simulation;
mod steps;
mod undoing;

use super::Tick;
use crate::message::Timestamp;

impl Tick {
    /// A tick in a world where nothing is delayed.
    fn at(now: Timestamp) -> Self {
        Self { heard_until: now, ..Self::default() }
    }
}
