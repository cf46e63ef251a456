//! Finds what would break in a saga only on a bad day, by playing runs of it on the real machine.
//! Every fault comes with the run that shows it. Does no I/O and reads no clock.

mod data;
mod explore;
mod finding;
mod judge;
mod play;
mod reading;
mod story;
#[cfg(test)]
mod tests;
mod variation;

use std::sync::Arc;

pub(crate) use finding::{Finding, Kind, Report};

use crate::definition::Definition;

/// `file_name` only labels the findings.
pub(crate) fn check(file_name: &str, definition: &Arc<Definition>) -> Report {
    explore::explore(file_name, definition)
}
