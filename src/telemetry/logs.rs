use std::io::IsTerminal;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

pub(crate) const LOG_FORMAT: &str = "SAGAMILL_LOG_FORMAT";
/// The libraries that Sagamill uses say a lot that its own messages already cover.
const DEFAULT_FILTER: &str =
    "info,actix_server=warn,sea_orm=warn,sqlx=warn,librdkafka=error,rdkafka=off";

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Logs to standard error. `RUST_LOG` chooses what, and `SAGAMILL_LOG_FORMAT=json` makes each
/// line a JSON object. A program that has its own subscriber keeps it.
pub fn init_logging() {
    let chosen =
        std::env::var(LOG_FORMAT).ok().and_then(|name| LogFormat::from_str(&name, true).ok());
    init_logging_as(chosen.unwrap_or_default());
}

pub(crate) fn init_logging_as(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    let _ = match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).try_init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).try_init(),
    };
}
