//! Logs, metrics and traces. It is told what was committed, and changes nothing.

mod latencies;
mod logs;

pub(crate) use latencies::Latencies;
pub use logs::init_logging;
