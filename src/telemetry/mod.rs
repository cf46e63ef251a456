//! Logs, metrics and traces. It is told what was committed, and changes nothing.

mod latencies;
mod logs;
mod metrics;
mod observer;
mod otlp;
mod spans;

pub(crate) use latencies::Latencies;
pub use logs::init_logging;
pub(crate) use logs::{LOG_FORMAT, LogFormat, init_logging_as};
pub(crate) use observer::Observer;
pub use otlp::TraceSettings;
