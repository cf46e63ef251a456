//! The actors and loops that carry out the machine's decisions.
//!
//! ```text
//! HTTP, Kafka, timers -> directory -> run actor -> committer -> database -> relay -> Kafka, URL
//! ```
//!
//! Nothing leaves before its commit. What an actor holds is a cache: the run's revision decides,
//! so any node may act on any run, and two actors for one run do no harm.

mod actor;
mod backlink;
mod catalog;
mod clock;
mod committed;
mod committer;
mod courier;
mod directory;
mod errand;
mod events;
mod gate;
mod handle;
mod horizon;
mod job;
mod loader;
mod outgoing;
mod replies;
mod retention;
mod settings;
mod starting;
mod timers;
mod waiters;

pub(crate) use errand::Fault;
pub(crate) use gate::Overloaded;
pub(crate) use handle::Engine;
pub use settings::EngineSettings;
pub(crate) use starting::{StartFault, StartRequest};

/// For the threads that evaluate expressions, since a deep one needs more than the default.
pub(crate) const STACK_BYTES: usize = 16 * 1024 * 1024;
