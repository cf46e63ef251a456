use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use sea_orm::{DatabaseConnection, DbErr};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::ledger::Ledger;
use super::relay::{Delivery, Relay};
use super::shards::Shards;
use super::table::{self, Row, RowId};
use crate::kafka::Kafka;
use crate::message::{Envelope, Headers, Record, Timestamp, header};
use crate::parked::{self, Kind};
use crate::sql::{self, query};

const POLL: Duration = Duration::from_millis(50);
const LEASE: Duration = Duration::from_secs(3);
/// Whom an event that cannot be sent is parked for.
const CONSUMER: &str = "relay";

/// Delivers a service's outbox. Run as many as you like on one database: one of them holds a
/// lease and relays, and another takes over within seconds if it stops.
pub struct ServiceRelay {
    relay: Relay,
    stop: CancellationToken,
}

impl ServiceRelay {
    pub fn new(
        db: DatabaseConnection,
        kafka: Kafka,
        delivery: Delivery,
        stop: &CancellationToken,
    ) -> Self {
        let (ledger, stop) = (Arc::new(ServiceLedger(db.clone())), stop.child_token());
        Self { relay: Relay::new(db, kafka, ledger, delivery, HashMap::new(), stop.clone()), stop }
    }

    /// Spares rows that were just committed the wait for the next poll.
    pub(crate) fn poke(&self, topic: &str) {
        self.relay.poke(topic);
    }

    /// Relays until stopped.
    pub async fn run(&self) {
        let holder = Uuid::new_v4();
        let work = async { tokio::join!(self.relay.run(1, |_| POLL), self.keep_lease(holder)) };
        self.stop.run_until_cancelled(work).await;
        let release =
            query("DELETE FROM sagamill_leases WHERE name = 'relay' AND holder = $1").bind(holder);
        let _ = tokio::time::timeout(Duration::from_secs(1), release.run(&self.relay.db)).await;
    }

    async fn keep_lease(&self, holder: Uuid) {
        let mut held = false;
        loop {
            let renewed = query(
                "INSERT INTO sagamill_leases AS l (name, holder, expires_at) VALUES ('relay', $1, {now} + $2)
                 ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
                 WHERE l.holder = excluded.holder OR l.expires_at < {now}",
            )
            .bind(holder)
            .bind(LEASE.as_millis() as i64)
            .run(&self.relay.db)
            .await
            .is_ok_and(|rows| rows > 0);
            if renewed != std::mem::replace(&mut held, renewed) {
                tracing::info!(relaying = held, "the outbox's lease changed hands");
                self.relay.own(if held { Shards::first(1) } else { Shards::NONE });
            }
            while held && self.replay_one().await.unwrap_or(false) {}
            tokio::time::sleep(LEASE / 6).await;
        }
    }

    /// Publishes a parked event anew, at the end of its stream.
    async fn replay_one(&self) -> Result<bool, DbErr> {
        let db = &self.relay.db;
        let Some((id, record)) = parked::next_replay(db, CONSUMER, Kind::Outgoing).await? else {
            return Ok(false);
        };
        let tx = sql::begin(db).await?;
        if parked::finish_replay(&tx, id).await? {
            table::append(&tx, &mut [Row::event(unnumbered(&record))]).await?;
        }
        sql::commit(tx).await.map(|()| true)
    }
}

impl Drop for ServiceRelay {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

fn unnumbered(record: &Record) -> Envelope {
    use header::{CONTENT_TYPE, ID, SEQUENCE, SOURCE, SPEC_VERSION, SUBJECT, TIME, TYPE};
    let composed = [SPEC_VERSION, ID, TYPE, TIME, CONTENT_TYPE, SUBJECT, SOURCE, SEQUENCE];
    let extra = record.headers.iter().filter(|(name, _)| !composed.contains(name));
    Envelope {
        topic: record.topic.clone(),
        key: String::from_utf8_lossy(&record.key).into(),
        id: record.headers.get(ID).unwrap_or_default().into(),
        name: record.headers.get(TYPE).unwrap_or_default().into(),
        time: Timestamp::now(),
        subject: record.headers.get(SUBJECT).map(String::from),
        place: None,
        headers: extra.map(|(name, value)| (name.to_owned(), value)).collect::<Headers>(),
        data: String::from_utf8_lossy(&record.value).into(),
    }
}

struct ServiceLedger(DatabaseConnection);

impl Ledger for ServiceLedger {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn delivered<'a>(&'a self, _: &'a [Row]) -> BoxFuture<'a, ()> {
        async {}.boxed()
    }

    fn refused<'a>(&'a self, row: &'a Row, cause: &'a str) -> BoxFuture<'a, ()> {
        async move {
            let record = row.envelope.to_record();
            sql::insist("park an event", || {
                parked::park(&self.0, CONSUMER, Kind::Outgoing, &record, cause)
            })
            .await;
        }
        .boxed()
    }

    fn remove(&self, ids: Vec<RowId>) -> BoxFuture<'_, ()> {
        async move {
            let remove = || async {
                let tx = sql::begin_own(&self.0).await?;
                table::remove(&tx, &ids).await?;
                sql::commit(tx).await
            };
            sql::insist("remove sent rows from the outbox", remove).await;
        }
        .boxed()
    }
}
