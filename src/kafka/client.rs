use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, Producer as _};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::pace::Pace;
use super::producer::Producer;
use super::{KafkaSettings, SendError};
use crate::backoff::Backoff;
use crate::message::Record;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

/// A connection to the broker. Cheap to clone.
#[derive(Clone)]
pub struct Kafka(Arc<Shared>);

struct Shared {
    settings: KafkaSettings,
    /// Sends each record at once.
    producer: Producer,
    /// Gathers records for a moment, since a request costs the broker as much as dozens of records.
    gathering_producer: Producer,
    pace: Mutex<Pace>,
    /// Sends each record in a batch of its own.
    lone_producer: OnceCell<Producer>,
    embedded: OnceCell<bool>,
    known_topics: Mutex<HashSet<String>>,
}

impl Kafka {
    /// Checks the settings. It does not wait for the broker, which may be down.
    pub fn new(settings: KafkaSettings) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Shared {
            producer: Producer::new(&settings, &[]).map_err(without_secrets)?,
            gathering_producer: Producer::new(&settings, &[("linger.ms", "1")])?,
            pace: Mutex::new(Pace::new()),
            lone_producer: OnceCell::new(),
            embedded: OnceCell::new(),
            known_topics: Mutex::default(),
            settings,
        })))
    }

    pub fn settings(&self) -> &KafkaSettings {
        &self.0.settings
    }

    /// Queues the record at once, so records leave in the order of the calls. The future ends
    /// when the broker has it, however long that takes.
    pub fn send(&self, record: &Record) -> impl Future<Output = Result<(), SendError>> + use<> {
        self.0.gathering_producer.send(&self.settings().topic_name(&record.topic), record)
    }

    /// Like [`Kafka::send`], but with no delay when there is little to send. It may overtake an
    /// earlier record, which the command inbox allows for.
    pub(crate) fn send_command(
        &self,
        record: &Record,
    ) -> impl Future<Output = Result<(), SendError>> + use<> {
        self.quickest().send(&self.settings().topic_name(&record.topic), record)
    }

    /// For a record that bears the broker's own name for its topic, and whose order does not matter.
    pub fn send_reply(
        &self,
        record: &Record,
    ) -> impl Future<Output = Result<(), SendError>> + use<> {
        self.quickest().send(&record.topic, record)
    }

    fn quickest(&self) -> &Producer {
        if self.0.pace.lock().is_busy_after_one() {
            &self.0.gathering_producer
        } else {
            &self.0.producer
        }
    }

    /// The broker refuses whole batches. This tells whether it was this record's fault.
    pub(crate) async fn send_alone(&self, record: &Record) -> Result<(), SendError> {
        let create = async || Producer::new(self.settings(), &[("batch.num.messages", "1")]);
        let producer = self.0.lone_producer.get_or_try_init(create).await?;
        producer.send(&self.settings().topic_name(&record.topic), record).await
    }

    /// Whether the broker is the one inside `sagamill dev`. Waits until it answers.
    pub async fn is_embedded(&self) -> bool {
        let ask = async || {
            let mut backoff = Backoff::up_to(Duration::from_secs(1));
            loop {
                let producer = self.0.producer.current();
                match blocking(move || producer.client().fetch_cluster_id(REQUEST_TIMEOUT)).await {
                    Some(cluster) => break cluster.starts_with("mockCluster"),
                    None => backoff.after("reach Kafka", &self.settings().kafka_brokers).await,
                }
            }
        };
        *self.0.embedded.get_or_init(ask).await
    }

    /// Ends when the embedded broker stops, and with it all that its clients knew of it.
    /// With real Kafka it never ends.
    pub(crate) async fn forgotten(&self) {
        if !self.is_embedded().await {
            return std::future::pending().await;
        }
        if let Ok(mut connection) = TcpStream::connect(&self.settings().kafka_brokers).await {
            // The broker says nothing unasked, so any end of this read is the connection's end.
            let _ = connection.read(&mut [0]).await;
        }
    }

    /// Waits until the topics exist, creating them if the settings allow.
    pub async fn await_topics(&self, topics: &[String]) {
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        while let Err(error) = self.ensure_topics(topics, &[]).await {
            backoff.after("prepare Kafka's topics", format!("{error:#}")).await;
        }
    }

    /// Creates those of the topics that are missing, with these topic settings.
    pub async fn ensure_topics(
        &self,
        topics: &[String],
        config: &[(&str, &str)],
    ) -> anyhow::Result<()> {
        let unknown: Vec<String> =
            topics.iter().filter(|topic| !self.knows_topic(topic)).cloned().collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let counts = self.partition_counts(&unknown).await?;
        let missing = unknown.iter().zip(counts).filter(|(_, partitions)| *partitions == 0);
        let missing: Vec<String> =
            missing.map(|(topic, _)| self.settings().topic_name(topic)).collect();
        if !missing.is_empty() {
            self.create(&missing, config).await?;
        }
        self.0.known_topics.lock().extend(topics.iter().cloned());
        Ok(())
    }

    pub(crate) fn knows_topic(&self, topic: &str) -> bool {
        self.0.known_topics.lock().contains(topic)
    }

    /// Makes the next [`Kafka::ensure_topics`] look again, in case the topic was deleted.
    pub(crate) fn doubt_topic(&self, topic: &str) {
        self.0.known_topics.lock().remove(topic);
    }

    /// Zero for a topic that does not exist. The embedded broker creates one when asked about it.
    pub async fn partition_counts(&self, topics: &[String]) -> anyhow::Result<Vec<usize>> {
        let names: Vec<String> =
            topics.iter().map(|topic| self.settings().topic_name(topic)).collect();
        let create = self.is_embedded().await.to_string();
        let config = self.settings().client_config(&[], &[("allow.auto.create.topics", &create)]);
        blocking(move || {
            // Not the producer, which would go on believing for a while that a topic is missing.
            let client: BaseProducer = config.create()?;
            let count = |name: &String| {
                let metadata = client.client().fetch_metadata(Some(name), REQUEST_TIMEOUT)?;
                let topic = metadata.topics().first().context("Kafka described no topic")?;
                match topic.error().map(RDKafkaErrorCode::from) {
                    None | Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                        Ok(topic.partitions().len())
                    }
                    Some(code) => Err(anyhow!("topic {name}: {code}")),
                }
            };
            names.iter().map(count).collect()
        })
        .await
    }

    async fn create(&self, names: &[String], config: &[(&str, &str)]) -> anyhow::Result<()> {
        let settings = self.settings();
        if !settings.create_topics {
            bail!("--create-topics is false, and these are missing: {}", names.join(", "));
        }
        let brokers_default = -1;
        let topics: Vec<NewTopic> = names
            .iter()
            .map(|name| NewTopic {
                name,
                num_partitions: settings.partitions,
                replication: TopicReplication::Fixed(brokers_default),
                config: config.to_vec(),
            })
            .collect();
        let admin: AdminClient<DefaultClientContext> = settings.client_config(&[], &[]).create()?;
        let timeout = Some(Duration::from_secs(10));
        let options = AdminOptions::new().request_timeout(timeout).operation_timeout(timeout);
        let results = admin.create_topics(&topics, &options).await;
        tokio::task::spawn_blocking(move || drop(admin));
        for result in results? {
            match result {
                Ok(topic) => tracing::info!(topic, "created a topic"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((topic, code)) => bail!("topic {topic}: {code}"),
            }
        }
        Ok(())
    }
}

/// Runs one of librdkafka's blocking calls off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(call).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and this task with it.
        Err(_) => std::future::pending().await,
    }
}

/// rdkafka's message for a bad property includes its value.
fn without_secrets(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, cause, name, _) => anyhow!("Kafka option {name}: {cause}"),
        other => other.into(),
    }
}
