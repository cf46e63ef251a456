use std::net::SocketAddr;

use actix_web::error::ErrorServiceUnavailable;
use actix_web::web::ServiceConfig;
use actix_web::{App, HttpServer};
use anyhow::Context;
use sagamill::participant::CancellationToken;

/// Serves the routes until `stop`.
pub async fn serve(
    listen: SocketAddr,
    routes: impl Fn(&mut ServiceConfig) + Clone + Send + 'static,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let server = HttpServer::new(move || App::new().configure(&routes))
        .workers(1)
        .shutdown_signal(stop.cancelled_owned())
        .bind(listen)
        .with_context(|| format!("could not listen on {listen}"))?;
    Ok(server.run().await?)
}

/// Logs a store's failure, and keeps its details from the caller.
pub fn unavailable(error: impl std::fmt::Display) -> actix_web::Error {
    tracing::warn!(%error, "a request failed");
    ErrorServiceUnavailable("try again later")
}
