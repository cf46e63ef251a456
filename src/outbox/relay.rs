use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sea_orm::{DatabaseConnection, DbErr};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::lane::Lane;
use super::ledger::{Courier, Ledger};
use super::shards::Shards;
use super::table::{self, Row, RowId, Share};
use super::transactional;
use crate::kafka::Kafka;
use crate::message::{PLACEHOLDER_TYPE, Timestamp, is_topic_name};
use crate::sql;

/// Every poll walks over dead rows, and autovacuum comes by only once a minute.
const VACUUM_AFTER_ROWS: usize = 50_000;

/// How events reach Kafka.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Delivery {
    /// An event may be repeated after a crash. Inboxes drop the repeat.
    #[default]
    AtLeastOnce,
    /// `read_committed` consumers see each event exactly once.
    Transactional,
}

/// Delivers an outbox. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Relay(Arc<Shared>);

pub(crate) struct Shared {
    pub(super) db: DatabaseConnection,
    pub(super) kafka: Kafka,
    pub(super) ledger: Arc<dyn Ledger>,
    delivery: Delivery,
    couriers: HashMap<String, Arc<dyn Courier>>,
    /// The shards that are ours, and since when.
    pub(super) owned: watch::Sender<(Shards, Timestamp)>,
    /// Ticks when there may be events for the transactional senders.
    pub(super) events_due: watch::Sender<()>,
    lanes: Mutex<HashMap<String, Arc<Lane>>>,
    removed: AtomicUsize,
    /// Where its tasks run, whichever thread asks for them.
    runtime: Handle,
    stop: CancellationToken,
}

impl Deref for Relay {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Relay {
    pub(crate) fn new(
        db: DatabaseConnection,
        kafka: Kafka,
        ledger: Arc<dyn Ledger>,
        delivery: Delivery,
        couriers: HashMap<String, Arc<dyn Courier>>,
        stop: CancellationToken,
    ) -> Self {
        Self(Arc::new(Shared {
            db,
            kafka,
            ledger,
            delivery,
            couriers,
            owned: watch::Sender::default(),
            events_due: watch::Sender::default(),
            lanes: Mutex::default(),
            removed: AtomicUsize::new(0),
            runtime: Handle::current(),
            stop,
        }))
    }

    /// Says which of the rows are this relay's from now on.
    pub(crate) fn own(&self, shards: Shards) {
        self.owned.send_replace((shards, self.ledger.now()));
    }

    /// Says that rows for this topic were committed.
    pub(crate) fn poke(&self, topic: &str) {
        self.lane(topic).wake.notify_one();
        self.events_due.send_replace(());
    }

    /// Room to send a command from memory once it is committed, if its lane has any.
    #[cfg(feature = "server")]
    pub(crate) fn reserve(&self, row: &Row) -> Option<super::Ticket> {
        self.lane(&row.envelope.topic).try_ticket(self, row)
    }

    #[cfg(feature = "server")]
    pub(crate) fn send_committed(&self, mut rows: Vec<(Row, super::Ticket)>) {
        while let Some(lane) = rows.first().map(|(_, ticket)| ticket.lane.clone()) {
            let chunk = rows.extract_if(.., |(_, ticket)| Arc::ptr_eq(&ticket.lane, &lane));
            lane.dispatch(self, chunk.collect());
        }
    }

    /// Looks for rows that nobody announced, at the pace that `pause` gives, until stopped.
    pub(crate) async fn run(&self, shard_count: i64, pause: impl Fn(Shards) -> Duration) {
        let poll = async {
            if self.kafka.is_embedded().await {
                let _ = sql::persist("resend kept events", || table::restore_kept(&self.db)).await;
            }
            if self.delivery == Delivery::Transactional {
                (0..shard_count)
                    .for_each(|shard| self.spawn(transactional::serve(self.clone(), shard)));
            }
            let (mut owned, mut next_vacuum) = (self.owned.subscribe(), Instant::now());
            loop {
                let shards = owned.borrow_and_update().0;
                if shards != Shards::NONE {
                    let topics = sql::persist("read the outbox", || table::topics(&self.db)).await;
                    topics.iter().flatten().for_each(|topic| self.poke(topic));
                    self.vacuum(&mut next_vacuum).await;
                }
                let _ = tokio::time::timeout(pause(shards), owned.changed()).await;
            }
        };
        self.stop.run_until_cancelled(poll).await;
    }

    async fn vacuum(&self, not_before: &mut Instant) {
        let is_due = self.removed.load(Ordering::Relaxed) >= VACUUM_AFTER_ROWS
            && Instant::now() >= *not_before;
        if is_due && sql::is_postgres(&self.db) {
            let began = Instant::now();
            self.removed.store(0, Ordering::Relaxed);
            let vacuum = "VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) sagamill_outbox";
            if let Err(error) = sql::command(&self.db, vacuum).await {
                tracing::debug!(%error, "the outbox is left to autovacuum");
            }
            // A vacuum reads the whole index, so behind a deep backlog it must come less often.
            *not_before = Instant::now() + began.elapsed() * 20;
        }
    }

    fn lane(&self, topic: &str) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        if let Some(lane) = lanes.get(topic) {
            return lane.clone();
        }
        let lane = Arc::new(Lane::new(topic, self.couriers.get(topic).cloned()));
        lanes.insert(topic.into(), lane.clone());
        self.spawn(lane.clone().sweep(self.clone()));
        lane
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// The rows that are ours to send now, in transactions or outside them.
    pub(super) fn share(&self, in_transactions: bool) -> Option<Share> {
        let (shards, taken_over_at) = *self.owned.borrow();
        let events = in_transactions == (self.delivery == Delivery::Transactional);
        let share = Share {
            shards,
            now: self.ledger.now(),
            taken_over_at,
            commands: !in_transactions,
            events,
        };
        (shards != Shards::NONE).then_some(share)
    }

    /// A name that no topic can have is let through, so that its rows are found flawed.
    pub(super) async fn ensure_topic(&self, topic: &str) -> anyhow::Result<()> {
        if is_topic_name(topic) {
            self.kafka.ensure_topics(&[topic.into()], &[]).await
        } else {
            Ok(())
        }
    }

    /// Takes rows that the broker has out of the outbox.
    pub(super) async fn retire(&self, topic: &Arc<str>, rows: &[Row]) {
        let ids: Vec<RowId> = rows.iter().map(|row| (topic.clone(), row.id)).collect();
        self.ledger.delivered(rows).await;
        if rows.iter().any(|row| row.is_event) && self.kafka.is_embedded().await {
            let _ = sql::persist("keep sent events", || table::keep(&self.db, &ids)).await;
        }
        self.removed.fetch_add(ids.len(), Ordering::Relaxed);
        self.ledger.remove(ids).await;
    }

    /// Takes a row that can never be sent out of the way.
    pub(super) async fn discard(&self, row: &Row, cause: &str) -> Result<(), DbErr> {
        self.ledger.refused(row, cause).await;
        if row.is_event && row.envelope.place.is_some() && row.envelope.name != PLACEHOLDER_TYPE {
            return table::leave_placeholder(&self.db, row).await;
        }
        self.ledger.remove(vec![(row.envelope.topic.as_str().into(), row.id)]).await;
        Ok(())
    }
}
