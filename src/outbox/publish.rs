use anyhow::{bail, ensure};
use sea_orm::ConnectionTrait;
use serde::Serialize;
use uuid::Uuid;

use super::table::{self, Row};
use crate::message::{Envelope, Headers, Json, Timestamp};

/// An event for a service to publish.
#[derive(Debug, Clone)]
pub struct NewEvent<T> {
    topic: String,
    key: String,
    name: String,
    subject: Option<String>,
    headers: Headers,
    data: T,
}

impl<T: Serialize> NewEvent<T> {
    /// Events with the same topic and key are one stream, and are applied in order.
    pub fn new(
        topic: impl Into<String>,
        key: impl Into<String>,
        name: impl Into<String>,
        data: T,
    ) -> Self {
        let (topic, key, name) = (topic.into(), key.into(), name.into());
        Self { topic, key, name, subject: None, headers: Headers::default(), data }
    }

    pub(crate) fn topic(&self) -> &str {
        &self.topic
    }

    /// What a saga's `wait` matches. Without it, that is the key.
    #[must_use]
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { headers: self.headers.with(name.into(), value.into()), ..self }
    }
}

/// Puts the event in the outbox, so that it is published if and only if `tx` commits.
pub async fn publish<T: Serialize>(
    tx: &impl ConnectionTrait,
    event: NewEvent<T>,
) -> anyhow::Result<()> {
    let NewEvent { topic, key, name, subject, headers, data } = event;
    let data = Json::encode(&data)?;
    data.check_limits()?;
    let envelope = Envelope {
        topic,
        key,
        id: Uuid::now_v7().to_string(),
        name,
        time: Timestamp::now(),
        subject,
        place: None,
        headers,
        data: data.as_str().into(),
    };
    ensure!(!envelope.name.is_empty(), "an event needs a type");
    if let Some(flaw) = table::flaw(&envelope) {
        bail!("{} cannot be published: {flaw}", envelope.name);
    }
    Ok(table::append(tx, &mut [Row::event(envelope)], Vec::new()).await?)
}
