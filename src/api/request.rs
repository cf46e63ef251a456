//! What several routes read from a request in the same way.

use std::str::FromStr;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::{Bytes, Payload};
use serde::de::DeserializeOwned;

use super::Problem;
use crate::limits;
use crate::message::Json;

const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How long a request waits for a database that is away.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn body(payload: Payload) -> Result<Bytes, Problem> {
    match payload.to_bytes_limited(limits::PAYLOAD_BYTES).await {
        Ok(read) => read.map_err(Problem::bad_request),
        Err(_) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is over the limit of 512 KiB",
        )),
    }
}

/// A JSON body of a fixed shape. No body reads as `{}`.
pub(super) async fn fields<T: DeserializeOwned>(payload: Payload) -> Result<T, Problem> {
    let body = Json::parse_or_empty(&body(payload).await?)?;
    if !body.as_str().starts_with('{') {
        return Err(Problem::unprocessable("the body should be a JSON object").at(""));
    }
    let mut reader = serde_json::Deserializer::from_str(body.as_str());
    serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let pointer: String = error.path().iter().map(|part| format!("/{part}")).collect();
        Problem::unprocessable(format!("the body does not fit: {}", error.inner())).at(pointer)
    })
}

pub(super) fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// The `wait` of RFC 7240's `Prefer`. A preference that cannot be read is ignored, as it asks.
pub(super) fn preferred_wait(request: &HttpRequest) -> Option<Duration> {
    let preferences = request.headers().get_all("prefer").filter_map(|value| value.to_str().ok());
    preferences.flat_map(|value| value.split([',', ';'])).find_map(|preference| {
        let (_, seconds) = preference
            .split_once('=')
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
        Some(Duration::from_secs(seconds.trim().trim_matches('"').parse().ok()?).min(LONGEST_WAIT))
    })
}

/// Gives up on the engine, which itself would wait out any outage.
pub(super) async fn timely<T, E: Into<Problem>>(
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Problem> {
    match tokio::time::timeout(PATIENCE, call).await {
        Ok(answer) => answer.map_err(E::into),
        Err(_) => Err(Problem::unavailable(
            "the database is not answering, and the request may yet take effect",
        )),
    }
}

/// A query parameter. An empty one, as a form sends it, counts as absent.
pub(super) fn parameter<T: FromStr>(
    name: &str,
    text: &Option<String>,
    expected: &str,
) -> Result<Option<T>, Problem> {
    let read = |text: &str| {
        // The database could not even be asked about text with a NUL.
        let value = text.parse().ok().filter(|_| !text.contains('\0'));
        value.ok_or_else(|| {
            Problem::bad_request(format!("{name} should be {expected}, not {text:?}")).at(name)
        })
    };
    text.as_deref().filter(|text| !text.is_empty()).map(read).transpose()
}

/// 50 unless the caller says otherwise.
pub(super) fn page_size(limit: &Option<String>) -> Result<u32, Problem> {
    match parameter("limit", limit, "a number")?.unwrap_or(50) {
        limit @ 1..=1000 => Ok(limit),
        _ => Err(Problem::bad_request("limit should be from 1 to 1000").at("limit")),
    }
}

#[derive(serde::Deserialize)]
pub(super) struct PageQuery {
    pub(super) limit: Option<String>,
    pub(super) cursor: Option<String>,
}

/// Takes rows that were read with one to spare. Gives the page's last if another page follows.
pub(super) fn cut_page<T>(rows: &mut Vec<T>, limit: u32) -> Option<&T> {
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    rows.last().filter(|_| has_more)
}
