use std::sync::Arc;

use parking_lot::Mutex;
use sagamill::kafka::{Kafka, KafkaSettings, Subscription};
use sagamill::message::Record;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use crate::eventually;

/// A `read_committed` consumer with no inbox, which keeps all that a topic ever held.
pub struct Tap {
    pub kafka: Kafka,
    records: Arc<Mutex<Vec<Record>>>,
    _stop: DropGuard,
}

impl Tap {
    pub fn new(settings: &KafkaSettings, topic: &str) -> Self {
        let (kafka, stop) = (Kafka::new(settings.clone()).unwrap(), CancellationToken::new());
        let records = Arc::new(Mutex::new(Vec::new()));
        let subscription = Subscription::new(format!("tap-{}", Uuid::new_v4()), vec![topic.into()]);
        let (client, seen, stopped) = (kafka.clone(), records.clone(), stop.clone());
        tokio::spawn(async move {
            let keep = |record, receipt: sagamill::kafka::Receipt| {
                seen.lock().push(record);
                receipt.finish();
            };
            subscription.run(&client, &stopped, keep).await;
        });
        Self { kafka, records, _stop: stop.drop_guard() }
    }

    pub fn seen(&self) -> Vec<Record> {
        self.records.lock().clone()
    }

    /// Waits for at least `count` records, and returns all so far.
    pub async fn at_least(&self, count: usize) -> Vec<Record> {
        eventually(&format!("{count} records"), async || {
            Some(self.seen()).filter(|records| records.len() >= count)
        })
        .await
    }

    /// Waits for the first record that `wanted` accepts.
    pub async fn find(&self, wanted: impl Fn(&Record) -> bool) -> Record {
        eventually("a record", async || {
            self.records.lock().iter().find(|record| wanted(record)).cloned()
        })
        .await
    }
}
