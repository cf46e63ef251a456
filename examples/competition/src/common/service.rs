//! Runs a service: its handlers on Kafka, its routes on HTTP.

use std::net::TcpListener;
use std::time::Duration;

use actix_web::dev::Service as _;
use actix_web::{App, HttpResponse, HttpServer, web};
use futures::future::{Either, ready};
use sagamill::kafka::KafkaSettings;
use sagamill::participant::{
    self, CancellationToken, DatabaseSettings, Participant, apply_migrations,
};
use sea_orm::DatabaseConnection;
use sea_orm_migration::MigratorTrait;

use super::problem::Problem;

const CHORE_PAUSE: Duration = Duration::from_millis(250);

/// The pool, as a route takes it.
pub type Db = web::Data<DatabaseConnection>;

/// Connects to a service's database, with its own tables and Sagamill's in place.
pub async fn open<M: MigratorTrait>(
    settings: &DatabaseSettings,
) -> anyhow::Result<DatabaseConnection> {
    let db = participant::connect(settings).await?;
    participant::migrate(&db).await?;
    apply_migrations::<M>(&db).await?;
    Ok(db)
}

/// What a service is given to run on.
pub struct Host {
    pub database: DatabaseSettings,
    pub kafka: KafkaSettings,
    pub redis_url: Option<String>,
    /// A name for this process that a restart keeps.
    pub instance: Option<String>,
    pub listener: TcpListener,
    pub stop: CancellationToken,
}

impl Host {
    /// Serves until stopped.
    pub async fn serve(
        self,
        db: DatabaseConnection,
        mut participant: Participant,
        routes: impl Fn(&mut web::ServiceConfig) + Clone + Send + 'static,
    ) -> anyhow::Result<()> {
        let pool = Db::new(db.clone());
        let app = move || {
            App::new()
                .app_data(pool.clone())
                .app_data(web::JsonConfig::default().limit(64 << 10).error_handler(unreadable))
                .app_data(web::QueryConfig::default().error_handler(unreadable))
                // PostgreSQL refuses NUL in text, so nothing can have such a name.
                .wrap_fn(|request, next| match request.uri().path().contains("%00") {
                    true => Either::Left(ready(Err(no_route().into()))),
                    false => Either::Right(next.call(request)),
                })
                .route("/healthz", web::get().to(health))
                .configure(routes.clone())
                .default_service(web::to(async || Err::<HttpResponse, _>(no_route())))
        };
        let server = HttpServer::new(app).workers(1).disable_signals().shutdown_timeout(1);
        let server = server.listen(self.listener)?.run();
        let http = server.handle();
        if let Some(instance) = self.instance {
            participant = participant.instance(instance);
        }
        // HTTP ends last: connections that its worker opened are of no use without that worker.
        let kafka = async {
            let ended = participant.run(db, self.kafka, self.stop).await;
            http.stop(true).await;
            ended
        };
        tokio::try_join!(kafka, async { Ok(server.await?) }).map(drop)
    }
}

fn no_route() -> Problem {
    Problem::not_found("not_found", "there is nothing at this path")
}

fn unreadable(error: impl std::fmt::Display, _: &actix_web::HttpRequest) -> actix_web::Error {
    Problem::invalid(error).into()
}

async fn health(db: Db) -> Result<&'static str, Problem> {
    db.ping().await?;
    Ok("ok")
}

/// Does `chore` again and again for as long as `service` runs.
pub async fn with_chore<F: Future<Output = anyhow::Result<()>>>(
    service: impl Future<Output = anyhow::Result<()>>,
    chore: impl Fn() -> F,
) -> anyhow::Result<()> {
    let repeat = async {
        loop {
            if let Err(error) = chore().await {
                tracing::warn!(error = format!("{error:#}"), "a chore failed; trying again");
                tokio::time::sleep(CHORE_PAUSE * 10).await;
            }
            tokio::time::sleep(CHORE_PAUSE).await;
        }
    };
    tokio::select! {
        ended = service => ended,
        never = repeat => never,
    }
}
