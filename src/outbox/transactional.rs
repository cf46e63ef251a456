//! Exactly-once delivery of events. One transaction is open for a shard at a time, and the next
//! begins only when its rows are deleted. So the last receipt names every row that is both in
//! Kafka and still in the outbox.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::lane::{PAGE_ROWS, page};
use super::relay::Relay;
use super::shards::Shards;
use super::table::{self, Share};
use super::{leases, numbering};
use crate::backoff::Backoff;
use crate::kafka::{SendError, Transactions};

/// How long a topic that failed is passed over, so that the others move.
const REST: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Receipt {
    topic: String,
    /// With each row's message id, because a restored database gives row ids out again.
    rows: Vec<(i64, String)>,
}

#[derive(Default)]
struct Trouble {
    resting_since: Option<Instant>,
    /// Rows up to this id go one to a transaction, to find the one that the broker refuses.
    suspect_until: i64,
}

/// Sends one shard's events for as long as the shard is ours.
pub(super) async fn serve(relay: Relay, shard: i64) {
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    let mut troubles = HashMap::new();
    let mut owned = relay.owned.subscribe();
    while owned.wait_for(|(shards, _)| shards.contains(shard)).await.is_ok() {
        if let Err(error) = hold(&relay, shard, &mut troubles, &mut backoff).await {
            backoff.after("send events in a transaction", format!("{error:#}")).await;
        }
    }
}

async fn hold(
    relay: &Relay,
    shard: i64,
    troubles: &mut HashMap<String, Trouble>,
    backoff: &mut Backoff,
) -> anyhow::Result<()> {
    let id = format!("sagamill.outbox.{}.{shard}", leases::identity(&relay.db).await?.simple());
    let (transactions, receipt) = Transactions::take_over(&relay.kafka, &id).await?;
    if let Some(receipt) = receipt {
        let Receipt { topic, rows } =
            serde_json::from_slice(&receipt).context("the last receipt")?;
        let sent: HashMap<i64, String> = rows.iter().cloned().collect();
        let ids: Vec<i64> = rows.iter().map(|(id, _)| *id).collect();
        let mut left = table::read(&relay.db, &topic, &ids).await?;
        left.retain(|row| sent[&row.id] == row.envelope.id);
        relay.retire(&topic.into(), &left).await;
    }
    let mut events_due = relay.events_due.subscribe();
    while let Some(share) = relay.share(true).filter(|share| share.shards.contains(shard)) {
        events_due.mark_unchanged();
        let (share, mut idle) = (Share { shards: Shards::only(shard), ..share }, true);
        for topic in table::topics(&relay.db).await? {
            let trouble = troubles.entry(topic.clone()).or_default();
            if trouble.resting_since.is_none_or(|since| since.elapsed() > REST) {
                let sent = send_page(relay, &transactions, &topic, share, trouble).await;
                trouble.resting_since = sent.is_err().then(Instant::now);
                idle &= !sent?;
            }
        }
        if idle {
            let _ = tokio::time::timeout(REST, events_due.changed()).await;
        } else {
            backoff.reset();
        }
    }
    Ok(())
}

/// False if the topic had nothing to send.
async fn send_page(
    relay: &Relay,
    transactions: &Transactions,
    topic: &str,
    share: Share,
    trouble: &mut Trouble,
) -> anyhow::Result<bool> {
    let due = table::due(&relay.db, topic, share, PAGE_ROWS).await?;
    let Some(&(first, _)) = due.first() else { return Ok(false) };
    let ids = page(due, if first <= trouble.suspect_until { 1 } else { PAGE_ROWS });
    relay.ensure_topic(topic).await?;
    let mut rows = numbering::load(&relay.db, topic, &ids).await?;
    for row in rows.extract_if(.., |row| row.flaw.is_some()).collect::<Vec<_>>() {
        relay.discard(&row, row.flaw.as_deref().unwrap_or_default()).await?;
    }
    let records: Vec<_> = rows.iter().map(|row| row.envelope.to_record()).collect();
    let named = rows.iter().map(|row| (row.id, row.envelope.id.clone())).collect();
    let receipt = serde_json::to_vec(&Receipt { topic: topic.into(), rows: named })?;
    let committed = transactions.commit(&records, &receipt).await;
    match (&committed, rows.as_slice()) {
        (Ok(()), _) => relay.retire(&topic.into(), &rows).await,
        (Err(SendError::Refused(cause)), [culprit]) => {
            relay.discard(culprit, cause).await?;
            trouble.suspect_until = 0;
        }
        (Err(SendError::Refused(_)), [.., last]) => trouble.suspect_until = last.id,
        _ => relay.kafka.doubt_topic(topic),
    }
    Ok(committed.map(|()| true)?)
}
