//! Events that start runs or wake them, behind the event inbox.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sea_orm::{DatabaseTransaction, DbErr};
use tokio_util::sync::DropGuard;

use super::outgoing::Outgoing;
use super::{Engine, StartFault, StartRequest, horizon};
use crate::inbox::{EventConsumer, EventSink};
use crate::kafka::Subscription;
use crate::message::{Event, Record, Timestamp, header};
use crate::parked::{self, Kind};
use crate::sql;
use crate::store::subscriptions::{self, Model as Interest};
use crate::store::{Acceptance, Writer, Written, runs, waits};

/// The inbox of events that come over HTTP. They have no topic, and match on any.
const WEBHOOKS: &str = "sagamill.webhooks";
/// How many of those may be under way. Each takes a transaction, so more would only keep reads waiting.
pub(super) const WEBHOOK_ROOM: usize = 64;

/// Keeps a consumer running for each one that the subscriptions name.
pub(super) async fn serve(engine: &Engine) {
    let mut running: HashMap<String, DropGuard> = HashMap::new();
    let mut installed = engine.installed.subscribe();
    let webhooks = consumer(engine, WEBHOOKS);
    engine.spawn(async move { webhooks.keep_tidy().await });
    loop {
        let interests =
            sql::insist("read the subscriptions", || subscriptions::read(&engine.db)).await;
        running.retain(|name, _| interests.iter().any(|interest| interest.consumer == *name));
        for Interest { consumer: name, topic, .. } in &interests {
            if !running.contains_key(name) {
                let since = interests
                    .iter()
                    .filter(|other| other.consumer == *name)
                    .map(|other| Timestamp(other.since))
                    .min();
                let subscription = Subscription {
                    instance: Some(engine.node.clone()),
                    since,
                    ..Subscription::new(name, vec![topic.clone()])
                };
                let (engine, name, topic, stop) =
                    (engine.clone(), name.clone(), topic.clone(), engine.leaving.child_token());
                running.insert(name.clone(), stop.clone().drop_guard());
                tokio::spawn(engine.consumers.clone().track_future(async move {
                    let consumer = consumer(&engine, &name);
                    tokio::select! {
                        () = consumer.run(&engine.kafka, subscription, &stop) => {}
                        () = horizon::follow(&engine, &name, &topic) => {}
                    }
                    engine.horizons.forget(&name);
                }));
            }
        }
        let _ = tokio::time::timeout(Duration::from_secs(2), installed.changed()).await;
    }
}

fn consumer(engine: &Engine, name: &str) -> EventConsumer<Sink> {
    let sink = Sink {
        engine: engine.clone(),
        consumer: name.into(),
        interests: Mutex::default(),
        writer: Writer::new(),
    };
    EventConsumer { db: engine.db.clone(), name: name.into(), sink }
}

impl Engine {
    /// Applies an event that came over HTTP, once however often it is sent.
    pub(crate) async fn deliver_event(&self, record: Record) -> anyhow::Result<()> {
        let (_place, room) = self.webhooks.admit(record.value.len()).await?;
        let consumer = consumer(self, WEBHOOKS);
        // Apart from the request, so that a caller who hangs up cannot cut the transaction short.
        let receive = async move {
            let _room = room;
            consumer.try_receive(record).await
        };
        self.runtime.spawn(receive).await?
    }

    /// The names under which this orchestrator's event inboxes keep their cursors.
    pub(crate) async fn event_consumers(&self) -> Result<Vec<String>, DbErr> {
        let names =
            subscriptions::read(&self.db).await?.into_iter().map(|interest| interest.consumer);
        Ok(names
            .chain([WEBHOOKS.into()])
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect())
    }
}

struct Sink {
    engine: Engine,
    consumer: String,
    interests: Mutex<Arc<Vec<Interest>>>,
    writer: Writer,
}

impl Sink {
    /// Parks the event for the saga that it cannot start, and leaves it to the others. The sender
    /// of a webhook is told instead, and nothing is applied.
    async fn refuse(
        &self,
        tx: &DatabaseTransaction,
        event: &Event,
        saga: &str,
        fault: StartFault,
    ) -> anyhow::Result<()> {
        let cause = format!("{} cannot start {saga}: {fault}", event.name);
        anyhow::ensure!(self.consumer != WEBHOOKS, cause);
        let record = Record {
            topic: event.topic.clone(),
            key: event.subject.clone().into(),
            headers: event.headers.clone().with(header::ONLY_FOR, saga),
            value: event.data.as_str().into(),
        };
        Ok(parked::park(tx, &self.consumer, Kind::Event, &record, cause).await?)
    }
}

impl EventSink for Sink {
    /// The runs that were started, and whether any was woken.
    type Applied = (Written, Outgoing, bool);

    async fn prepare(&self, tx: &DatabaseTransaction) -> Result<(), DbErr> {
        let mut interests = subscriptions::read(tx).await?;
        interests
            .retain(|interest| self.consumer == WEBHOOKS || interest.consumer == self.consumer);
        *self.interests.lock() = Arc::new(interests);
        Ok(())
    }

    fn wants(&self, _: &str, name: &str) -> bool {
        self.interests.lock().iter().any(|interest| interest.event == name)
    }

    async fn apply(
        &self,
        tx: &Arc<DatabaseTransaction>,
        events: Vec<Event>,
    ) -> anyhow::Result<Self::Applied> {
        let (engine, tx, interests) = (&self.engine, &**tx, self.interests.lock().clone());
        let (mut awaited, mut new_runs, now) = (Vec::new(), Vec::new(), engine.now());
        for event in &events {
            let matching = interests.iter().filter(|interest| {
                let only_for = event.headers.get(header::ONLY_FOR);
                interest.event == event.name
                    && event.time.is_none_or(|time| time.0 >= interest.since)
                    && only_for.is_none_or(|saga| interest.is_trigger && interest.saga == saga)
            });
            awaited.extend(matching.clone().any(|interest| !interest.is_trigger).then_some(event));
            for trigger in matching.filter(|interest| interest.is_trigger) {
                let definition = engine.catalog.pinned(tx, &trigger.version).await?;
                let request = StartRequest {
                    id: engine.new_id(),
                    definition,
                    input: event.data.clone(),
                    token: None,
                    trace: event.trace,
                };
                match engine.prepare(request) {
                    Ok(mut new) => {
                        // No later than the events behind it in this batch, which it may wait for.
                        new.live.run.started_at = now;
                        new_runs.push(new);
                    }
                    Err(fault) => self.refuse(tx, event, &trigger.saga, fault).await?,
                }
            }
        }
        let woke_some = waits::arrive(tx, &awaited, now).await? > 0;
        let (written, rest) =
            self.writer.write(tx, &[], &new_runs.iter().collect::<Vec<_>>(), now).await?;
        let stored: Vec<_> = written.accepted.iter().filter_map(Acceptance::stored).collect();
        let outgoing = engine.append_outgoing(tx, stored.into_iter(), rest).await?;
        Ok((written, outgoing, woke_some))
    }

    fn committed(&self, (written, outgoing, woke_some): Self::Applied) {
        let engine = &self.engine;
        for acceptance in written.accepted {
            if let Acceptance::Stored(live, _) = acceptance {
                engine.adopt(live);
            }
        }
        engine.send_outgoing(outgoing);
        written.woken.into_iter().for_each(|id| engine.wake_soon(id));
        engine.timers.expect(woke_some.then(|| runs::at_once(engine.now())));
    }
}
