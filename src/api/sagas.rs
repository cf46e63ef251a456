//! The definitions that new runs get.

use actix_web::HttpResponse;
use actix_web::web::Data;
use serde::Serialize;

use crate::engine::Engine;
use crate::message::Json;

#[derive(Serialize)]
struct SagaList<'a> {
    sagas: Vec<SagaView<'a>>,
}

#[derive(Serialize)]
struct SagaView<'a> {
    saga: &'a str,
    version: &'a str,
    description: Option<&'a str>,
    input: Option<&'a serde_json::Value>,
    example: Option<&'a Json>,
    source: &'a str,
}

pub(super) async fn list(engine: Data<Engine>) -> HttpResponse {
    let definitions = engine.catalog.all();
    let sagas = definitions.iter().map(|definition| SagaView {
        saga: &definition.name,
        version: &definition.version,
        description: definition.description.as_deref(),
        input: definition.input.as_json(),
        example: definition.example.as_ref(),
        source: &definition.source,
    });
    HttpResponse::Ok().json(SagaList { sagas: sagas.collect() })
}
