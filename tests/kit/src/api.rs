use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::{PATIENCE, eventually};

/// A client for a JSON API, with shortcuts for the orchestrator's.
#[derive(Clone)]
pub struct Api {
    pub base: String,
    client: Client,
}

impl Api {
    pub fn new(address: impl std::fmt::Display) -> Self {
        let client = Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        Self { base: format!("http://{address}"), client }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.base))
    }

    /// The status and the body, or nothing if no server answered.
    pub async fn try_send(request: RequestBuilder) -> Option<(u16, Value)> {
        let response = request.send().await.ok()?;
        let (status, text) = (response.status().as_u16(), response.text().await.ok()?);
        Some((status, serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    pub async fn send(request: RequestBuilder) -> (u16, Value) {
        Self::try_send(request).await.expect("the server should answer")
    }

    /// The body of a 200.
    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = Self::send(self.request(Method::GET, path)).await;
        assert_eq!(status, 200, "GET {path}: {body}");
        body
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        Self::send(self.request(Method::POST, path).json(&body)).await
    }

    /// Waits until the path answers 200.
    pub async fn answers(&self, path: &str) {
        let look = async || {
            Self::try_send(self.request(Method::GET, path))
                .await
                .filter(|(status, _)| *status == 200)
        };
        eventually(&format!("{}{path}", self.base), look).await;
    }

    /// Starts a run and returns its id.
    pub async fn start(&self, saga: &str, input: Value) -> String {
        let (status, run) = self.post(&format!("/v1/sagas/{saga}/runs"), input).await;
        assert_eq!(status, 202, "{run}");
        run["id"].as_str().unwrap().into()
    }

    /// Starts a run as a careful client does: the same request until it is accepted.
    pub async fn start_once(&self, saga: &str, idempotency_key: &str, input: Value) -> String {
        let request = || {
            self.request(Method::POST, &format!("/v1/sagas/{saga}/runs"))
                .header("Idempotency-Key", idempotency_key)
        };
        let accepted = async || {
            let (status, run) = Self::try_send(request().json(&input)).await?;
            assert!([200, 202, 429, 503].contains(&status), "{status}: {run}");
            run["id"].as_str().map(String::from)
        };
        eventually("a start to be accepted", accepted).await
    }

    pub async fn run(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}")).await
    }

    /// Waits until the run satisfies `reached`.
    pub async fn until(&self, id: &str, what: &str, reached: impl Fn(&Value) -> bool) -> Value {
        let look = async || {
            let (status, run) =
                Self::try_send(self.request(Method::GET, &format!("/v1/runs/{id}"))).await?;
            assert_ne!(status, 404, "run {id} is lost");
            assert!(
                reached(&run) || run["ended_at"].is_null(),
                "ended before it was {what}: {run}"
            );
            reached(&run).then_some(run)
        };
        eventually(&format!("run {id} to be {what}"), look).await
    }

    pub async fn until_status(&self, id: &str, status: &str) -> Value {
        self.until(id, status, |run| run["status"] == status).await
    }

    pub async fn finished(&self, id: &str) -> Value {
        self.until(id, "final", |run| run["ended_at"].is_string()).await
    }

    /// Starts a run and waits for its end.
    pub async fn play(&self, saga: &str, input: Value) -> Value {
        self.finished(&self.start(saga, input).await).await
    }
}
