use std::time::Duration;

use super::conversation::Heard;
use crate::message::{Envelope, Failure, Json, Outcome};

pub(super) struct Endpoint {
    client: reqwest::Client,
    url: url::Url,
    headers: Vec<(String, String)>,
    rejected: Vec<u16>,
}

impl Endpoint {
    pub(super) fn new(
        url: url::Url,
        headers: &[(String, String)],
        rejected: Vec<u16>,
    ) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(Self { client, url, headers: headers.into(), rejected })
    }

    pub(super) async fn ask(&self, command: &Envelope, patience: Duration) -> Heard {
        let record = command.to_record();
        let url = format!("{}/{}", self.url.as_str().trim_end_matches('/'), command.name);
        let mut request =
            self.client.post(url).timeout(patience).header("Idempotency-Key", &command.id);
        for (name, value) in record.headers.iter() {
            request = request.header(name.replacen("ce_", "ce-", 1), value);
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let trouble = |error: reqwest::Error| error.without_url().to_string();
        let response = request.body(record.value).send().await.map_err(trouble)?;
        let (status, body) = (response.status().as_u16(), response.bytes().await.map_err(trouble)?);
        Ok(match status {
            200..300 if status != 202 => {
                Outcome::Succeeded(Json::parse(&body).map_err(|e| e.to_string())?)
            }
            _ if self.rejected.contains(&status) => {
                Outcome::Rejected(Failure::read(&body, "rejected"))
            }
            _ => Outcome::Error(Failure::read(&body, &format!("http_{status}"))),
        })
    }

    /// HTTP always answers, so a drop is a status that is neither a success nor a rejection.
    pub(super) async fn expect_silence(
        &self,
        stale: &Envelope,
        patience: Duration,
    ) -> Option<Heard> {
        Some(self.ask(stale, patience).await)
            .filter(|heard| !matches!(heard, Ok(Outcome::Error(_))))
    }
}
