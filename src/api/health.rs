//! Probes.

use actix_web::HttpResponse;
use actix_web::web::Data;

use super::{Problem, Route, request};
use crate::engine::Engine;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", None, alive)
            .about("check_alive", "Whether the process answers.")
            .without_database()
            .text(200, "text/plain", "It does."),
        Route::get("/readyz", None, ready)
            .about("check_ready", "Whether the database and Kafka answer.")
            .text(200, "text/plain", "They do.")
            .fails(503, "One does not, or the node is shutting down."),
    ]
}

async fn alive() -> HttpResponse {
    HttpResponse::Ok().content_type("text/plain").body("ok\n")
}

async fn ready(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    request::timely(engine.db.ping()).await?;
    if engine.draining.is_cancelled() {
        Err(Problem::unavailable("the orchestrator is shutting down"))
    } else if engine.horizons.replies().reachable_since.is_none() {
        Err(Problem::unavailable("Kafka is not answering; runs are accepted, and wait for it"))
    } else {
        Ok(HttpResponse::Ok().content_type("text/plain").body("ready\n"))
    }
}
