use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer as _};

use super::KafkaSettings;
use crate::message::Record;

/// Why a receiver did not take a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// It will never take this message.
    #[error("{0}")]
    Refused(String),
    /// It may take it later.
    #[error("{0}")]
    Unavailable(String),
}

impl From<KafkaError> for SendError {
    fn from(error: KafkaError) -> Self {
        match error.rdkafka_error_code() {
            Some(
                code @ (Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidRecord
                | Code::InvalidTopic),
            ) => Self::Refused(code.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// An idempotent producer that replaces itself after a fatal error.
pub(super) struct Producer {
    config: ClientConfig,
    current: Mutex<Arc<FutureProducer>>,
}

impl Producer {
    pub(super) fn new(
        settings: &KafkaSettings,
        extra: &[(&str, &str)],
    ) -> Result<Self, KafkaError> {
        // A message that timed out would let later ones overtake it, so none does.
        let mut config = config(settings, &[&[("message.timeout.ms", "0")], extra].concat());
        // Only the plain producer says that a broker is away, or every client would.
        if extra.is_empty() {
            config.set_log_level(rdkafka::config::RDKafkaLogLevel::Warning);
        }
        Ok(Self { current: Mutex::new(Arc::new(config.create()?)), config })
    }

    pub(super) fn current(&self) -> Arc<FutureProducer> {
        self.current.lock().clone()
    }

    pub(super) fn send(
        &self,
        topic: &str,
        record: &Record,
    ) -> impl Future<Output = Result<(), SendError>> + use<> {
        let mut producer = self.current.lock();
        if producer.client().fatal_error().is_some()
            && let Ok(fresh) = self.config.create()
        {
            let broken = std::mem::replace(&mut *producer, Arc::new(fresh));
            tokio::task::spawn_blocking(move || drop(broken));
        }
        send(&producer, topic, record)
    }
}

pub(crate) fn config(settings: &KafkaSettings, required: &[(&str, &str)]) -> ClientConfig {
    settings.client_config(
        // Java's partitioner, so that a key lands where other clients put it.
        &[("partitioner", "murmur2_random"), ("linger.ms", "0"), ("batch.size", "262144")],
        &[&[("enable.idempotence", "true"), ("acks", "all")], required].concat(),
    )
}

pub(crate) fn send(
    producer: &FutureProducer,
    topic: &str,
    record: &Record,
) -> impl Future<Output = Result<(), SendError>> + use<> {
    let headers = record.headers.iter().fold(
        OwnedHeaders::new_with_capacity(record.headers.iter().len()),
        |headers, (key, value)| headers.insert(Header { key, value: Some(value) }),
    );
    let queued = producer
        .send_result(
            FutureRecord::to(topic).key(&record.key).payload(&record.value).headers(headers),
        )
        .map_err(|(error, _)| error);
    async move {
        match queued?.await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err((error, _))) => Err(error.into()),
            Err(_) => Err(KafkaError::Canceled.into()),
        }
    }
}
