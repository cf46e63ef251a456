//! Sends spans to a collector, in OTLP's JSON over HTTP. A slow collector costs spans, never runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::spans::Span;
use crate::backoff::Backoff;
use crate::message::Timestamp;
use crate::settings::{Pair, WebUrl};

const MOST_WAITING: usize = 16_384;
const BATCH: usize = 512;
const LINGER: Duration = Duration::from_millis(250);
const TRIES: u32 = 5;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Where traces go.
#[derive(Clone, clap::Args)]
pub struct TraceSettings {
    /// Export traces to this OTLP/HTTP collector, such as http://localhost:4318.
    #[arg(long, env = "SAGAMILL_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL")]
    #[arg(value_parser = WebUrl)]
    pub otlp_endpoint: Option<Url>,
    /// A header for the collector, such as "Authorization=Bearer ...".
    #[arg(long, env = "SAGAMILL_OTLP_HEADER", hide_env_values = true, value_name = "NAME=VALUE")]
    #[arg(value_delimiter = '\n', value_parser = Pair)]
    pub otlp_header: Vec<(String, String)>,
}

pub(super) struct Exporter {
    collector: Arc<Collector>,
    flushes: mpsc::Sender<oneshot::Sender<()>>,
}

struct Collector {
    client: Client,
    url: Url,
    resource: Value,
    waiting: Mutex<Vec<Span>>,
    dropped: Counter,
}

impl Exporter {
    /// Nothing if no collector is set.
    pub(super) fn start(
        settings: &TraceSettings,
        node: &str,
        dropped: Counter,
    ) -> anyhow::Result<Option<Self>> {
        let Some(mut url) = settings.otlp_endpoint.clone() else {
            ensure!(settings.otlp_header.is_empty(), "--otlp-header needs --otlp-endpoint");
            return Ok(None);
        };
        let base = url.path().trim_end_matches('/').trim_end_matches("/v1/traces");
        url.set_path(&format!("{base}/v1/traces"));
        let read = |(name, value): &(String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: Option<HeaderMap> = settings.otlp_header.iter().map(read).collect();
        let client = Client::builder()
            .default_headers(headers.context("--otlp-header is not a valid HTTP header")?)
            .redirect(redirect::Policy::none())
            .no_proxy()
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        let service = [
            attribute("service.name", "sagamill"),
            attribute("service.version", env!("CARGO_PKG_VERSION")),
            attribute("service.instance.id", node),
        ];
        let resource = json!({"attributes": service});
        let collector =
            Arc::new(Collector { client, url, resource, waiting: Mutex::default(), dropped });
        let (flushes, asked) = mpsc::channel(1);
        tokio::spawn(collector.clone().serve(asked));
        Ok(Some(Self { collector, flushes }))
    }

    pub(super) fn queue(&self, span: Span) {
        let mut waiting = self.collector.waiting.lock();
        if waiting.len() < MOST_WAITING {
            waiting.push(span);
        } else {
            self.collector.dropped.inc();
        }
    }

    pub(super) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.flushes.try_send(done).is_ok() {
            let _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await;
        }
    }
}

impl Collector {
    async fn serve(self: Arc<Self>, mut flushes: mpsc::Receiver<oneshot::Sender<()>>) {
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        loop {
            let flush = match tokio::time::timeout(LINGER, flushes.recv()).await {
                Ok(None) => return,
                asked => asked.ok().flatten(),
            };
            let spans = std::mem::take(&mut *self.waiting.lock());
            for batch in spans.chunks(BATCH) {
                if !self.send(batch, &mut backoff).await {
                    self.dropped.inc_by(batch.len() as u64);
                }
            }
            if let Some(done) = flush {
                let _ = done.send(());
            }
        }
    }

    async fn send(&self, spans: &[Span], backoff: &mut Backoff) -> bool {
        let scope = json!({"scope": {"name": "sagamill"}, "spans": Value::from_iter(spans.iter().map(encode))});
        let body = json!({"resourceSpans": [{"resource": self.resource, "scopeSpans": [scope]}]});
        for _ in 0..TRIES {
            let answer = self.client.post(self.url.clone()).json(&body).send().await;
            let (cause, may_pass) = match answer.map(|response| response.status()) {
                Ok(status) if status.is_success() => {
                    backoff.reset();
                    return true;
                }
                Ok(status) => (
                    format!("the collector answered {status}"),
                    matches!(status.as_u16(), 429 | 502..=504),
                ),
                // The URL may hold a password.
                Err(error) => (format!("{:#}", anyhow::Error::new(error.without_url())), true),
            };
            backoff.after("export spans", cause).await;
            if !may_pass {
                break;
            }
        }
        false
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

fn encode(span: &Span) -> Value {
    const INTERNAL: u8 = 1;
    const CLIENT: u8 = 3;
    const ERROR: u8 = 2;
    let nanos = |time: Timestamp| (i128::from(time.0) * 1_000_000).to_string();
    json!({
        "traceId": format!("{:032x}", span.context.trace),
        "spanId": format!("{:016x}", span.context.span),
        "parentSpanId": span.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
        "name": span.name,
        "kind": if span.is_call { CLIENT } else { INTERNAL },
        "startTimeUnixNano": nanos(span.began),
        "endTimeUnixNano": nanos(span.ended),
        "attributes": Value::from_iter(span.attributes.iter().map(|(key, value)| attribute(key, value))),
        "status": {"code": if span.is_error { ERROR } else { 0 }},
    })
}
