//! The operators' verbs on the runs that share a cause: first a preview, then an order that names
//! the runs previewed.

use std::cmp::Reverse;

use actix_web::HttpResponse;
use actix_web::web::{Data, Payload, Query};
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stuck::{self, Cause};
use super::{Caller, Problem, Role, Route, request, standing, verbs};
use crate::engine::Engine;
use crate::limits;
use crate::machine::{Order, Run, RunId, Status, Verb};

const MOST_RUNS: usize = 500;
/// Each order takes a connection for its audit entry, and the runs under way need theirs.
const AT_ONCE: usize = 4;
const MOVED_ON: &str = "the run is no longer stuck for this cause";

pub(super) fn routes() -> Vec<Route> {
    let routes = |verb: Verb| {
        let (path, name) = (format!("/v1/stuck/{verb}"), verb.to_string().replace('-', "_"));
        let look = move |engine, query| preview(verb, engine, query);
        let act = move |engine, caller, payload| carry_out(verb, engine, caller, payload);
        [
            Route::get(&path, Role::Read, look)
                .about(format!("preview_{name}_stuck"), "The stuck runs that the verb would touch.")
                .query::<String>("saga", "The cause's saga. Without it no run matches.")
                .query::<String>("step", "The cause's step.")
                .query::<String>("kind", "The cause's kind.")
                .query::<String>("code", "The cause's code.")
                .query::<bool>("force", "Whether the order would be forced.")
                .json::<BulkPreview>(200, "Nothing was changed."),
            Route::post(&path, Role::Operate, act)
                .about(format!("{name}_stuck"), "Give the verb to stuck runs that were previewed.")
                .body::<BulkOrder>()
                .json::<BulkOutcome>(200, "What became of each run."),
        ]
    };
    [Verb::Retry, Verb::GiveUp, Verb::Resolve, Verb::Abandon].into_iter().flat_map(routes).collect()
}

fn is_stuck_for(run: &Run, cause: &Cause) -> bool {
    run.state.status == Status::Stuck
        && run.state.reason().is_some_and(|it| Cause::of(&run.definition.name, it) == *cause)
}

#[derive(Deserialize)]
struct PreviewQuery {
    saga: Option<String>,
    step: Option<String>,
    kind: Option<String>,
    code: Option<String>,
    force: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct BulkPreview {
    /// The newest 500 with the cause.
    runs: Vec<PreviewedRun>,
    /// Whether others may have it too.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
struct PreviewedRun {
    id: RunId,
    key: String,
    /// Why the verb does not apply to it.
    refusal: Option<String>,
}

async fn preview(
    verb: Verb,
    engine: Data<Engine>,
    query: Query<PreviewQuery>,
) -> Result<HttpResponse, Problem> {
    let force = request::parameter("force", &query.force, "true or false")?.unwrap_or(false);
    let cause = Cause {
        saga: request::parameter("saga", &query.saga, "text")?.unwrap_or_default(),
        step: request::parameter("step", &query.step, "text")?,
        kind: request::parameter("kind", &query.kind, "text")?.unwrap_or_default(),
        code: request::parameter("code", &query.code, "text")?.unwrap_or_default(),
    };
    let examined: Vec<_> =
        request::timely(stuck::newest(&engine, &cause.saga, stuck::MOST_EXAMINED)).await?.collect();
    let alike = examined.iter().filter(|(reason, _)| Cause::of(&cause.saga, reason) == cause);
    let mut ids: Vec<RunId> = alike.map(|(_, run)| RunId(run.id)).collect();
    let more = ids.len() > MOST_RUNS || examined.len() == stuck::MOST_EXAMINED as usize;
    ids.truncate(MOST_RUNS);
    let previewed = |run: Run| PreviewedRun {
        refusal: run.allows(verb, force).err().map(|refusal| refusal.to_string()),
        id: run.id,
        key: run.key,
    };
    let runs = request::timely(standing::read(&engine, &ids)).await?.into_iter().flatten();
    let mut runs: Vec<_> = runs.filter(|run| is_stuck_for(run, &cause)).map(previewed).collect();
    runs.sort_unstable_by_key(|run| Reverse(run.id));
    Ok(HttpResponse::Ok().json(BulkPreview { runs, more }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BulkOrder {
    /// A run that is no longer stuck for this cause is left alone.
    cause: Cause,
    /// No other run is touched.
    #[schemars(length(max = MOST_RUNS))]
    runs: Vec<RunId>,
    /// Why, for each run's history and the audit log.
    note: Option<String>,
    /// For `resolve` and `abandon`: go ahead although a command is unanswered.
    #[serde(default)]
    force: bool,
}

#[derive(Default, Serialize, JsonSchema)]
struct BulkOutcome {
    applied: Vec<RunId>,
    refused: Vec<RefusedRun>,
}

#[derive(Serialize, JsonSchema)]
struct RefusedRun {
    id: RunId,
    refusal: String,
}

async fn carry_out(
    verb: Verb,
    engine: Data<Engine>,
    caller: Caller,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let BulkOrder { cause, mut runs, note, force } = request::fields(payload).await?;
    if runs.len() > MOST_RUNS {
        let detail = format!("an order takes at most {MOST_RUNS} runs, not {}", runs.len());
        return Err(Problem::unprocessable(detail).at("/runs"));
    }
    runs.sort_unstable();
    runs.dedup();
    let note = note.as_deref().map(limits::shorten);
    let order = Order { note, force, ..Order::new(verb, &caller.name) };
    let mut outcome = BulkOutcome::default();
    for ids in runs.chunks(AT_ONCE) {
        let standing = request::timely(standing::read(&engine, ids)).await?;
        let attempt = async |&id: &RunId| {
            if !standing.iter().flatten().any(|run| run.id == id && is_stuck_for(run, &cause)) {
                return Ok((id, Some(MOVED_ON.into())));
            }
            match verbs::obey(&engine, &caller, id, order.clone()).await {
                // The rest would each wait for the database in vain.
                Err(problem) if problem.status() == 503 => Err(problem),
                result => Ok((id, result.err().map(|problem| problem.to_string()))),
            }
        };
        for (id, refusal) in try_join_all(ids.iter().map(attempt)).await? {
            match refusal {
                Some(refusal) => outcome.refused.push(RefusedRun { id, refusal }),
                None => outcome.applied.push(id),
            }
        }
    }
    Ok(HttpResponse::Ok().json(outcome))
}
