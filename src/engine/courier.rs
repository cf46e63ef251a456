//! Participants that take their commands over HTTP. Addresses and secrets come from the settings
//! alone, never from a run's data, and a redirect is an error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url, redirect};

use super::EngineSettings;
use super::outgoing::Backlink;
use crate::limits::{self, Exceeded};
use crate::machine::Input;
use crate::message::{Failure, Json, JsonError, Outcome, command_topic, header, http};
use crate::outbox::{Courier, Row};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

struct HttpParticipant {
    engine: Arc<Backlink>,
    client: Client,
    url: Url,
    headers: HeaderMap,
    rejects: Vec<StatusCode>,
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
    /// Its errors never repeat a URL or a header, which may hold a secret.
    fn new(
        name: &str,
        url: &str,
        settings: &EngineSettings,
        engine: &Arc<Backlink>,
    ) -> anyhow::Result<Self> {
        let own =
            |(participant, value): &(String, String)| (participant == name).then(|| value.clone());
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut headers = HeaderMap::new();
        for line in settings.participant_header.iter().filter_map(own) {
            let parse = |(name, value): (&str, &str)| {
                Some((
                    HeaderName::try_from(name.trim()).ok()?,
                    HeaderValue::try_from(value.trim()).ok()?,
                ))
            };
            let (name, mut value) =
                line.split_once(':').and_then(parse).context("a header should read NAME: VALUE")?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        let rejects = settings
            .participant_rejects
            .iter()
            .filter_map(own)
            .next_back()
            .unwrap_or_else(|| "422".into());
        let status = |text: &str| {
            let status =
                text.trim().parse().ok().filter(|status: &StatusCode| status.as_u16() >= 400);
            status.ok_or_else(|| anyhow!("{text:?} is not an HTTP status from 400 up"))
        };
        Ok(Self {
            engine: engine.clone(),
            client: Client::builder().redirect(redirect::Policy::none()).no_proxy().build()?,
            url: url.context("its URL should begin with http:// or https://")?,
            headers,
            rejects: rejects.split(',').map(status).collect::<Result<_, _>>()?,
            concurrency: settings.participant_concurrency,
        })
    }

    async fn post(&self, row: &Row) -> reqwest::Result<Result<Outcome, Exceeded>> {
        let record = row.envelope.to_record();
        let timeout = record.headers.get(header::TIMEOUT).and_then(|millis| millis.parse().ok());
        let mut url = self.url.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .push(&row.envelope.name);
        let mut request =
            self.client.post(url).timeout(timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis));
        for (name, value) in http::to_headers(&record.headers) {
            request = request.header(name, value);
        }
        let mut response = request.headers(self.headers.clone()).body(record.value).send().await?;
        let (status, mut body) = (response.status(), Vec::new());
        while body.len() <= limits::PAYLOAD_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(self.outcome(status, &body))
    }

    fn outcome(&self, status: StatusCode, body: &[u8]) -> Result<Outcome, Exceeded> {
        let failure = || match body.trim_ascii() {
            [] => Failure::new(status.as_str(), format!("the participant answered {status}")),
            body => Failure::read(body, status.as_str()),
        };
        if self.rejects.contains(&status) {
            return Ok(Outcome::Rejected(failure()));
        } else if !status.is_success() || status == StatusCode::ACCEPTED {
            return Ok(Outcome::Error(failure()));
        }
        Ok(Outcome::Succeeded(match Json::parse_or_empty(body) {
            Ok(data) => data,
            Err(JsonError::Limit(limit)) => return Err(limit),
            // The action took effect, so a body such as `OK` is kept as text.
            Err(JsonError::Syntax(_)) => {
                Json::encode(&String::from_utf8_lossy(body)).expect("text always serialises")
            }
        }))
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
