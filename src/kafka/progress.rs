use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::Kafka;
use super::client::blocking;
use crate::message::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(2);

/// An offset for each partition of a topic.
#[derive(Debug, Clone, Default)]
pub struct Offsets(HashMap<i32, i64>);

impl Offsets {
    /// How many records lie between `earlier` and these.
    pub fn beyond(&self, earlier: &Self) -> i64 {
        self.0
            .iter()
            .map(|(partition, end)| (end - earlier.0.get(partition).unwrap_or(&0)).max(0))
            .sum()
    }
}

/// How far a consumer group has got in a topic, seen from outside the group.
pub struct GroupProgress(Option<Arc<Observer>>);

struct Observer {
    client: BaseConsumer,
    topic: String,
}

impl GroupProgress {
    pub fn new(kafka: &Kafka, group: &str, topic: &str) -> KafkaResult<Self> {
        let settings = kafka.settings();
        let group = settings.in_namespace(group);
        let required = [("group.id", group.as_str()), ("enable.auto.commit", "false")];
        let client = settings.client_config(&[], &required).create()?;
        Ok(Self(Some(Arc::new(Observer { client, topic: settings.topic_name(topic) }))))
    }

    async fn ask<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&Observer) -> KafkaResult<T> + Send + 'static,
    ) -> KafkaResult<T> {
        let observer = self.0.clone().expect("taken only on drop");
        blocking(move || {
            // Errors queue up for a poll that would otherwise never come.
            while observer.client.poll(Duration::ZERO).is_some() {}
            ask(&observer)
        })
        .await
    }

    /// Where the topic ends now.
    pub async fn ends(&self) -> KafkaResult<Offsets> {
        self.ask(|observer| {
            observer.offsets_at(observer.partitions()?.into_iter(), Offset::End).map(Offsets)
        })
        .await
    }

    /// Up to where the group has finished the partitions of `ends`.
    pub async fn read(&self, ends: &Offsets) -> KafkaResult<Offsets> {
        let Offsets(ends) = ends.clone();
        self.ask(move |observer| {
            let mut read = observer.committed(ends.keys().copied())?;
            let behind =
                ends.iter().filter(|(partition, end)| read.get(partition).unwrap_or(&0) < end);
            // Records that retention has deleted will never be read.
            for (partition, start) in
                observer.offsets_at(behind.map(|(partition, _)| *partition), Offset::Beginning)?
            {
                read.entry(partition).and_modify(|read| *read = start.max(*read)).or_insert(start);
            }
            Ok(Offsets(read))
        })
        .await
    }

    /// Makes a group that has never read a partition start there at `since`.
    pub(super) async fn start_at(&self, since: Timestamp) -> KafkaResult<()> {
        self.ask(move |observer| {
            let partitions = observer.partitions()?;
            if !observer.committed(partitions.iter().copied())?.is_empty() {
                return Ok(());
            }
            // The ends come first: a record that arrives in between is then found by its time.
            let mut starts = observer.offsets_at(partitions.iter().copied(), Offset::End)?;
            starts.extend(observer.offsets_at(partitions.into_iter(), Offset::Offset(since.0))?);
            let list = observer
                .list(starts.into_iter().map(|(partition, at)| (partition, Offset::Offset(at))))?;
            observer.client.commit(&list, CommitMode::Sync)
        })
        .await
    }
}

impl Observer {
    fn partitions(&self) -> KafkaResult<Vec<i32>> {
        let metadata = self.client.fetch_metadata(Some(&self.topic), TIMEOUT)?;
        let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
        let partitions: Vec<i32> = partitions.map(|partition| partition.id()).collect();
        if partitions.is_empty() {
            return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition));
        }
        Ok(partitions)
    }

    fn list(
        &self,
        offsets: impl Iterator<Item = (i32, Offset)>,
    ) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic, partition, offset)?;
        }
        Ok(list)
    }

    /// `when` is the beginning, the end, or a time in place of an offset.
    fn offsets_at(
        &self,
        partitions: impl Iterator<Item = i32>,
        when: Offset,
    ) -> KafkaResult<HashMap<i32, i64>> {
        let list = self.list(partitions.map(|partition| (partition, when)))?;
        if list.count() == 0 {
            Ok(HashMap::new())
        } else {
            known(&self.client.offsets_for_times(list, TIMEOUT)?)
        }
    }

    fn committed(&self, partitions: impl Iterator<Item = i32>) -> KafkaResult<HashMap<i32, i64>> {
        let list = self.list(partitions.map(|partition| (partition, Offset::Invalid)))?;
        known(&self.client.committed_offsets(list, TIMEOUT)?)
    }
}

fn known(list: &TopicPartitionList) -> KafkaResult<HashMap<i32, i64>> {
    let mut offsets = HashMap::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}

impl Drop for GroupProgress {
    fn drop(&mut self) {
        let observer = self.0.take();
        // Closing a consumer blocks.
        std::thread::spawn(move || drop(observer));
    }
}
