use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::ledger::Courier;
use super::numbering;
use super::relay::Relay;
use super::table::{self, Row};
use crate::backoff::Backoff;
use crate::kafka::SendError;

/// What one topic may have on its way, in units of [`UNIT_BYTES`].
const WINDOW: u32 = 8192;
const UNIT_BYTES: usize = 1024;
/// What a run's row costs besides its text, while it waits to tell its run of the delivery.
const NEWS_BYTES: usize = 3 * 1024;
pub(super) const PAGE_ROWS: usize = 4000;
const PAGE_BYTES: i64 = 2 * 1024 * 1024;

/// The rows of one topic that are on their way. A topic that is slow or gone fills only its own.
pub(super) struct Lane {
    pub(super) topic: Arc<str>,
    courier: Option<Arc<dyn Courier>>,
    window: Arc<Semaphore>,
    /// Rows that are sent and not yet removed, which a sweep must pass over.
    claimed: Mutex<HashSet<i64>>,
    pub(super) wake: Notify,
    failed: AtomicBool,
}

/// Room in a lane for one row.
pub(crate) struct Ticket {
    #[cfg(feature = "server")]
    pub(super) lane: Arc<Lane>,
    _room: OwnedSemaphorePermit,
}

/// The leading rows that make one page.
pub(super) fn page(due: impl IntoIterator<Item = (i64, i64)>, most: usize) -> Vec<i64> {
    due.into_iter()
        .scan(0, |before, (id, size)| {
            (std::mem::replace(before, *before + size) < PAGE_BYTES).then_some(id)
        })
        .take(most)
        .collect()
}

impl Lane {
    pub(super) fn new(topic: &str, courier: Option<Arc<dyn Courier>>) -> Self {
        let window = courier.as_ref().map_or(WINDOW, |courier| courier.concurrency());
        Self {
            topic: topic.into(),
            courier,
            window: Arc::new(Semaphore::new(window as usize)),
            claimed: Mutex::default(),
            wake: Notify::new(),
            failed: AtomicBool::new(false),
        }
    }

    fn units(&self, row: &Row) -> u32 {
        match self.courier {
            Some(_) => 1,
            None => {
                let bytes = row.envelope.bytes() + row.run.map_or(0, |_| NEWS_BYTES);
                (bytes / UNIT_BYTES + 1).min(WINDOW as usize / 4) as u32
            }
        }
    }

    #[cfg(feature = "server")]
    pub(super) fn try_ticket(self: &Arc<Self>, relay: &Relay, row: &Row) -> Option<Ticket> {
        if self.courier.is_none() && !relay.kafka.knows_topic(&self.topic) {
            return None;
        }
        let room = self.window.clone().try_acquire_many_owned(self.units(row)).ok()?;
        Some(Ticket { lane: self.clone(), _room: room })
    }

    async fn ticket(self: &Arc<Self>, row: &Row) -> Ticket {
        let room = self.window.clone().acquire_many_owned(self.units(row)).await;
        Ticket {
            #[cfg(feature = "server")]
            lane: self.clone(),
            _room: room.expect("the window is never closed"),
        }
    }

    /// Sends what the table holds for this topic, whenever woken.
    pub(super) async fn sweep(self: Arc<Self>, relay: Relay) {
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        loop {
            match self.send_page(&relay).await {
                Ok(0) => {
                    if self.claimed.lock().is_empty() && !self.failed.load(Ordering::Relaxed) {
                        backoff.reset();
                    }
                    self.wake.notified().await;
                }
                Ok(_) => {}
                Err(error) => {
                    backoff.after(&format!("relay to {}", self.topic), format!("{error:#}")).await
                }
            }
        }
    }

    async fn send_page(self: &Arc<Self>, relay: &Relay) -> anyhow::Result<usize> {
        anyhow::ensure!(
            !self.failed.swap(false, Ordering::Relaxed),
            "the broker did not take a message"
        );
        let Some(share) = relay.share(false) else { return Ok(0) };
        // Taken before the read: a row released in between is already deleted.
        let claimed = self.claimed.lock().clone();
        let due = table::due(&relay.db, &self.topic, share, claimed.len() + PAGE_ROWS).await?;
        let ids = page(due.into_iter().filter(|(id, _)| !claimed.contains(id)), PAGE_ROWS);
        if ids.is_empty() {
            return Ok(0);
        }
        if self.courier.is_none() {
            relay.ensure_topic(&self.topic).await?;
        }
        let mut chunk = Vec::new();
        for row in numbering::load(&relay.db, &self.topic, &ids).await? {
            if let Some(flaw) = &row.flaw {
                relay.discard(&row, flaw).await?;
                continue;
            }
            if self.window.available_permits() < self.units(&row) as usize {
                self.dispatch(relay, std::mem::take(&mut chunk));
            }
            let ticket = self.ticket(&row).await;
            chunk.push((row, ticket));
        }
        self.dispatch(relay, chunk);
        Ok(ids.len())
    }

    /// Sends the rows in order, and sees to their removal in the background.
    pub(super) fn dispatch(self: &Arc<Self>, relay: &Relay, chunk: Vec<(Row, Ticket)>) {
        self.claimed.lock().extend(chunk.iter().map(|(row, _)| row.id));
        let (lane, relay) = (self.clone(), relay.clone());
        if let Some(courier) = &self.courier {
            for (row, ticket) in chunk {
                let (lane, relay, courier) = (lane.clone(), relay.clone(), courier.clone());
                relay.clone().spawn(async move {
                    courier.carry(&row).await;
                    drop(ticket);
                    relay.ledger.remove(vec![(lane.topic.clone(), row.id)]).await;
                    lane.claimed.lock().remove(&row.id);
                });
            }
        } else if !chunk.is_empty() {
            let send = |(row, _): &(Row, Ticket)| match row.is_event {
                true => relay.kafka.send(&row.envelope.to_record()).left_future(),
                false => relay.kafka.send_command(&row.envelope.to_record()).right_future(),
            };
            let sends: Vec<_> = chunk.iter().map(send).collect();
            relay.clone().spawn(async move {
                let mut results = Vec::with_capacity(sends.len());
                for send in sends {
                    results.push(send.await);
                }
                lane.settle(&relay, chunk, results).await;
            });
        }
    }

    async fn settle(
        &self,
        relay: &Relay,
        chunk: Vec<(Row, Ticket)>,
        results: Vec<Result<(), SendError>>,
    ) {
        let (rows, _tickets): (Vec<Row>, Vec<Ticket>) = chunk.into_iter().unzip();
        let ids: Vec<i64> = rows.iter().map(|row| row.id).collect();
        let (mut delivered, mut left_behind) = (Vec::with_capacity(rows.len()), false);
        for (row, mut result) in rows.into_iter().zip(results) {
            if let Err(SendError::Refused(_)) = result {
                result = relay.kafka.send_alone(&row.envelope.to_record()).await;
            }
            left_behind |= result.is_err();
            match result {
                Ok(()) => delivered.push(row),
                Err(SendError::Refused(cause)) if relay.discard(&row, &cause).await.is_ok() => {}
                Err(error) => {
                    if !self.failed.swap(true, Ordering::Relaxed) {
                        tracing::warn!(topic = %self.topic, %error, "Kafka did not take a message");
                        relay.kafka.doubt_topic(&self.topic);
                    }
                }
            }
        }
        relay.retire(&self.topic, &delivered).await;
        let mut claimed = self.claimed.lock();
        for id in ids {
            claimed.remove(&id);
        }
        if left_behind {
            self.wake.notify_one();
        }
    }
}
