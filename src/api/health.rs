//! Probes.

use actix_web::HttpResponse;
use actix_web::web::Data;

use super::{Problem, request};
use crate::engine::Engine;

pub(super) async fn alive() -> HttpResponse {
    HttpResponse::Ok().body("ok\n")
}

pub(super) async fn ready(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    request::timely(engine.db.ping()).await?;
    if engine.draining.is_cancelled() {
        Err(Problem::unavailable("the orchestrator is shutting down"))
    } else if engine.horizons.replies().reachable_since.is_none() {
        Err(Problem::unavailable("Kafka is not answering; runs are accepted, and wait for it"))
    } else {
        Ok(HttpResponse::Ok().body("ready\n"))
    }
}
