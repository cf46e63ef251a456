//! Saga files: text in, a checked [`Definition`] out, and the templates that it holds.
//! Does no I/O, reads no clock, and knows nothing of runs beyond the `Scope` it is handed.

mod document;
mod expression;
mod fault;
mod fields;
mod model;
mod names;
mod outline;
mod parse;
mod pivot;
mod schema;
mod steps;
mod template;
#[cfg(test)]
mod tests;
mod visibility;
mod yaml;

pub(crate) use document::{Document, RunFacts, Scope};
pub(crate) use expression::{EvalError, Hop, Mention, Source};
pub(crate) use fault::abridge;
pub use fault::{Fault, Faults};
pub(crate) use model::*;
pub use model::{Definition, Position};
pub(crate) use schema::{InputFault, InputSchema};
pub(crate) use template::Template;

/// The JSON Schema of a saga file, for editors. The parser checks more than it can say.
pub(crate) const FILE_SCHEMA: &str = include_str!("saga.schema.json");
