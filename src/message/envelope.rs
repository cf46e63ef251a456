use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Headers, Record, Timestamp, header};

pub(super) const SOURCE_PREFIX: &str = "sagamill:";

/// A message's number in its stream, from 1. Displays as it goes on the wire.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sequence(pub i64);

impl Sequence {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:020}", self.0)
    }
}

/// A message's stream and its number there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub source: String,
    pub sequence: Sequence,
}

/// Names a stream that has never been used.
pub fn new_source() -> String {
    format!("{SOURCE_PREFIX}{}", Uuid::new_v4().simple())
}

/// A command or an event on its way out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Envelope {
    pub topic: String,
    pub key: String,
    pub id: String,
    /// The CloudEvents type.
    pub name: String,
    pub time: Timestamp,
    pub subject: Option<String>,
    /// Absent on an event until the relay numbers it.
    pub place: Option<Place>,
    /// Every header that no other field gives.
    pub headers: Headers,
    /// JSON text.
    pub data: String,
}

impl Envelope {
    /// The message in the CloudEvents Kafka binding's binary mode.
    pub fn to_record(&self) -> Record {
        let mut headers = self.headers.clone();
        headers.push(header::SPEC_VERSION, "1.0");
        headers.push(header::ID, &self.id);
        headers.push(header::TYPE, &self.name);
        headers.push(header::TIME, self.time);
        headers.push(header::CONTENT_TYPE, "application/json");
        headers.extend(self.subject.as_ref().map(|subject| (header::SUBJECT, subject)));
        if let Some(place) = &self.place {
            headers.push(header::SOURCE, &place.source);
            headers.push(header::SEQUENCE, place.sequence);
        }
        Record {
            topic: self.topic.clone(),
            key: self.key.clone().into_bytes(),
            headers,
            value: self.data.clone().into_bytes(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.key.len() + self.headers.bytes() + self.data.len()
    }
}
