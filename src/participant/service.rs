use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use sagamill_migration::ParticipantMigrator;
use sea_orm::{DatabaseConnection, DbErr};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::handlers::Handler;
use super::{Answer, Call, Tx, dispatch, events};
use crate::kafka::{Kafka, KafkaSettings};
use crate::message::{command_topic, is_topic_name};
use crate::outbox::{Delivery, ServiceRelay};
use crate::sql;

/// A service's handlers. [`Participant::run`] puts the inboxes before them and the relay behind.
pub struct Participant {
    pub(super) name: String,
    pub(super) commands: HashMap<String, Handler<Tx>>,
    pub(super) external: HashMap<String, Handler<Call>>,
    /// By topic, then type.
    pub(super) events: HashMap<String, HashMap<String, Handler<Tx>>>,
    pub(super) workers: usize,
    pub(super) batch: usize,
    pub(super) handler_timeout: Duration,
    pub(super) instance: Option<String>,
    delivery: Delivery,
}

/// A participant at work.
pub(super) struct Service {
    pub(super) participant: Arc<Participant>,
    pub(super) db: DatabaseConnection,
    pub(super) kafka: Kafka,
    pub(super) relay: ServiceRelay,
}

impl Participant {
    /// `name` is the `participant:` of saga files, and the name of the consumer group.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            commands: HashMap::new(),
            external: HashMap::new(),
            events: HashMap::new(),
            workers: 4,
            batch: 32,
            handler_timeout: Duration::from_secs(60),
            instance: None,
            delivery: Delivery::default(),
        }
    }

    /// Answers an action or a compensation with a handler that touches only the database. It
    /// takes effect once. It may run again after a rollback, so it must have no other effect.
    #[must_use]
    pub fn handle<D, R, F>(
        mut self,
        command: &str,
        handler: impl Fn(Tx, D) -> F + Send + Sync + 'static,
    ) -> Self
    where
        D: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Answer<R>> + Send + 'static,
    {
        self.commands.insert(command.into(), Handler::new(handler));
        self
    }

    /// Answers a command with a handler that has effects elsewhere, such as at a vendor. It runs
    /// outside any transaction and may run more than once, so it passes [`Call::id`] on as the
    /// idempotency key. Register the step's compensation this way too: it then always runs.
    #[must_use]
    pub fn handle_external<D, R, F>(
        mut self,
        command: &str,
        handler: impl Fn(Call, D) -> F + Send + Sync + 'static,
    ) -> Self
    where
        D: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Answer<R>> + Send + 'static,
    {
        self.external.insert(command.into(), Handler::new(handler));
        self
    }

    /// Applies events of this type once each, in their stream's order. One that keeps failing
    /// is parked.
    #[must_use]
    pub fn on_event<D, F>(
        mut self,
        topic: &str,
        event: &str,
        handler: impl Fn(Tx, D) -> F + Send + Sync + 'static,
    ) -> Self
    where
        D: DeserializeOwned,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let handler = Handler::new(move |tx, data| {
            let applied = handler(tx, data);
            async move { Ok(applied.await?) }
        });
        self.events.entry(topic.into()).or_default().insert(event.into(), handler);
        self
    }

    /// How many transactions answer commands at once. 4 by default.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: workers.max(1), ..self }
    }

    /// How many waiting commands may share a transaction, each under its own savepoint. 32 by default.
    #[must_use]
    pub fn batch(self, batch: usize) -> Self {
        Self { batch: batch.max(1), ..self }
    }

    /// How long a handler may take before it counts as an error. A minute by default.
    #[must_use]
    pub fn handler_timeout(self, handler_timeout: Duration) -> Self {
        Self { handler_timeout, ..self }
    }

    /// A name for this process that no other has and that a restart keeps. With one, a restart
    /// resumes at once instead of waiting for the group to miss it.
    #[must_use]
    pub fn instance(self, instance: impl Into<String>) -> Self {
        Self { instance: Some(instance.into()), ..self }
    }

    /// How the service's own events reach Kafka.
    #[must_use]
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// Adds Sagamill's tables if they are missing, and serves until `stop`.
    pub async fn run(
        self,
        db: DatabaseConnection,
        kafka: KafkaSettings,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let topic = command_topic(&self.name);
        anyhow::ensure!(is_topic_name(&topic), "{topic:?} is not a legal Kafka topic name");
        migrate(&db).await?;
        let participant = Arc::new(self);
        while !stop.is_cancelled() {
            let (kafka, session) = (Kafka::new(kafka.clone())?, stop.child_token());
            let _end_session = session.clone().drop_guard();
            let relay =
                ServiceRelay::new(db.clone(), kafka.clone(), participant.delivery, &session);
            let service = Arc::new(Service {
                participant: participant.clone(),
                db: db.clone(),
                kafka,
                relay,
            });
            let restart_with_broker = async {
                session.run_until_cancelled(service.kafka.forgotten()).await;
                session.cancel();
            };
            tokio::join!(
                dispatch::serve(&service, &session),
                events::serve(&service, &session),
                service.relay.run(),
                restart_with_broker,
            );
        }
        Ok(())
    }
}

/// Adds the outbox and the inboxes to a service's database. Call it before the first
/// [`publish`](super::publish) if that may come before [`Participant::run`].
pub async fn migrate(db: &DatabaseConnection) -> Result<(), DbErr> {
    sql::migrate::<ParticipantMigrator>(db).await
}

/// A token that Ctrl-C or SIGTERM cancels.
pub fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) =
            (signal(kind).expect("these signals can be caught"), stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    stop
}
