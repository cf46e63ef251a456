//! One HTTP participant: how a command is posted to it, and what its response means. The
//! orchestrator and the probe share it. A redirect is an error.

use std::time::Duration;

use anyhow::{Context, anyhow};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url, redirect};

use crate::limits::{self, Exceeded};
use crate::message::{Envelope, Failure, Json, JsonError, Outcome, http};

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    rejects: Vec<StatusCode>,
}

impl Endpoint {
    /// `rejects` is statuses between commas. Errors never repeat a URL or a header, which may
    /// hold a secret.
    pub(crate) fn new(
        url: &str,
        header_lines: &[String],
        rejects: Option<&str>,
    ) -> anyhow::Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut headers = HeaderMap::new();
        for line in header_lines {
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
        let status = |text: &str| {
            let status =
                text.trim().parse().ok().filter(|status: &StatusCode| status.as_u16() >= 400);
            status.ok_or_else(|| anyhow!("{text:?} is not an HTTP status from 400 up"))
        };
        Ok(Self {
            client: Client::builder().redirect(redirect::Policy::none()).no_proxy().build()?,
            url: url.context("its URL should begin with http:// or https://")?,
            headers,
            rejects: rejects.unwrap_or("422").split(',').map(status).collect::<Result<_, _>>()?,
        })
    }

    pub(crate) async fn post(
        &self,
        command: &Envelope,
        timeout: Duration,
    ) -> reqwest::Result<Result<Outcome, Exceeded>> {
        let record = command.to_record();
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push(&command.name);
        let mut request = self.client.post(url).timeout(timeout);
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
