//! Starting and reading runs.

use actix_web::http::{StatusCode, header::LOCATION};
use actix_web::web::{Data, Path, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::run_view::RunView;
use super::{Problem, Role, Route, request};
use crate::engine::{Engine, StartRequest};
use crate::machine::{Reason, Run, RunId, Status};
use crate::message::{Json, Timestamp, TraceParent, header};
use crate::store::search::{self, Filter, Summary};
use crate::store::starts::Token;

pub(super) fn routes() -> Vec<Route> {
    let prefer =
        "`wait=N`: hold the answer until the run is final, for at most N seconds (300 at most).";
    vec![
        Route::post("/v1/sagas/{saga}/runs", Role::Start, start)
            .about("start_run", "Start a run. The body is its input.")
            .header("Idempotency-Key", "The same key and body give the same run.")
            .header("Prefer", prefer)
            .header("traceparent", "The W3C trace that the run continues.")
            .optional_body::<Json>()
            .json::<RunView>(200, "The run ended within the preferred wait.")
            .sets("Location", "The run's path.")
            .json::<RunView>(202, "The run is durable.")
            .sets("Location", "The run's path.")
            .fails(422, "The input or its key is refused, or the Idempotency-Key was used with another body.")
            .fails(429, "More runs are being started than can be finished."),
        Route::get("/v1/runs", Role::Read, list)
            .about("list_runs", "Runs, newest first.")
            .query::<String>("saga", "Only this saga's.")
            .query::<Status>("status", "Only those in this status.")
            .query::<String>("key", "Only those with exactly this key.")
            .paged()
            .json::<RunPage>(200, "A page of runs."),
        Route::get("/v1/runs/{id}", Role::Read, show)
            .about("read_run", "A run, its steps, and what it waits for.")
            .header("Prefer", prefer)
            .json::<RunView>(200, "The run."),
    ]
}

async fn start(
    engine: Data<Engine>,
    saga: Path<String>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let body = request::body(payload).await?;
    let token = match request.headers().get("idempotency-key").map(|key| key.as_bytes()) {
        Some([]) => {
            return Err(Problem::bad_request("the Idempotency-Key is empty").at("Idempotency-Key"));
        }
        key => key.map(|key| Token::new(&saga, key, &body)),
    };
    let trace = request::header(&request, header::TRACE_PARENT).and_then(TraceParent::parse);
    let (id, wait) = (engine.new_id(), request::preferred_wait(&request));
    let ending = wait.map(|_| engine.ending(id));
    let mut run = match engine.catalog.current(&saga) {
        Some(definition) => {
            let input = Json::parse_or_empty(&body)?;
            request::timely(engine.start(StartRequest { id, definition, input, token, trace }))
                .await?
        }
        None => {
            let unknown = || Problem::not_found(format!("there is no saga {:?}", saga.as_str()));
            request::timely(engine.started_by(token)).await?.ok_or_else(unknown)?
        }
    };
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
        .json(RunView::new(&engine, &run)))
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

async fn show(
    engine: Data<Engine>,
    id: Path<RunId>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let run = read(&engine, *id, request::preferred_wait(&request)).await?;
    let mut view = RunView::new(&engine, &run);
    if run.state.status == Status::Queued {
        view.key_holder = search::holder(&engine.db, &run.key).await?.filter(|id| *id != run.id);
    }
    Ok(HttpResponse::Ok().json(view))
}

#[derive(Deserialize)]
struct ListQuery {
    saga: Option<String>,
    status: Option<String>,
    key: Option<String>,
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct RunPage {
    runs: Vec<RunSummary>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct RunSummary {
    id: RunId,
    saga: String,
    version: String,
    key: String,
    #[schemars(with = "Status")]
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

async fn list(engine: Data<Engine>, query: Query<ListQuery>) -> Result<HttpResponse, Problem> {
    let filter = Filter {
        saga: request::parameter("saga", &query.saga, "text")?,
        status: request::parameter::<Status>("status", &query.status, "a run's status")?,
        key: request::parameter("key", &query.key, "text")?,
    };
    let before = request::parameter("cursor", &query.cursor, "a page's next_cursor")?.map(RunId);
    let limit = request::page_size(&query.limit)?;
    let (mut runs, stopped_at) = search::list(&engine.db, &filter, before, limit + 1).await?;
    let next_cursor = request::cut_page(&mut runs, limit).map(|last| RunId(last.id));
    let next_cursor = next_cursor.or(stopped_at).map(|id| id.to_string());
    Ok(HttpResponse::Ok()
        .json(RunPage { runs: runs.into_iter().map(RunSummary::from).collect(), next_cursor }))
}
