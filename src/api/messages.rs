//! Messages that are not moving: parked ones, and those held behind a gap.

use std::str::FromStr;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::{Data, Path, Payload, Query};
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::audit::{self, Deed};
use super::request::PageQuery;
use super::{Caller, Problem, Role, Route, request};
use crate::engine::Engine;
use crate::inbox::gaps::{self, Gap};
use crate::message::{Headers, Timestamp};
use crate::parked::{self, Parked};

const SHOWN_BYTES: u32 = 4096;
const SHOWN_GAPS: u32 = 200;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/parked", Role::Read, parked)
            .about("list_parked", "Messages that could not be read, applied or sent, newest first.")
            .paged()
            .json::<ParkedPage>(200, "A page of messages."),
        Route::post("/v1/parked/{id}/replay", Role::Operate, replay)
            .about(
                "replay_parked",
                "Try a parked message again. If it still fails, it stays parked.",
            )
            .empty(202, "The replay is queued."),
        Route::post("/v1/parked/{id}/discard", Role::Operate, discard)
            .about("discard_parked", "Delete a parked message for good.")
            .empty(204, "It is deleted."),
        Route::get("/v1/gaps", Role::Read, gaps)
            .about("list_gaps", "Streams whose next event is missing while later ones wait.")
            .json::<GapList>(200, "The 200 oldest gaps of each consumer."),
        Route::post("/v1/gaps/skip", Role::Operate, skip)
            .about("skip_gap", "Stop waiting for a gap's events, and apply those behind it.")
            .body::<SkipBody>()
            .empty(204, "It is skipped.")
            .fails(409, "That gap is not open."),
    ]
}

struct Cursor(Timestamp, Uuid);

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (time, id) = text.split_once('_').ok_or(())?;
        Ok(Self(Timestamp(time.parse().map_err(drop)?), id.parse().map_err(drop)?))
    }
}

#[derive(Serialize, JsonSchema)]
struct ParkedPage {
    messages: Vec<ParkedView>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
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

async fn parked(engine: Data<Engine>, query: Query<PageQuery>) -> Result<HttpResponse, Problem> {
    let after = request::parameter("cursor", &query.cursor, "a page's next_cursor")?
        .map(|Cursor(time, id)| (time, id));
    let limit = request::page_size(&query.limit)?;
    let mut messages = parked::list(&engine.db, after, limit + 1, SHOWN_BYTES).await?;
    let next_cursor = request::cut_page(&mut messages, limit)
        .map(|last| format!("{}_{}", last.parked_at.0, last.id));
    Ok(HttpResponse::Ok().json(ParkedPage {
        messages: messages.into_iter().map(ParkedView::from).collect(),
        next_cursor,
    }))
}

fn found(is_there: bool) -> Result<(), Problem> {
    is_there.then_some(()).ok_or_else(|| Problem::not_found("there is no such parked message"))
}

async fn replay(
    engine: Data<Engine>,
    caller: Caller,
    id: Path<Uuid>,
) -> Result<HttpResponse, Problem> {
    let replay = async { found(parked::replay(&engine.db, *id).await?) };
    audit::record(&engine, &caller, Deed::new("replay", *id), replay).await?;
    Ok(HttpResponse::Accepted().finish())
}

async fn discard(
    engine: Data<Engine>,
    caller: Caller,
    id: Path<Uuid>,
) -> Result<HttpResponse, Problem> {
    let discard = async { found(parked::discard(&engine.db, *id).await?) };
    audit::record(&engine, &caller, Deed::new("discard", *id), discard).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, JsonSchema)]
struct GapList {
    gaps: Vec<GapView>,
}

#[derive(Serialize, JsonSchema)]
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

pub(super) async fn open_gaps(engine: &Engine) -> Result<Vec<Gap>, DbErr> {
    let mut open = Vec::new();
    for consumer in engine.event_consumers().await? {
        open.extend(gaps::list(&engine.db, &consumer, SHOWN_GAPS).await?);
    }
    Ok(open)
}

async fn gaps(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let gaps = open_gaps(&engine).await?.into_iter().map(GapView::from).collect();
    Ok(HttpResponse::Ok().json(GapList { gaps }))
}

/// Names the gap as it was listed, so that a later one is never skipped in its place.
#[derive(Deserialize, JsonSchema)]
struct SkipBody {
    consumer: String,
    source: String,
    first_missing: i64,
    /// Why, for the audit log.
    note: Option<String>,
}

async fn skip(
    engine: Data<Engine>,
    caller: Caller,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let SkipBody { consumer, source, first_missing, note } = request::fields(payload).await?;
    let skip = async {
        let could_exist = source.len() <= crate::limits::KEY_BYTES
            && !source.contains('\0')
            && engine.event_consumers().await?.contains(&consumer);
        match could_exist && gaps::skip(&engine.db, &consumer, &source, first_missing).await? {
            true => Ok(HttpResponse::NoContent().finish()),
            false => Err(Problem::new(StatusCode::CONFLICT, "that gap is not open")),
        }
    };
    let gap = format!("{consumer} {source} {first_missing}");
    audit::record(&engine, &caller, Deed { note, ..Deed::new("skip", gap) }, skip).await
}
