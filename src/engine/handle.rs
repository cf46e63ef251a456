use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use actix::{Addr, AsyncContext, Context};
use anyhow::Context as _;
use sagamill_migration::OrchestratorMigrator;
use sea_orm::{DatabaseConnection, DbErr};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::backlink::Backlink;
use super::catalog::Catalog;
use super::clock::Clock;
use super::directory::{Directory, Note};
use super::errand::{Ask, Errand, Fault};
use super::gate::Gate;
use super::horizon::{self, Horizons};
use super::job::Committer;
use super::retention::{self, Retention};
use super::timers::{self, Timers};
use super::waiters::{self, Waiters};
use super::{EngineSettings, committer, courier, events, loader, replies, starting};
use crate::backoff::Backoff;
use crate::definition::Definition;
use crate::kafka::Kafka;
use crate::machine::{Input, Order, Run, RunId};
use crate::message::{REPLY_TOPIC, Timestamp, fingerprint};
use crate::outbox::{Relay, Shards};
use crate::sql::{self, DatabaseSettings};
use crate::store::{definitions, meta, subscriptions};
use crate::telemetry::Observer;

/// The most shards that fit in a [`Shards`].
const MOST_SHARDS: i64 = 62;
const CANNOT_OPEN: &str = "cannot open the database";

/// A running orchestrator. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub(crate) struct Engine(Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) db: DatabaseConnection,
    pub(crate) kafka: Kafka,
    pub(crate) catalog: Catalog,
    pub(crate) horizons: Horizons,
    pub(crate) observer: Observer,
    /// Its name in consumer groups.
    pub(crate) node: String,
    /// Cancelled when a shutdown begins. Waiting callers are then sent away.
    pub(crate) draining: CancellationToken,
    /// Cancelled when no more requests come. The consumers then finish what they hold.
    pub(super) leaving: CancellationToken,
    pub(super) stopped: CancellationToken,
    pub(super) consumers: TaskTracker,
    pub(super) runtime: tokio::runtime::Handle,
    clock: Clock,
    pub(super) shard_count: i64,
    pub(super) owned: watch::Sender<Shards>,
    /// Ticks when the definitions are replaced.
    pub(super) installed: watch::Sender<()>,
    pub(crate) http_topics: HashSet<String>,
    pub(super) directory: Addr<Directory>,
    pub(super) committer: Committer,
    pub(super) loads: mpsc::UnboundedSender<loader::Request>,
    pub(super) relay: Relay,
    pub(super) timers: Timers,
    pub(super) waiters: Waiters,
    pub(super) starts: Gate,
    pub(super) webhooks: Gate,
    pub(super) retention: Retention,
    /// When the database was last restored from a backup, if ever.
    pub(super) restored_at: Timestamp,
}

impl Deref for Engine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Engine {
    /// Migrates, and starts the engine on the current actix thread. Kafka may be away.
    pub(crate) async fn launch(
        settings: &EngineSettings,
        node: String,
        database: &DatabaseSettings,
        kafka: Kafka,
        definitions: Vec<Definition>,
    ) -> anyhow::Result<Self> {
        let (backlink, stopped) = (Arc::<Backlink>::default(), CancellationToken::new());
        let couriers = courier::from_settings(settings, &backlink)?;
        let (shared, for_commits) = database.set_one_apart()?;
        let db = shared.connect_own().await.context(CANNOT_OPEN)?;
        sql::migrate::<OrchestratorMigrator>(&db).await?;
        let shard_count =
            meta::fixed(&db, "shards", i64::from(kafka.settings().partitions).min(MOST_SHARDS))
                .await?;
        let (directory, (jobs, job_queue), (loads, load_queue)) =
            (Context::new(), mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let engine = Self(Arc::new(Parts {
            catalog: Catalog::default(),
            horizons: Horizons::default(),
            observer: Observer::new(&settings.traces, &node)?,
            node,
            draining: CancellationToken::new(),
            leaving: CancellationToken::new(),
            consumers: TaskTracker::new(),
            runtime: tokio::runtime::Handle::current(),
            clock: Clock::read(&db).await?,
            shard_count,
            owned: watch::Sender::default(),
            installed: watch::Sender::default(),
            http_topics: couriers.keys().cloned().collect(),
            directory: directory.address(),
            committer: Committer(jobs),
            loads,
            relay: Relay::new(
                db.clone(),
                kafka.clone(),
                backlink.clone(),
                settings.kafka_delivery,
                couriers,
                stopped.clone(),
            ),
            timers: Timers::default(),
            waiters: Waiters::default(),
            starts: Gate::new(starting::ROOM),
            webhooks: Gate::new(events::WEBHOOK_ROOM),
            restored_at: Timestamp(meta::fixed(&db, meta::RESTORED_AT, 0).await?),
            retention: Retention::read(&db, settings.retention).await?,
            stopped,
            db,
            kafka,
        }));
        let _ = backlink.0.set(engine.clone());
        engine.install(definitions).await?;
        committer::spawn(engine.clone(), job_queue, for_commits).await.context(CANNOT_OPEN)?;
        directory.run(Directory::new(engine.clone()));
        actix::spawn(loader::serve(engine.clone(), load_queue));
        engine.spawn_loops();
        Ok(engine)
    }

    fn spawn_loops(&self) {
        macro_rules! spawn {
            (|$engine:ident| $task:expr) => {{
                let $engine = self.clone();
                self.spawn(async move { $task.await });
            }};
        }
        self.spawn(timers::serve(self.clone()));
        self.spawn(retention::serve(self.clone()));
        self.spawn(waiters::serve(self.clone()));
        self.spawn(replies::resend_if_embedded(self.clone(), self.now()));
        spawn!(|engine| engine.clock.follow(&engine.db));
        spawn!(|engine| engine.relay.run(engine.shard_count, |shards| engine.poll_pause(shards)));
        spawn!(|engine| horizon::follow(&engine, replies::GROUP, REPLY_TOPIC));
        spawn!(|engine| events::serve(&engine));
        spawn!(|engine| engine.consumers.track_future(replies::serve(&engine)));
    }

    /// Runs a task on the engine's thread until the engine stops.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.stopped.clone().run_until_cancelled_owned(task));
    }

    /// Makes these the definitions that new runs get. Runs under way keep theirs.
    pub(crate) async fn install(
        &self,
        definitions: Vec<impl Into<Arc<Definition>>>,
    ) -> Result<(), DbErr> {
        let definitions: Vec<Arc<Definition>> = definitions.into_iter().map(Into::into).collect();
        let tx = sql::begin(&self.db).await?;
        sql::lock_schema(&tx).await?;
        for definition in &definitions {
            definitions::save(&tx, definition, self.now()).await?;
        }
        subscriptions::reconcile(&tx, &definitions, self.now()).await?;
        sql::commit(tx).await?;
        self.catalog.replace(&definitions);
        self.installed.send_replace(());
        let (kafka, mut topics) = (self.kafka.clone(), self.catalog.topics());
        topics.retain(|topic| !self.http_topics.contains(topic));
        self.spawn(async move { kafka.await_topics(&topics).await });
        Ok(())
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn new_id(&self) -> RunId {
        self.clock.new_id()
    }

    pub(super) fn shard_of(&self, key: &str) -> i64 {
        (fingerprint(&[key.as_bytes()]).as_u128() % self.shard_count as u128) as i64
    }

    /// How often to look for what other nodes wrote. A node with every shard is probably alone.
    pub(super) fn poll_pause(&self, owned: Shards) -> Duration {
        Duration::from_millis(if owned == Shards::first(self.shard_count) { 500 } else { 25 })
    }

    /// Gives a run's actor an errand, and what `look` sees of the run once that is durable.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        id: RunId,
        ask: Ask,
        look: fn(&Run) -> T,
    ) -> Result<T, Fault> {
        let (answer, answered) = oneshot::channel();
        self.directory.do_send(Note::Deliver(
            id,
            Errand::new(ask, move |run| drop(answer.send(run.map(look)))),
        ));
        answered.await.unwrap_or(Err(Fault::Stopping))
    }

    /// Ends only if the run has the input for good, or can never have it.
    pub(super) async fn tell(&self, id: RunId, input: Input) {
        let mut backoff = Backoff::up_to(Duration::from_secs(10));
        // For some minutes, since during an upgrade this node may be unable to read a newer one's run.
        for _ in 0..100 {
            match self.ask(id, Ask::Input(input.clone()), |_| ()).await {
                Err(Fault::Stopping) => std::future::pending().await,
                Err(Fault::Broken(error)) => {
                    backoff.after(&format!("give run {id} an input"), error).await
                }
                _ => return,
            }
        }
    }

    /// Spares a run the wait for its timer, which stands if this is lost.
    pub(super) fn wake_soon(&self, id: RunId) {
        self.directory.do_send(Note::Deliver(id, Errand::new(Ask::Wake, |_| ())));
    }

    /// Carries out an operator's verb.
    pub(crate) async fn order(&self, id: RunId, order: Order) -> Result<Run, Fault> {
        self.ask(id, Ask::Input(Input::Operator(order)), Run::clone).await
    }

    /// Answers waiting callers with their runs as they stand.
    pub(crate) fn drain(&self) {
        self.draining.cancel();
        self.waiters.dismiss();
    }

    /// Finishes the work in hand and commits the offsets. Whatever is cut off is picked up again.
    pub(crate) async fn stop(&self) {
        self.leaving.cancel();
        self.consumers.close();
        self.consumers.wait().await;
        let _ =
            tokio::time::timeout(Duration::from_secs(2), self.committer.remove(Vec::new())).await;
        self.stopped.cancel();
    }
}
