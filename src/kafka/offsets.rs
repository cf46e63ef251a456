use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaResult;
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use tokio::sync::{OwnedSemaphorePermit, watch};

/// The partition numbers that a consumer holds.
pub type Assignment = BTreeSet<i32>;

/// The offsets of one partition that were handed out and are not finished.
type Unfinished = Arc<Mutex<BTreeSet<i64>>>;

/// Holds the group's offset back. If it is dropped unfinished, the record is read again by
/// whoever has the partition next.
#[must_use]
pub struct Receipt {
    unfinished: Unfinished,
    offset: i64,
    pub(super) room: Option<OwnedSemaphorePermit>,
}

impl Receipt {
    /// Says that the record's effect is durable.
    pub fn finish(self) {
        self.unfinished.lock().remove(&self.offset);
    }
}

/// The partitions that a consumer holds, and how far each is finished.
pub(super) struct Partitions {
    held: Mutex<HashMap<String, HashMap<i32, Progress>>>,
    assignment: watch::Sender<Assignment>,
    closing: AtomicBool,
}

#[derive(Default)]
struct Progress {
    unfinished: Unfinished,
    committed: Option<i64>,
}

impl Partitions {
    pub(super) fn new(assignment: watch::Sender<Assignment>) -> Self {
        Self { held: Mutex::default(), assignment, closing: AtomicBool::new(false) }
    }

    pub(super) fn close(&self) {
        self.closing.store(true, Ordering::Relaxed);
        self.assignment.send_replace(Assignment::new());
    }

    pub(super) fn hand_out(&self, message: &BorrowedMessage<'_>) -> Receipt {
        let held = self.held.lock();
        let progress = held.get(message.topic()).and_then(|topic| topic.get(&message.partition()));
        let unfinished = progress.map(|progress| progress.unfinished.clone()).unwrap_or_default();
        unfinished.lock().insert(message.offset());
        Receipt { unfinished, offset: message.offset(), room: None }
    }

    /// Commits each partition up to its first unfinished record.
    pub(super) fn commit(&self, consumer: &impl Consumer<Self>, mode: CommitMode) {
        // The position, unlike the last record's offset, is past transaction markers too.
        let Ok(positions) = consumer.position() else { return };
        let mut offsets = TopicPartitionList::new();
        let mut held = self.held.lock();
        for position in positions.elements() {
            let (topic, partition) = (position.topic(), position.partition());
            let progress = held.get_mut(topic).and_then(|topic| topic.get_mut(&partition));
            if let (Some(progress), Offset::Offset(read)) = (progress, position.offset()) {
                let offset = progress.unfinished.lock().first().copied().unwrap_or(read);
                if progress.committed.replace(offset) != Some(offset) {
                    let _ = offsets.add_partition_offset(topic, partition, Offset::Offset(offset));
                }
            }
        }
        drop(held);
        if offsets.count() > 0
            && let Err(error) = consumer.commit(&offsets, mode)
        {
            self.commit_callback(Err(error), &offsets);
        }
    }
}

impl ClientContext for Partitions {}

impl ConsumerContext for Partitions {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if matches!(rebalance, Rebalance::Revoke(_)) {
            self.commit(consumer, CommitMode::Async);
        }
        let mut held = self.held.lock();
        match rebalance {
            Rebalance::Assign(partitions) => partitions.elements().iter().for_each(|element| {
                let topic = held.entry(element.topic().into()).or_default();
                topic.insert(element.partition(), Progress::default());
            }),
            Rebalance::Revoke(partitions) => partitions.elements().iter().for_each(|element| {
                held.get_mut(element.topic()).and_then(|topic| topic.remove(&element.partition()));
            }),
            Rebalance::Error(_) => held.clear(),
        }
        // A member that is closing must not speak over the one that replaced it.
        if !self.closing.load(Ordering::Relaxed) {
            self.assignment.send_replace(held.values().flat_map(HashMap::keys).copied().collect());
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        if result.is_err() {
            let mut held = self.held.lock();
            held.values_mut()
                .flat_map(HashMap::values_mut)
                .for_each(|progress| progress.committed = None);
        }
    }
}
