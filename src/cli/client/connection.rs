use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Url, redirect};
use serde_json::{Value, json};

use super::{Exit, items, text};
use crate::cli::terminal::{self, inert};
use crate::settings::WebUrl;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_PAGE: usize = 1000;

/// Which server a command talks to, and how its answer is printed.
#[derive(clap::Args)]
pub(super) struct Connection {
    /// The server's address.
    #[arg(
        long,
        env = "SAGAMILL_SERVER",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    #[arg(default_value = "http://127.0.0.1:8080", value_parser = WebUrl)]
    server: Url,
    /// The secret of one of the server's tokens.
    #[arg(
        long,
        env = "SAGAMILL_API_TOKEN",
        hide_env_values = true,
        global = true,
        value_name = "SECRET"
    )]
    api_token: Option<String>,
    /// Print the server's JSON in place of a table.
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[arg(skip)]
    client: OnceLock<Client>,
}

#[derive(clap::Args)]
pub(super) struct Paging {
    /// The most to list.
    #[arg(long, global = true, default_value_t = 20, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Go on where an earlier list ended.
    #[arg(long, global = true)]
    cursor: Option<String>,
}

/// A request that did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    pub(super) exit: Exit,
    message: String,
}

impl Connection {
    /// The server's address without any user or password in it.
    fn address(&self) -> String {
        self.server.origin().ascii_serialization() + self.server.path().trim_end_matches('/')
    }

    pub(super) fn run_page(&self, id: &str) -> String {
        format!("{}/#/runs/{id}", self.address())
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            let client =
                Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
            let is_local =
                matches!(self.server.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
            let client = if is_local { client.no_proxy() } else { client };
            client
                .redirect(redirect::Policy::none())
                .build()
                .expect("the system's TLS library starts")
        })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        url.path_segments_mut()
            .expect("a web URL has a path")
            .pop_if_empty()
            .push("v1")
            .extend(path);
        let request = self.client().request(method, url);
        match self.api_token.as_deref().map(str::trim) {
            None | Some("") => request,
            Some(secret) => request.bearer_auth(secret),
        }
    }

    pub(super) fn get(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(super) fn post(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::POST, path).header("content-type", "application/json")
    }

    /// The answer's JSON, which is null if it has no body.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let response = request.send().await.map_err(|error| self.unanswered(error))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unanswered(error))?;
        let answer = serde_json::from_slice::<Value>(&body).ok();
        let detail = match answer {
            Some(answer) if status.is_success() => return Ok(answer),
            None if status.is_success() && body.is_empty() => return Ok(Value::Null),
            Some(problem) if problem["detail"].is_string() => inert(&text(&problem["detail"])),
            _ => format!("{} answered {status}, and not as Sagamill does", self.address()),
        };
        let (exit, message) = match status.as_u16() {
            401 if self.api_token.is_none() => (
                Exit::NotAllowed,
                "the server needs a token: set SAGAMILL_API_TOKEN or --api-token".into(),
            ),
            401 => (
                Exit::NotAllowed,
                format!("{detail}; give its secret alone, without name and role"),
            ),
            403 => (Exit::NotAllowed, detail),
            429 | 502..=504 => (Exit::Unavailable, detail),
            _ => (Exit::Refused, detail),
        };
        Err(Failure { exit, message })
    }

    fn unanswered(&self, error: reqwest::Error) -> Failure {
        let (exit, what) = if error.is_builder() {
            (Exit::Refused, "the token or the idempotency key does not fit in a header".into())
        } else if error.is_connect() {
            (
                Exit::Unavailable,
                format!("cannot reach {} (start `sagamill dev`, or set --server)", self.address()),
            )
        } else {
            (
                Exit::Unavailable,
                format!("{} did not answer, and the request may yet take effect", self.address()),
            )
        };
        let error = anyhow::Error::new(error.without_url());
        Failure { exit, message: format!("{what}: {}", error.root_cause()) }
    }

    /// Reads pages of a list until it has `limit` of them or there are no more, and returns them as one.
    pub(super) async fn list(
        &self,
        request: impl Fn() -> RequestBuilder,
        field: &str,
        Paging { limit, mut cursor }: Paging,
    ) -> Result<Value, Failure> {
        let mut all = Vec::new();
        loop {
            let size = (limit as usize - all.len()).min(LARGEST_PAGE);
            let page = self
                .send(request().query(&[("limit", size)]).query(&[("cursor", &cursor)]))
                .await?;
            all.extend_from_slice(items(&page[field]));
            cursor = page["next_cursor"].as_str().map(String::from);
            if cursor.is_none() || all.len() >= limit as usize {
                return Ok(json!({field: all, "next_cursor": cursor}));
            }
        }
    }

    /// Prints a list's JSON, or else a table of it with advice below.
    pub(super) fn print_list<const N: usize>(
        &self,
        list: &Value,
        field: &str,
        heads: [&str; N],
        row: impl Fn(&Value) -> [String; N],
        advice: &str,
    ) -> anyhow::Result<Exit> {
        let rows = items(&list[field]);
        if self.json {
            terminal::print_json(list)?;
        } else if rows.is_empty() {
            terminal::print(&format!("No {field}."))?;
        } else {
            terminal::print(&terminal::table(
                [heads.map(String::from)].into_iter().chain(rows.iter().map(row)),
            ))?;
            let more = list["next_cursor"]
                .as_str()
                .map(|cursor| format!("For more, add --cursor {}", inert(cursor)));
            for line in more.as_deref().into_iter().chain(advice.lines()) {
                terminal::advise(line);
            }
        }
        Ok(Exit::Done)
    }
}

impl Paging {
    pub(super) const ALL: Self = Self { limit: u32::MAX, cursor: None };
}
