use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::blocking;
use super::{Kafka, KafkaSettings, SendError, producer};
use crate::message::Record;

const RECEIPT_TOPIC: &str = "sagamill.receipts";
const RECEIPT_TOPIC_CONFIG: [(&str, &str); 2] =
    [("cleanup.policy", "compact"), ("segment.bytes", "16777216")];
const TIMEOUT: Duration = Duration::from_secs(15);

/// The one producer that may write under a transactional id. Each of its transactions also
/// writes a receipt, so that its successor can learn what the last one held.
///
/// After any error it must be dropped: only a successor can tell whether the commit happened.
pub(crate) struct Transactions {
    producer: Option<Arc<FutureProducer>>,
    settings: KafkaSettings,
    id: String,
}

impl Transactions {
    /// Fences every earlier producer with this id, and returns the last receipt that one committed.
    pub(crate) async fn take_over(
        kafka: &Kafka,
        id: &str,
    ) -> anyhow::Result<(Self, Option<Vec<u8>>)> {
        ensure!(!kafka.is_embedded().await, "the embedded broker has no real transactions");
        kafka.ensure_topics(&[RECEIPT_TOPIC.into()], &RECEIPT_TOPIC_CONFIG).await?;
        let (settings, id) = (kafka.settings().clone(), kafka.settings().in_namespace(id));
        blocking(move || {
            let required = [("transactional.id", id.as_str()), ("transaction.timeout.ms", "10000")];
            let mut config = producer::config(&settings, &required);
            // The coordinator asks for a retry whenever one transaction follows another closely.
            let producer: FutureProducer = config.set("retry.backoff.ms", "5").create()?;
            producer.init_transactions(TIMEOUT)?;
            let receipt = last_receipt(&settings, &id)?;
            Ok((Self { producer: Some(Arc::new(producer)), settings, id }, receipt))
        })
        .await
    }

    /// Commits the records and the receipt together, or none of them.
    pub(crate) async fn commit(&self, records: &[Record], receipt: &[u8]) -> Result<(), SendError> {
        let producer = self.producer.clone().expect("taken only on drop");
        producer.begin_transaction()?;
        let send = |record: &Record| {
            producer::send(&producer, &self.settings.topic_name(&record.topic), record)
        };
        let deliveries: Vec<_> = records.iter().map(send).collect();
        let topic = self.settings.topic_name(RECEIPT_TOPIC);
        let receipt = FutureRecord::to(&topic).partition(0).key(&self.id).payload(receipt);
        let receipt = producer.send(receipt, Duration::ZERO).await;
        // Awaiting these first spares the commit a flush that polls every 100 ms. A refusal makes
        // the other sends fail too, so it is the error to report.
        let failures =
            futures::future::join_all(deliveries).await.into_iter().filter_map(Result::err);
        if let Some(failure) = failures.max_by_key(|error| matches!(error, SendError::Refused(_))) {
            return Err(failure);
        }
        receipt.map_err(|(error, _)| SendError::Unavailable(error.to_string()))?;
        Ok(blocking(move || producer.commit_transaction(TIMEOUT)).await?)
    }
}

impl Drop for Transactions {
    fn drop(&mut self) {
        let producer = self.producer.take();
        std::thread::spawn(move || drop(producer));
    }
}

/// Searches back from the end of the receipts, in ever longer stretches.
fn last_receipt(settings: &KafkaSettings, id: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let topic = settings.topic_name(RECEIPT_TOPIC);
    let reader = |isolation: &str| {
        let required = [
            ("group.id", id),
            ("isolation.level", isolation),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
        ];
        settings.client_config(&[("fetch.wait.max.ms", "20")], &required).create::<BaseConsumer>()
    };
    // The true end: another producer's open transaction would hide our receipt from a committed view.
    let (start, mut end) = reader("read_uncommitted")?.fetch_watermarks(&topic, 0, TIMEOUT)?;
    let (mut stretch, mut found) = (64, None);
    while found.is_none() && end > start {
        // A new consumer each time, so that its position says nothing of the stretch before.
        let (consumer, from) = (reader("read_committed")?, start.max(end - stretch));
        let mut partition = TopicPartitionList::new();
        partition.add_partition_offset(&topic, 0, Offset::Offset(from))?;
        consumer.assign(&partition)?;
        let mut progressed = Instant::now();
        while !has_reached(&consumer, end)? {
            ensure!(progressed.elapsed() < TIMEOUT * 2, "{topic} could not be read to its end");
            if let Some(message) = consumer.poll(Duration::from_millis(5)).transpose()? {
                progressed = Instant::now();
                if message.key() == Some(id.as_bytes()) {
                    found = message.payload().map(Vec::from);
                }
            }
        }
        (end, stretch) = (from, stretch * 8);
    }
    Ok(found)
}

fn has_reached(consumer: &BaseConsumer, end: i64) -> anyhow::Result<bool> {
    let positions = consumer.position()?;
    Ok(positions
        .elements()
        .iter()
        .any(|at| matches!(at.offset(), Offset::Offset(next) if next >= end)))
}
