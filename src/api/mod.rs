//! The HTTP API. It turns requests into calls on the engine and reads of the store, and decides
//! nothing about runs. Some of the machine's types go on the wire as they are.
//!
//! Each file lists its [`Route`]s, and a route states its handler, its role and its OpenAPI.

mod access;
mod audit;
mod bulk;
mod events;
mod guard;
mod health;
mod history;
mod messages;
mod metrics;
mod openapi;
mod problem;
mod request;
mod route;
mod run_view;
mod runs;
mod sagas;
mod series;
mod session;
mod standing;
mod stats;
mod steps;
mod stuck;
mod token;
mod verbs;

pub use access::AccessSettings;
use access::Caller;
use actix_web::web::{self, Data, PathConfig, QueryConfig, ServiceConfig};
pub(crate) use guard::guard;
use problem::Problem;
use route::Route;
use series::Series;
use token::Role;
pub use token::Token;

use crate::engine::Engine;

fn routes() -> Vec<Route> {
    let files = [
        runs::routes(),
        history::routes(),
        verbs::routes(),
        stuck::routes(),
        bulk::routes(),
        events::routes(),
        sagas::routes(),
        steps::routes(),
        stats::routes(),
        metrics::routes(),
        messages::routes(),
        audit::routes(),
        session::routes(),
        health::routes(),
        openapi::routes(),
    ];
    files.into_iter().flatten().collect()
}

/// What the HTTP workers share.
#[derive(Clone)]
pub(crate) struct Api {
    engine: Data<Engine>,
    access: Data<AccessSettings>,
    series: Data<Series>,
}

impl Api {
    pub(crate) fn new(engine: Engine, access: AccessSettings) -> Self {
        let series = Data::new(Series::default());
        engine.spawn(series::sample(engine.clone(), series.clone()));
        Self { engine: Data::new(engine), access: Data::new(access), series }
    }

    /// The app must also be wrapped in [`guard`].
    pub(crate) fn configure(&self, app: &mut ServiceConfig) {
        app.app_data(self.engine.clone())
            .app_data(self.access.clone())
            .app_data(self.series.clone())
            .app_data(
                QueryConfig::default().error_handler(|error, _| Problem::bad_request(error).into()),
            )
            .app_data(
                PathConfig::default().error_handler(|error, _| Problem::not_found(error).into()),
            )
            .default_service(web::to(problem::no_route));
        route::mount(app, routes(), &self.access);
    }
}
