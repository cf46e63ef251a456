//! What makes a message take effect once and in order, however it is delivered. The orchestrator
//! and services share it. Its rules are pure; its tables are written in the caller's transaction.

mod command_rules;
pub(crate) mod command_table;
mod event_consumer;
mod event_order;
mod event_table;
pub mod gaps;
pub(crate) mod settled;

pub use command_rules::{Delivery, Entry, Ruling};
pub(crate) use event_consumer::{EventConsumer, EventSink};
