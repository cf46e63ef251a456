//! A saga's picture, and where its open runs are in it.

use std::collections::{BTreeMap, HashMap};

use actix_web::HttpResponse;
use actix_web::http::header::CONTENT_SECURITY_POLICY;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::Serialize;

use super::{Problem, Role, Route, request, sagas, standing};
use crate::definition::Definition;
use crate::diagram;
use crate::engine::Engine;
use crate::machine::{Run, RunId, Status};
use crate::message::Phase;
use crate::store::{counts, search};

const EXAMINED_A_STATUS: u32 = 500;
const UNDER_WAY: [Status; 3] = [Status::Running, Status::Compensating, Status::Stuck];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/sagas/{saga}/versions/{version}/diagram", Role::Read, picture)
            .about("read_saga_diagram", "A version of a saga as a picture.")
            .text(200, "image/svg+xml", "The picture."),
        Route::get("/v1/sagas/{saga}/steps", Role::Read, show)
            .about("count_runs_by_step", "How many runs are at each step of a saga.")
            .json::<StepCounts>(200, "The counts."),
    ]
}

async fn picture(
    engine: Data<Engine>,
    path: Path<(String, String)>,
) -> Result<HttpResponse, Problem> {
    let definition = sagas::pinned(&engine, &path.0, &path.1).await?;
    Ok(HttpResponse::Ok()
        .content_type("image/svg+xml")
        // Opened by itself, it needs the style sheet that it carries.
        .insert_header((CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'"))
        .body(diagram::svg(&definition)))
}

#[derive(Serialize, JsonSchema)]
struct StepCounts {
    /// The version that new runs get. Runs of every version are counted, by their steps' names.
    version: String,
    /// The saga's runs that are running, compensating or stuck.
    runs: i64,
    examined: usize,
    /// Whether only the newest 500 of a status were examined, so that each count is a least.
    sampled: bool,
    /// By name, those that have runs.
    steps: BTreeMap<String, StepCount>,
}

#[derive(Default, Serialize, JsonSchema)]
struct StepCount {
    running: u32,
    compensating: u32,
    stuck: u32,
}

async fn show(engine: Data<Engine>, saga: Path<String>) -> Result<HttpResponse, Problem> {
    let unknown = || Problem::not_found(format!("there is no saga {:?}", saga.as_str()));
    let definition = engine.catalog.current(&saga).ok_or_else(unknown)?;
    Ok(HttpResponse::Ok().json(request::timely(count(&engine, &definition)).await?))
}

async fn count(engine: &Engine, definition: &Definition) -> Result<StepCounts, DbErr> {
    let (mut runs, mut sampled, mut ids) = (0, false, Vec::new());
    for (saga, status, stored) in counts::read(&engine.db).await? {
        if saga == definition.name && UNDER_WAY.contains(&status) {
            runs += stored;
            sampled |= stored > EXAMINED_A_STATUS.into();
            let newest = search::in_status(&engine.db, &saga, status, None, EXAMINED_A_STATUS);
            ids.extend(newest.await?.into_iter().map(|run| RunId(run.id)));
        }
    }
    // A run that changed its status between two of the reads is in both.
    ids.sort_unstable();
    ids.dedup();
    let mut steps = BTreeMap::<String, StepCount>::new();
    for run in standing::read(engine, &ids).await?.into_iter().flatten() {
        for (step, status) in places(&run) {
            let count = steps.entry(step.into()).or_default();
            match status {
                Status::Stuck => count.stuck += 1,
                Status::Compensating => count.compensating += 1,
                _ => count.running += 1,
            }
        }
    }
    let version = definition.version.clone();
    Ok(StepCounts { version, runs, examined: ids.len(), sampled, steps })
}

/// The steps that a run is at, each once however many of its items are open.
fn places(run: &Run) -> HashMap<&str, Status> {
    let mut places = HashMap::new();
    for task in &run.state.tasks {
        let status = match task.at.phase {
            _ if task.stuck.is_some() => Status::Stuck,
            Phase::Compensation => Status::Compensating,
            Phase::Action => Status::Running,
        };
        let worst =
            places.entry(run.definition.steps[task.at.step].name.as_str()).or_insert(status);
        *worst = status.max(*worst);
    }
    places
}
