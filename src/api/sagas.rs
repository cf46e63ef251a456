//! The definitions that new runs get, and those that older runs keep.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::Serialize;

use super::run_view::Channel;
use super::{Problem, Role, Route};
use crate::definition::{Definition, Sleep, StepIndex, StepKind, Template};
use crate::engine::Engine;
use crate::message::{Json, Phase};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/sagas", Role::Read, list)
            .about("list_sagas", "The sagas that can be started, by name.")
            .without_database()
            .json::<SagaList>(200, "All of them."),
        Route::get("/v1/sagas/{saga}/versions/{version}", Role::Read, show)
            .about("read_saga_version", "A saga as it was in any version ever loaded.")
            .json::<SagaView>(200, "The saga."),
    ]
}

#[derive(Serialize, JsonSchema)]
struct SagaList<'a> {
    sagas: Vec<SagaView<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Saga")]
struct SagaView<'a> {
    saga: &'a str,
    version: &'a str,
    description: Option<&'a str>,
    /// The expression that makes a run's key.
    key: Option<&'a str>,
    /// A JSON Schema.
    input: Option<&'a serde_json::Value>,
    example: Option<&'a Json>,
    trigger: Option<TriggerView<'a>>,
    deadline_ms: Option<u64>,
    /// In file order, a group before its members.
    steps: Vec<SagaStep<'a>>,
    /// The file's text.
    source: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct TriggerView<'a> {
    event: &'a str,
    topic: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct SagaStep<'a> {
    step: &'a str,
    /// `command`, `publish`, `wait`, `sleep`, `parallel` or `sequence`.
    kind: &'static str,
    /// The steps inside a `parallel` or a `sequence`.
    members: Vec<&'a str>,
    when: Option<&'a str>,
    #[serde(flatten)]
    channel: Channel<'a>,
    compensation: Option<&'a str>,
    pivot: bool,
    for_each: Option<&'a str>,
    attempts: Option<u32>,
    /// A command's or a wait's timeout, or a sleep's length.
    timeout_ms: Option<u64>,
    /// Whether it runs only when a run ends compensated.
    on_compensated: bool,
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn saga_view<'a>(engine: &Engine, definition: &'a Definition) -> SagaView<'a> {
    SagaView {
        saga: &definition.name,
        version: &definition.version,
        description: definition.description.as_deref(),
        key: definition.key.as_ref().map(Template::source_text),
        input: definition.input.as_json(),
        example: definition.example.as_ref(),
        trigger: definition.trigger.as_ref().map(|trigger| TriggerView {
            event: &trigger.event,
            topic: engine.kafka.settings().topic_name(&trigger.topic),
        }),
        deadline_ms: definition.deadline.map(millis),
        steps: (0..definition.steps.len())
            .map(|index| step_view(engine, definition, index))
            .collect(),
        source: &definition.source,
    }
}

fn step_view<'a>(engine: &Engine, definition: &'a Definition, index: StepIndex) -> SagaStep<'a> {
    let step = &definition.steps[index];
    let names = |members: &[StepIndex]| {
        members.iter().map(|it| definition.steps[*it].name.as_str()).collect()
    };
    let common = SagaStep {
        step: &step.name,
        when: step.when.as_ref().map(Template::source_text),
        channel: Channel::of(engine, step, Phase::Action),
        on_compensated: definition.on_compensated.contains(&index),
        ..SagaStep::default()
    };
    match &step.kind {
        StepKind::Command(command) => SagaStep {
            kind: "command",
            compensation: command.compensation.as_ref().map(|call| call.name.as_str()),
            pivot: command.pivot,
            for_each: command.for_each.as_ref().map(|each| each.list.source_text()),
            attempts: Some(command.retry.attempts),
            timeout_ms: Some(millis(command.retry.timeout)),
            ..common
        },
        StepKind::Publish(publish) => SagaStep { kind: "publish", pivot: publish.pivot, ..common },
        StepKind::Wait(wait) => {
            SagaStep { kind: "wait", timeout_ms: wait.timeout.map(millis), ..common }
        }
        StepKind::Sleep(Sleep::For(length)) => {
            SagaStep { kind: "sleep", timeout_ms: Some(millis(*length)), ..common }
        }
        StepKind::Sleep(Sleep::Until(_)) => SagaStep { kind: "sleep", ..common },
        StepKind::Parallel(members) => {
            SagaStep { kind: "parallel", members: names(members), ..common }
        }
        StepKind::Sequence(members) => {
            SagaStep { kind: "sequence", members: names(members), ..common }
        }
    }
}

async fn list(engine: Data<Engine>) -> HttpResponse {
    let definitions = engine.catalog.all();
    let sagas = definitions.iter().map(|definition| saga_view(&engine, definition)).collect();
    HttpResponse::Ok().json(SagaList { sagas })
}

pub(super) async fn pinned(
    engine: &Engine,
    saga: &str,
    version: &str,
) -> Result<Arc<Definition>, Problem> {
    let unknown = || Problem::not_found(format!("saga {saga:?} has no version {version:?}"));
    if version.contains('\0') {
        return Err(unknown());
    }
    match engine.catalog.pinned(&engine.db, version).await {
        Ok(definition) if definition.name == saga => Ok(definition),
        Ok(_) | Err(DbErr::RecordNotFound(_)) => Err(unknown()),
        Err(error) => Err(error.into()),
    }
}

async fn show(engine: Data<Engine>, path: Path<(String, String)>) -> Result<HttpResponse, Problem> {
    let definition = pinned(&engine, &path.0, &path.1).await?;
    Ok(HttpResponse::Ok().json(saga_view(&engine, &definition)))
}
