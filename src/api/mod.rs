//! The HTTP API. It turns requests into calls on the engine and reads of the store, and decides
//! nothing about runs. Its types are the wire's, apart from the machine's.

mod events;
mod health;
mod history;
mod messages;
mod problem;
mod request;
mod run_view;
mod runs;
mod sagas;
mod stats;

use actix_web::web::{self, ServiceConfig, get, post, resource};
use problem::Problem;

use crate::engine::Engine;

pub(crate) fn configure(app: &mut ServiceConfig, engine: Engine) {
    let route = |path: &str, route| {
        resource(path).route(route).default_service(web::to(problem::wrong_method))
    };
    app.app_data(web::Data::new(engine))
        .app_data(
            web::QueryConfig::default()
                .error_handler(|error, _| Problem::bad_request(error).into()),
        )
        .app_data(
            web::PathConfig::default().error_handler(|error, _| Problem::not_found(error).into()),
        )
        .service(route("/v1/sagas/{saga}/runs", post().to(runs::start)))
        .service(route("/v1/sagas", get().to(sagas::list)))
        .service(route("/v1/runs", get().to(runs::list)))
        .service(route("/v1/runs/{id}", get().to(runs::show)))
        .service(route("/v1/runs/{id}/history", get().to(history::show)))
        .service(route("/v1/runs/{id}/{verb}", post().to(runs::operate)))
        .service(route("/v1/events", post().to(events::deliver)))
        .service(route("/v1/stats", get().to(stats::show)))
        .service(route("/v1/parked", get().to(messages::parked)))
        .service(route("/v1/parked/{id}/replay", post().to(messages::replay)))
        .service(route("/v1/parked/{id}/discard", post().to(messages::discard)))
        .service(route("/v1/gaps", get().to(messages::gaps)))
        .service(route("/v1/gaps/skip", post().to(messages::skip)))
        .service(route("/healthz", get().to(health::alive)))
        .service(route("/readyz", get().to(health::ready)))
        .default_service(web::to(problem::no_route));
}
