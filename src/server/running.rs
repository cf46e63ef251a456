use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use actix_web::dev::ServerHandle;
use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer};
use anyhow::Context;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{ServerSettings, load_sagas};
use crate::api::{self, Api};
use crate::dashboard;
use crate::definition::Definition;
use crate::engine::{Engine, STACK_BYTES};
use crate::kafka::{Kafka, KafkaSettings};
use crate::sql::DatabaseSettings;

/// An orchestrator that runs on threads of its own. Dropping it begins its shutdown.
pub struct Server {
    address: SocketAddr,
    engine: Engine,
    stop: DropGuard,
    stopped: oneshot::Receiver<()>,
}

impl Server {
    /// Loads the saga files, migrates, and serves. It needs the database, but not yet Kafka.
    pub async fn start(
        settings: ServerSettings,
        database: DatabaseSettings,
        kafka: KafkaSettings,
    ) -> anyhow::Result<Self> {
        let definitions = load_sagas(&settings.sagas)?;
        settings.access.check(settings.listen)?;
        let listener = TcpListener::bind(settings.listen)
            .with_context(|| format!("cannot listen on {}", settings.listen))?;
        let (address, stop) = (listener.local_addr()?, CancellationToken::new());
        let ((ready, started), (ended, stopped)) = (oneshot::channel(), oneshot::channel());
        let stopping = stop.clone();
        let serve = async move || {
            match launch(settings, database, kafka, definitions, listener).await {
                Ok((engine, http)) => {
                    let _ = ready.send(Ok(engine.clone()));
                    stopping.cancelled().await;
                    engine.drain();
                    http.stop(true).await;
                    engine.stop().await;
                    engine.observer.flush().await;
                }
                Err(error) => drop(ready.send(Err(error))),
            }
            let _ = ended.send(());
        };
        let stop = stop.drop_guard();
        std::thread::Builder::new()
            .name("engine".into())
            .stack_size(STACK_BYTES)
            .spawn(move || actix::System::new().block_on(serve()))?;
        Ok(Self { address, engine: started.await??, stop, stopped })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes these the sagas that new runs get. Runs under way keep their definitions.
    pub async fn install(
        &self,
        definitions: Vec<impl Into<Arc<Definition>>>,
    ) -> anyhow::Result<()> {
        Ok(self.engine.install(definitions).await?)
    }

    /// Stops taking requests, finishes the work in hand, and commits the offsets.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.stopped.await;
    }
}

async fn launch(
    settings: ServerSettings,
    database: DatabaseSettings,
    kafka: KafkaSettings,
    definitions: Vec<Definition>,
    listener: TcpListener,
) -> anyhow::Result<(Engine, ServerHandle)> {
    let address = listener.local_addr()?;
    let node = settings.engine.node_id.clone().unwrap_or_else(|| default_node_id(address));
    let kafka = Kafka::new(kafka)?;
    let engine = Engine::launch(&settings.engine, node, &database, kafka, definitions).await?;
    let workers =
        std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
    let api = Api::new(engine.clone(), settings.access);
    let http = HttpServer::new(move || {
        App::new()
            .wrap(from_fn(api::guard))
            .configure(|app| api.configure(app))
            .configure(dashboard::configure)
    })
    .workers(workers)
    .tcp_nodelay(true)
    .disable_signals()
    .shutdown_timeout(10)
    .listen(listener)?
    .run();
    let handle = http.handle();
    actix::spawn(http);
    tracing::info!(%address, node = engine.node, "listening");
    Ok((engine, handle))
}

/// The same after a restart, and unlike any other node's.
fn default_node_id(address: SocketAddr) -> String {
    let name = format!("{}-{address}", gethostname::gethostname().to_string_lossy());
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "-")
}
