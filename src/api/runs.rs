//! Starting, reading and repairing runs.

use actix_web::http::{StatusCode, header::LOCATION};
use actix_web::web::{Data, Path, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};

use super::run_view::RunView;
use super::{Problem, request};
use crate::engine::{Engine, StartRequest};
use crate::limits;
use crate::machine::{Order, Reason, Run, RunId, Status, Verb};
use crate::message::{Json, Timestamp, TraceParent, header};
use crate::store::search::{self, Filter, Summary};
use crate::store::starts::Token;

pub(super) async fn start(
    engine: Data<Engine>,
    saga: Path<String>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let unknown = || Problem::not_found(format!("there is no saga {:?}", saga.as_str()));
    let definition = engine.catalog.current(&saga).ok_or_else(unknown)?;
    let body = request::body(payload).await?;
    let token = match request.headers().get("idempotency-key").map(|key| key.as_bytes()) {
        Some([]) => {
            return Err(Problem::bad_request("the Idempotency-Key is empty").at("Idempotency-Key"));
        }
        key => key.map(|key| Token::new(&saga, key, &body)),
    };
    let trace = request::header(&request, header::TRACE_PARENT).and_then(TraceParent::parse);
    let (id, wait) = (engine.new_id(), request::preferred_wait(&request));
    let start = StartRequest { id, definition, input: Json::parse_or_empty(&body)?, token, trace };
    let ending = wait.map(|_| engine.ending(id));
    let mut run = request::timely(engine.start(start)).await?;
    if let Some((wait, ending)) = wait.zip(ending)
        && !run.state.status.is_final()
    {
        let ended = if run.id == id { ending.within(wait).await } else { None };
        run = match ended {
            Some(ended) => ended,
            // The run is durable, so its id is owed whatever happens to this read.
            None => read(&engine, run.id, (run.id != id).then_some(wait)).await.unwrap_or(run),
        };
    }
    let status = if wait.is_some() && run.state.status.is_final() {
        StatusCode::OK
    } else {
        StatusCode::ACCEPTED
    };
    Ok(HttpResponse::build(status)
        .insert_header((LOCATION, format!("/v1/runs/{}", run.id)))
        .json(RunView::from(&*run)))
}

/// The run once it is final or `wait` has passed.
async fn read(
    engine: &Engine,
    id: RunId,
    wait: Option<std::time::Duration>,
) -> Result<Box<Run>, Problem> {
    let load = async || request::timely(engine.load(id)).await.map(|live| Box::new(live.run));
    let ending = wait.map(|wait| (engine.ending(id), wait));
    let run = load().await?;
    match ending.filter(|_| !run.state.status.is_final()) {
        Some((ending, wait)) => match ending.within(wait).await {
            Some(ended) => Ok(ended),
            None => load().await,
        },
        None => Ok(run),
    }
}

pub(super) async fn show(
    engine: Data<Engine>,
    id: Path<RunId>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let run = read(&engine, *id, request::preferred_wait(&request)).await?;
    Ok(HttpResponse::Ok().json(RunView::from(&*run)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OrderBody {
    note: Option<String>,
    data: Option<Json>,
    #[serde(default)]
    force: bool,
}

pub(super) async fn operate(
    engine: Data<Engine>,
    path: Path<(RunId, Verb)>,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let (id, verb) = path.into_inner();
    let OrderBody { note, data, force } = request::fields(payload).await?;
    let order = Order {
        note: note.as_deref().map(limits::shorten),
        data,
        force,
        ..Order::new(verb, "anonymous")
    };
    let run = request::timely(engine.order(id, order)).await?;
    tracing::info!(run = %id, %verb, force, "an operator acted on a run");
    Ok(HttpResponse::Ok().json(RunView::from(&run)))
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    saga: Option<String>,
    status: Option<String>,
    key: Option<String>,
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct RunPage {
    runs: Vec<RunSummary>,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
struct RunSummary {
    id: RunId,
    saga: String,
    version: String,
    key: String,
    status: String,
    reason: Option<Reason>,
    started_at: String,
    ended_at: Option<String>,
}

impl From<Summary> for RunSummary {
    fn from(row: Summary) -> Self {
        Self {
            id: RunId(row.id),
            saga: row.saga,
            version: row.version,
            key: row.key,
            status: row.status,
            reason: row.reason.and_then(|reason| serde_json::from_str(&reason).ok()),
            started_at: Timestamp(row.started_at).to_string(),
            ended_at: row.ended_at.map(|at| Timestamp(at).to_string()),
        }
    }
}

pub(super) async fn list(
    engine: Data<Engine>,
    query: Query<ListQuery>,
) -> Result<HttpResponse, Problem> {
    let filter = Filter {
        saga: request::parameter("saga", &query.saga, "text")?,
        status: request::parameter::<Status>("status", &query.status, "a run's status")?,
        key: request::parameter("key", &query.key, "text")?,
    };
    let before = request::parameter("cursor", &query.cursor, "a page's next_cursor")?.map(RunId);
    let limit = request::page_size(&query.limit)?;
    let mut runs = search::list(&engine.db, &filter, before, limit + 1).await?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let next_cursor = runs.last().filter(|_| has_more).map(|last| last.id.to_string());
    Ok(HttpResponse::Ok()
        .json(RunPage { runs: runs.into_iter().map(RunSummary::from).collect(), next_cursor }))
}
