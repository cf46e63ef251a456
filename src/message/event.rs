use uuid::Uuid;

use super::envelope::SOURCE_PREFIX;
use super::{
    Headers, Json, Place, Record, Timestamp, TraceParent, Unreadable, fingerprint, header,
};

/// The type of the empty event that keeps the sequence of one that the broker refused.
pub const PLACEHOLDER_TYPE: &str = "sagamill.placeholder";

/// How an event is told from its repeats.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity {
    Numbered(Place),
    /// From a source without sequences: a hash of the source and the id.
    Foreign(Uuid),
}

impl Identity {
    /// Reads no more than the inbox needs, so that an event that is otherwise unreadable still
    /// takes its turn in its stream.
    pub fn read(record: &Record) -> Result<Self, Unreadable> {
        let source = record.name(header::SOURCE)?;
        Ok(if source.starts_with(SOURCE_PREFIX) {
            Self::Numbered(Place { source: source.into(), sequence: record.sequence()? })
        } else {
            Self::Foreign(fingerprint(&[source.as_bytes(), record.name(header::ID)?.as_bytes()]))
        })
    }
}

/// An event as a consumer receives it.
#[derive(Debug, Clone)]
pub struct Event {
    pub topic: String,
    /// The CloudEvents type.
    pub name: String,
    /// `ce_subject`, or else the record's key.
    pub subject: String,
    /// When it reached the broker, if the consumer asked to know.
    pub time: Option<Timestamp>,
    pub trace: Option<TraceParent>,
    pub data: Json,
    /// All its headers.
    pub headers: Headers,
}

impl Event {
    pub fn read(record: &Record) -> Result<Self, Unreadable> {
        let subject = match record.headers.get(header::SUBJECT) {
            Some(subject) => subject.into(),
            None => String::from_utf8_lossy(&record.key).into(),
        };
        let time = record.headers.get(header::BROKER_TIME).and_then(|time| time.parse().ok());
        Ok(Self {
            topic: record.topic.clone(),
            name: record.name(header::TYPE)?.into(),
            subject,
            time: time.map(Timestamp),
            trace: record.trace(),
            data: record.data()?,
            headers: record.headers.clone(),
        })
    }
}
