//! Messages that are not moving: parked ones, and those held behind a gap.

use std::str::FromStr;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::{Data, Path, Payload, Query};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Problem, request};
use crate::engine::Engine;
use crate::inbox::gaps::{self, Gap};
use crate::message::{Headers, Timestamp};
use crate::parked::{self, Parked};

const SHOWN_BYTES: u32 = 4096;
const SHOWN_GAPS: u32 = 200;

#[derive(Deserialize)]
pub(super) struct PageQuery {
    limit: Option<String>,
    cursor: Option<String>,
}

struct Cursor(Timestamp, Uuid);

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (time, id) = text.split_once('_').ok_or(())?;
        Ok(Self(Timestamp(time.parse().map_err(drop)?), id.parse().map_err(drop)?))
    }
}

#[derive(Serialize)]
struct ParkedPage {
    messages: Vec<ParkedView>,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
struct ParkedView {
    id: Uuid,
    kind: String,
    consumer: String,
    topic: String,
    key: String,
    headers: Headers,
    /// Its first 4 KiB, as text.
    value: String,
    error: String,
    parked_at: String,
    replaying: bool,
}

impl From<Parked> for ParkedView {
    fn from(Parked { id, consumer, kind, record, error, parked_at, replay }: Parked) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (key, value, parked_at) =
            (text(&record.key), text(&record.value), parked_at.to_string());
        Self {
            id,
            kind,
            consumer,
            topic: record.topic,
            key,
            headers: record.headers,
            value,
            error,
            parked_at,
            replaying: replay,
        }
    }
}

pub(super) async fn parked(
    engine: Data<Engine>,
    query: Query<PageQuery>,
) -> Result<HttpResponse, Problem> {
    let after = request::parameter("cursor", &query.cursor, "a page's next_cursor")?
        .map(|Cursor(time, id)| (time, id));
    let limit = request::page_size(&query.limit)?;
    let mut messages = parked::list(&engine.db, after, limit + 1, SHOWN_BYTES).await?;
    let has_more = messages.len() > limit as usize;
    messages.truncate(limit as usize);
    let next_cursor = messages
        .last()
        .filter(|_| has_more)
        .map(|last| format!("{}_{}", last.parked_at.0, last.id));
    Ok(HttpResponse::Ok().json(ParkedPage {
        messages: messages.into_iter().map(ParkedView::from).collect(),
        next_cursor,
    }))
}

fn found(is_there: bool, status: StatusCode) -> Result<HttpResponse, Problem> {
    is_there
        .then(|| HttpResponse::new(status))
        .ok_or_else(|| Problem::not_found("there is no such parked message"))
}

pub(super) async fn replay(engine: Data<Engine>, id: Path<Uuid>) -> Result<HttpResponse, Problem> {
    found(parked::replay(&engine.db, *id).await?, StatusCode::ACCEPTED)
}

pub(super) async fn discard(engine: Data<Engine>, id: Path<Uuid>) -> Result<HttpResponse, Problem> {
    found(parked::discard(&engine.db, *id).await?, StatusCode::NO_CONTENT)
}

#[derive(Serialize)]
struct GapList {
    gaps: Vec<GapView>,
}

#[derive(Serialize)]
struct GapView {
    consumer: String,
    source: String,
    topic: String,
    key: String,
    first_missing: i64,
    last_missing: i64,
    held: i64,
    since: String,
}

impl From<Gap> for GapView {
    fn from(
        Gap { consumer, source, topic, key, first_missing, last_missing, held, since }: Gap,
    ) -> Self {
        Self {
            consumer,
            source,
            topic,
            key,
            first_missing,
            last_missing,
            held,
            since: since.to_string(),
        }
    }
}

pub(super) async fn gaps(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let mut open = Vec::new();
    for consumer in engine.event_consumers().await? {
        open.extend(
            gaps::list(&engine.db, &consumer, SHOWN_GAPS).await?.into_iter().map(GapView::from),
        );
    }
    Ok(HttpResponse::Ok().json(GapList { gaps: open }))
}

/// Names the gap as it was listed, so that a later one is never skipped in its place.
#[derive(Deserialize)]
struct SkipBody {
    consumer: String,
    source: String,
    first_missing: i64,
}

pub(super) async fn skip(engine: Data<Engine>, payload: Payload) -> Result<HttpResponse, Problem> {
    let SkipBody { consumer, source, first_missing } = request::fields(payload).await?;
    let could_exist = source.len() <= crate::limits::KEY_BYTES
        && !source.contains('\0')
        && engine.event_consumers().await?.contains(&consumer);
    match could_exist && gaps::skip(&engine.db, &consumer, &source, first_missing).await? {
        true => Ok(HttpResponse::NoContent().finish()),
        false => Err(Problem::new(StatusCode::CONFLICT, "that gap is not open")),
    }
}
