//! What happened to a run, in order.

use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Query};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Problem, Role, Route, request, standing};
use crate::definition::StepKind;
use crate::engine::{Engine, Fault};
use crate::machine::{Entry, EntryKind, Order, Place, Run, RunId, Status};
use crate::message::{Failure, Phase, Timestamp};
use crate::store::history;

const RECORDS_A_PAGE: u32 = 2000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/runs/{id}/history", Role::Read, show)
            .about(
                "read_history",
                "Every command, reply, timeout and operator action of a run, in order.",
            )
            .cursor()
            .json::<HistoryPage>(200, "A page of the history."),
    ]
}

#[derive(Deserialize)]
struct HistoryQuery {
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct HistoryPage<'a> {
    history: Vec<EntryView<'a>>,
    next_cursor: Option<String>,
    /// A cursor past this page, even the last, for whatever the run does next.
    resume_cursor: String,
}

#[derive(Serialize, JsonSchema)]
struct EntryView<'a> {
    at: String,
    kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<Phase>,
    /// The command's or the event's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<Box<Order>>,
}

async fn show(
    engine: Data<Engine>,
    id: Path<RunId>,
    query: Query<HistoryQuery>,
) -> Result<HttpResponse, Problem> {
    let from: u32 =
        request::parameter("cursor", &query.cursor, "a page's next_cursor")?.unwrap_or(0);
    let run =
        request::timely(standing::read(&engine, &[*id])).await?.pop().ok_or(Fault::NoSuchRun)??;
    let mut records = history::read(&engine.db, *id, from.into(), RECORDS_A_PAGE + 1).await?;
    let next_cursor = records.get(RECORDS_A_PAGE as usize).map(|next| next.position.to_string());
    records.truncate(RECORDS_A_PAGE as usize);
    let resume_cursor = records.last().map_or(from.into(), |last| last.position + 1).to_string();
    let entries = records
        .into_iter()
        .flat_map(|record| record.entries.into_iter().map(move |entry| (record.at, entry)));
    Ok(HttpResponse::Ok().json(HistoryPage {
        history: entries.map(|(at, entry)| view(&run, at, entry)).collect(),
        next_cursor,
        resume_cursor,
    }))
}

fn view(run: &Run, at: Timestamp, entry: Entry) -> EntryView<'_> {
    let place = entry.step.map(|step| Place {
        step,
        item: entry.item,
        phase: entry.phase.unwrap_or(Phase::Action),
    });
    let name = place.and_then(|place| match &run.definition.steps[place.step].kind {
        StepKind::Command(command) => Some(&command.call(place.phase == Phase::Compensation).name),
        StepKind::Publish(publish) => Some(&publish.event),
        StepKind::Wait(wait) => Some(&wait.event),
        _ => None,
    });
    let is_send = matches!(entry.kind, EntryKind::Command | EntryKind::GiveUp);
    EntryView {
        at: at.to_string(),
        kind: entry.kind,
        step: place.map(|place| run.label(place)),
        phase: place.map(|place| place.phase),
        name: name.map(String::as_str),
        attempt: entry.attempt.or(is_send.then_some(1)),
        error: entry.error,
        status: entry.status,
        operator: entry.order,
    }
}
