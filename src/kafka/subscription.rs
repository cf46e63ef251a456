use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rdkafka::Message;
use rdkafka::consumer::{CommitMode, Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers as _};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::offsets::Partitions;
use super::{Assignment, GroupProgress, Kafka, Receipt};
use crate::backoff::Backoff;
use crate::message::{Headers, Record, Timestamp, header};

/// How much unfinished work a consumer hands out, in units of [`UNIT_BYTES`].
const ROOM: u32 = 4096;
const UNIT_BYTES: usize = 4096;
const COMMIT_EVERY: Duration = Duration::from_millis(100);
/// How long a consumer that is stopping waits for the work in hand.
const DRAIN: Duration = Duration::from_secs(5);

/// Membership of a consumer group.
pub struct Subscription {
    pub group: String,
    pub topics: Vec<String>,
    /// With a name, a process that restarts takes its partitions back at once.
    pub instance: Option<String>,
    pub assignment: watch::Sender<Assignment>,
    /// Where a new group starts. With it, each record also gets a [`header::BROKER_TIME`].
    pub since: Option<Timestamp>,
}

impl Subscription {
    pub fn new(group: impl Into<String>, topics: Vec<String>) -> Self {
        Self {
            group: group.into(),
            topics,
            instance: None,
            since: None,
            assignment: watch::Sender::default(),
        }
    }

    /// Gives each record to `handle`, in partition order, until `stop`. Reading pauses while
    /// too many receipts are unfinished.
    pub async fn run(
        self,
        kafka: &Kafka,
        stop: &CancellationToken,
        mut handle: impl FnMut(Record, Receipt),
    ) {
        let mut backoff = Backoff::up_to(Duration::from_secs(10));
        let room = Arc::new(Semaphore::new(ROOM as usize));
        while stop.run_until_cancelled(kafka.await_topics(&self.topics)).await.is_some() {
            let failure = match self.join(kafka).await {
                Ok(member) => {
                    let ended = stop.run_until_cancelled(member.read(&room, &mut handle)).await;
                    let _ = tokio::time::timeout(DRAIN, room.acquire_many(ROOM)).await;
                    member.leave().await;
                    ended
                }
                Err(error) => Some(error),
            };
            let Some(error) = failure else { return };
            self.topics.iter().for_each(|topic| kafka.doubt_topic(topic));
            backoff.after(&format!("consume as {}", self.group), error).await;
        }
    }

    async fn join(&self, kafka: &Kafka) -> KafkaResult<Member> {
        if let Some(since) = self.since.filter(|since| since.0 > 0)
            && !kafka.is_embedded().await
        {
            for topic in &self.topics {
                GroupProgress::new(kafka, &self.group, topic)?.start_at(since).await?;
            }
        }
        let settings = kafka.settings();
        let group = settings.in_namespace(&self.group);
        let mut tuning = vec![
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "4096"),
            ("fetch.max.bytes", "1048576"),
            // The limit on bytes counts only values, and a reply is nearly all headers.
            ("queued.min.messages", "4096"),
            ("topic.metadata.refresh.interval.ms", "10000"),
        ];
        if kafka.is_embedded().await {
            // That broker is slow to rebalance classic groups.
            tuning.push(("group.protocol", "consumer"));
        } else {
            tuning.extend([("session.timeout.ms", "6000"), ("heartbeat.interval.ms", "1000")]);
            tuning.extend(self.instance.as_deref().map(|name| ("group.instance.id", name)));
        }
        let required = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", "read_committed"),
        ];
        let partitions = Partitions::new(self.assignment.clone());
        let consumer: StreamConsumer<Partitions> =
            settings.client_config(&tuning, &required).create_with_context(partitions)?;
        let names: HashMap<String, String> =
            self.topics.iter().map(|topic| (settings.topic_name(topic), topic.clone())).collect();
        consumer.subscribe(&names.keys().map(String::as_str).collect::<Vec<_>>())?;
        Ok(Member { consumer: Some(consumer), names, stamps: self.since.is_some() })
    }
}

struct Member {
    /// Taken on drop.
    consumer: Option<StreamConsumer<Partitions>>,
    /// From the broker's topic names to the caller's.
    names: HashMap<String, String>,
    stamps: bool,
}

impl Member {
    /// Ends only on an error that a new consumer may not have.
    async fn read(
        &self,
        room: &Arc<Semaphore>,
        handle: &mut impl FnMut(Record, Receipt),
    ) -> KafkaError {
        let consumer = self.consumer.as_ref().expect("the member is alive");
        let mut commits = tokio::time::interval(COMMIT_EVERY);
        commits.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut messages = consumer.stream();
        loop {
            // Offsets are committed only between records, when each that was read has its receipt.
            let next = tokio::select! {
                biased;
                _ = commits.tick() => {
                    consumer.context().commit(consumer, CommitMode::Async);
                    continue;
                }
                Some(next) = messages.next() => next,
            };
            let (record, mut receipt) = match next {
                Ok(message) => (self.copy(&message), consumer.context().hand_out(&message)),
                Err(error) if needs_new_consumer(&error) => return error,
                Err(error) => {
                    tracing::debug!(%error, "the consumer will recover by itself");
                    continue;
                }
            };
            let units = (record.bytes() / UNIT_BYTES + 1).min(ROOM as usize) as u32;
            receipt.room = room.clone().acquire_many_owned(units).await.ok();
            handle(record, receipt);
        }
    }

    /// Commits what is finished and leaves the group, unless the broker is away.
    async fn leave(mut self) {
        let consumer = self.consumer.take().expect("the member is alive");
        consumer.context().close();
        let (closed, closing) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            consumer.context().commit(&consumer, CommitMode::Sync);
            drop(consumer);
            closed.send(())
        });
        let _ = tokio::time::timeout(Duration::from_secs(2), closing).await;
    }

    fn copy(&self, message: &BorrowedMessage<'_>) -> Record {
        // rdkafka panics on a header name that is not UTF-8. Such a record reads as having none.
        let headers = catch_unwind(AssertUnwindSafe(|| {
            let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
            headers
                .map(|it| (it.key, String::from_utf8_lossy(it.value.unwrap_or_default())))
                .collect::<Headers>()
        }));
        let mut headers = headers.unwrap_or_default();
        let time = message.timestamp().to_millis().filter(|_| self.stamps);
        headers.extend(time.map(|time| (header::BROKER_TIME, time)));
        Record {
            topic: self.names.get(message.topic()).cloned().unwrap_or_default(),
            key: message.key().unwrap_or_default().into(),
            headers,
            value: message.payload().unwrap_or_default().into(),
        }
    }
}

fn needs_new_consumer(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{
        Fatal, UnknownPartition, UnknownTopic, UnknownTopicId, UnknownTopicOrPartition,
    };
    matches!(error, KafkaError::MessageConsumptionFatal(_))
        || matches!(
            error.rdkafka_error_code(),
            Some(
                Fatal | UnknownPartition | UnknownTopic | UnknownTopicId | UnknownTopicOrPartition
            )
        )
}

impl Drop for Member {
    fn drop(&mut self) {
        if let Some(consumer) = self.consumer.take() {
            consumer.context().close();
            // Closing blocks, for as long as the broker is away.
            std::thread::spawn(move || drop(consumer));
        }
    }
}
