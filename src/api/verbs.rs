//! The operators' verbs on one run.

use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Payload};
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantArray;

use super::audit::{self, Deed};
use super::run_view::RunView;
use super::{Caller, Problem, Role, Route, request};
use crate::engine::Engine;
use crate::limits;
use crate::machine::{Order, Run, RunId, Verb};
use crate::message::Json;

pub(super) fn routes() -> Vec<Route> {
    let route = |&verb: &Verb| {
        let summary = match verb {
            Verb::Cancel => "Compensate a run that has not issued its pivot.",
            Verb::Retry => "Try again what a stuck run is stuck on.",
            Verb::GiveUp => {
                "Get a definite answer to a stuck run's open command without running it."
            }
            Verb::Resolve => "Take a stuck run's step as settled by hand.",
            Verb::Abandon => "End a stuck run as it stands, and free its key.",
        };
        let handler = move |engine, caller, id, payload| operate(verb, engine, caller, id, payload);
        Route::post(format!("/v1/runs/{{id}}/{verb}"), Role::Operate, handler)
            .about(format!("{verb}_run").replace('-', "_"), summary)
            .optional_body::<OrderBody>()
            .json::<RunView>(200, "The run afterwards.")
            .fails(409, "The verb does not apply to the run as it stands.")
    };
    Verb::VARIANTS.iter().map(route).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OrderBody {
    /// Why, for the run's history and the audit log.
    note: Option<String>,
    /// For `resolve`: the step's reply.
    data: Option<Json>,
    /// For `resolve` and `abandon`: go ahead although a command is unanswered.
    #[serde(default)]
    force: bool,
}

async fn operate(
    verb: Verb,
    engine: Data<Engine>,
    caller: Caller,
    id: Path<RunId>,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let OrderBody { note, data, force } = request::fields(payload).await?;
    let note = note.as_deref().map(limits::shorten);
    let order = Order { note, data, force, ..Order::new(verb, &caller.name) };
    let run = obey(&engine, &caller, *id, order).await?;
    Ok(HttpResponse::Ok().json(RunView::new(&engine, &run)))
}

/// Carries out an order, with its entry in the audit log.
pub(super) async fn obey(
    engine: &Engine,
    caller: &Caller,
    id: RunId,
    order: Order,
) -> Result<Run, Problem> {
    let deed = Deed { note: order.note.clone(), force: order.force, ..Deed::new(order.verb, id) };
    audit::record(engine, caller, deed, async { Ok(engine.order(id, order).await?) }).await
}
