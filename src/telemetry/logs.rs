//! Logs.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// The libraries that Sagamill uses say a lot that its own messages already cover.
const DEFAULT_FILTER: &str =
    "warn,sagamill=info,competition=info,shop=info,librdkafka=error,rdkafka=off";

/// Logs to standard error. `RUST_LOG` chooses what.
pub fn init_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    // A program that has its own subscriber keeps it.
    let _ = logs.with_ansi(std::io::stderr().is_terminal()).try_init();
}
