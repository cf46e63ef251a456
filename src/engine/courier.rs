//! Participants that take their commands over HTTP. Addresses and secrets come from the settings
//! alone, never from a run's data, and a redirect is an error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::EngineSettings;
use super::backlink::Backlink;
use crate::endpoint::Endpoint;
use crate::limits::Exceeded;
use crate::machine::Input;
use crate::message::{Failure, Outcome, command_topic, header};
use crate::outbox::{Courier, Row};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

struct HttpParticipant {
    engine: Arc<Backlink>,
    endpoint: Endpoint,
    concurrency: u32,
}

/// By the topic that each stands in for.
pub(super) fn from_settings(
    settings: &EngineSettings,
    engine: &Arc<Backlink>,
) -> anyhow::Result<HashMap<String, Arc<dyn Courier>>> {
    for (name, _) in settings.participant_header.iter().chain(&settings.participant_rejects) {
        ensure!(
            settings.participant_url.iter().any(|(known, _)| known == name),
            "participant {name} has HTTP settings, but no --participant-url"
        );
    }
    let mut couriers: HashMap<String, Arc<dyn Courier>> = HashMap::new();
    for (name, url) in &settings.participant_url {
        let participant = HttpParticipant::new(name, url, settings, engine)
            .with_context(|| format!("participant {name}"))?;
        couriers.insert(command_topic(name), Arc::new(participant));
    }
    Ok(couriers)
}

impl HttpParticipant {
    fn new(
        name: &str,
        url: &str,
        settings: &EngineSettings,
        engine: &Arc<Backlink>,
    ) -> anyhow::Result<Self> {
        let own =
            |(participant, value): &(String, String)| (participant == name).then(|| value.clone());
        let headers: Vec<String> = settings.participant_header.iter().filter_map(own).collect();
        let rejects = settings
            .participant_rejects
            .iter()
            .filter_map(own)
            .reduce(|all, more| all + "," + &more);
        Ok(Self {
            engine: engine.clone(),
            endpoint: Endpoint::new(url, &headers, rejects.as_deref())?,
            concurrency: settings.participant_concurrency,
        })
    }

    async fn post(&self, row: &Row) -> reqwest::Result<Result<Outcome, Exceeded>> {
        let timeout =
            row.envelope.headers.get(header::TIMEOUT).and_then(|millis| millis.parse().ok());
        self.endpoint
            .post(&row.envelope, timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis))
            .await
    }
}

impl Courier for HttpParticipant {
    fn concurrency(&self) -> u32 {
        self.concurrency
    }

    fn carry<'a>(&'a self, row: &'a Row) -> BoxFuture<'a, ()> {
        async move {
            let answer = self.post(row).await.map_err(reqwest::Error::without_url);
            let input = |task| match answer {
                Ok(outcome) => Input::Reply(task, outcome),
                Err(error) if error.is_timeout() => Input::NoReply(task),
                Err(error) if error.is_builder() => {
                    Input::Undeliverable(task, format!("{:#}", anyhow!(error)))
                }
                Err(error) => Input::Reply(
                    task,
                    Ok(Outcome::Error(Failure::new(
                        "unreachable",
                        format!("{:#}", anyhow!(error)),
                    ))),
                ),
            };
            self.engine.tell(row, input).await;
        }
        .boxed()
    }
}
