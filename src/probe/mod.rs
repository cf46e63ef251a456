//! Tries a running participant with what a bad day would send it, and reports each rule of the
//! command inbox as passed or failed. It sees only replies, and touches no orchestrator.

mod conversation;
mod http;
mod kafka;
mod report;
mod sample;
mod scenarios;

use std::time::Duration;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

pub use report::{Finding, Report, Rule, Verdict};
pub use sample::Sample;

use crate::endpoint::Endpoint;
use crate::kafka::KafkaSettings;
use conversation::{Conversation, Line};

/// How to reach the participant.
pub enum Target {
    Kafka(KafkaSettings),
    Http {
        url: String,
        /// Each reads `Name: value`.
        headers: Vec<String>,
        /// The statuses that reject, between commas, if not 422.
        rejects: Option<String>,
    },
}

/// How long to wait.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// For a reply that should come.
    pub reply: Duration,
    /// For one that should not, once a later command has been answered.
    pub quiet: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { reply: Duration::from_secs(15), quiet: Duration::from_millis(500) }
    }
}

/// Sends the participant real commands, and then compensates those that took effect, also when
/// `stop` cuts it short. An error means that nothing was sent.
pub async fn probe(
    sample: &Sample,
    target: Target,
    patience: Patience,
    stop: &CancellationToken,
) -> anyhow::Result<Report> {
    sample.check()?;
    let line = match target {
        Target::Kafka(settings) => {
            Line::Kafka(kafka::Topics::open(settings, &sample.participant, patience.reply).await?)
        }
        Target::Http { url, headers, rejects } => Line::Http(
            Endpoint::new(&url, &headers, rejects.as_deref()).context("the HTTP participant")?,
        ),
    };
    let mut conversation = Conversation::new(sample, line, patience);
    let mut report = Report::new(sample);
    let played = stop.run_until_cancelled(scenarios::play(&mut conversation, &mut report)).await;
    report.interrupted = played.is_none();
    conversation.undo().await;
    conversation.conclude(&mut report);
    Ok(report)
}
