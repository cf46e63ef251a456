use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use reqwest::RequestBuilder;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(120);

/// Talks JSON to one part.
pub struct Client {
    address: SocketAddr,
    http: reqwest::Client,
}

impl Client {
    pub fn new(address: SocketAddr) -> anyhow::Result<Self> {
        Ok(Self { address, http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()? })
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        send(self.http.get(format!("{self}{path}"))).await
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        send(self.http.post(format!("{self}{path}")).json(&body)).await
    }

    /// Starts a run, and returns it once it is final.
    pub async fn run(&self, saga: &str, input: Value) -> anyhow::Result<Value> {
        let started = self.post(&format!("/v1/sagas/{saga}/runs"), input).await?;
        let url = format!("{self}/v1/runs/{}", started["id"].as_str().unwrap_or_default());
        persist(async || {
            let run = send(self.http.get(&url).header("Prefer", "wait=10")).await?;
            ensure!(run["ended_at"].is_string(), "{url} is still {}", run["status"]);
            Ok(run)
        })
        .await
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}", self.address)
    }
}

async fn send(request: RequestBuilder) -> anyhow::Result<Value> {
    let response = request.send().await?;
    let (url, status) = (response.url().clone(), response.status());
    let text = response.text().await?;
    if !status.is_success() {
        bail!("{url} answered {status}: {text}");
    }
    Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

/// Tries until it works, for what waits on an event that is on its way.
pub async fn persist<T>(attempt: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < PATIENCE => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            settled => return settled,
        }
    }
}
