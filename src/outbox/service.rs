use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use sea_orm::{DatabaseConnection, DbErr};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::leases;
use super::ledger::Ledger;
use super::relay::{Delivery, Relay};
use super::shards::Shards;
use super::table::{self, Row, RowId};
use crate::kafka::Kafka;
use crate::message::{Envelope, Record, Timestamp, header};
use crate::parked::{self, Kind};
use crate::sql;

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
        let _ =
            tokio::time::timeout(Duration::from_secs(1), leases::release(&self.relay.db, holder))
                .await;
    }

    async fn keep_lease(&self, holder: Uuid) {
        let mut held = false;
        loop {
            let renewed = leases::renew(&self.relay.db, holder, LEASE).await.unwrap_or(false);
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
            table::append(&tx, &mut [Row::event(unnumbered(&record))], Vec::new()).await?;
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
        headers: extra.collect(),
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
            parked::insist_on_parking(&self.0, CONSUMER, Kind::Outgoing, &record, cause).await;
        }
        .boxed()
    }

    fn remove(&self, ids: Vec<RowId>) -> BoxFuture<'_, ()> {
        async move {
            let remove = || async {
                let tx = sql::begin_own(&self.0).await?;
                table::removal(&ids).run(&tx).await?;
                sql::commit(tx).await
            };
            sql::insist("remove sent rows from the outbox", remove).await;
        }
        .boxed()
    }
}
