//! Dialogues with one run, and a simulation of many against the real inbox rules.

mod answers;
mod dialogue;
mod limits;
mod operators;
mod simulation;
mod steps;
mod undoing;
