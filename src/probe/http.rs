use std::time::Duration;

use anyhow::anyhow;

use super::conversation::Heard;
use crate::endpoint::Endpoint;
use crate::message::{Envelope, Outcome};

pub(super) async fn ask(endpoint: &Endpoint, command: &Envelope, patience: Duration) -> Heard {
    match endpoint.post(command, patience).await {
        Ok(outcome) => outcome.map_err(|limit| limit.to_string()),
        Err(error) => Err(format!("{:#}", anyhow!(error.without_url()))),
    }
}

/// HTTP always answers, so a drop is a status that is neither a success nor a rejection.
pub(super) async fn expect_silence(
    endpoint: &Endpoint,
    stale: &Envelope,
    patience: Duration,
) -> Option<Heard> {
    Some(ask(endpoint, stale, patience).await)
        .filter(|heard| !matches!(heard, Ok(Outcome::Error(_))))
}
