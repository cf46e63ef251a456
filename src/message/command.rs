use serde::{Deserialize, Serialize};

use super::{Headers, Json, Outcome, Record, Sequence, TraceParent, Unreadable, header};

/// Whether a command does a step or undoes it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::Display,
)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Action,
    Compensation,
}

/// A command as a participant receives it.
#[derive(Debug, Clone)]
pub struct Command {
    /// The same on every send, so it serves as an idempotency key.
    pub id: String,
    /// The action's or the compensation's name.
    pub name: String,
    pub run: String,
    /// `name[3]` for an item of a `for_each`.
    pub step: String,
    pub phase: Phase,
    pub sequence: Sequence,
    pub give_up: bool,
    /// The broker's own name for the reply topic.
    pub reply_to: String,
    pub trace: Option<TraceParent>,
    pub data: Json,
    /// The record as it came, with the saga's name and any extra headers.
    pub record: Record,
}

impl Command {
    /// Gives the record back if it is not a command.
    pub fn read(record: Record) -> Result<Self, Box<(Record, Unreadable)>> {
        match Self::fields(&record) {
            Ok(command) => Ok(Self { record, ..command }),
            Err(cause) => Err(Box::new((record, cause))),
        }
    }

    fn fields(record: &Record) -> Result<Self, Unreadable> {
        Ok(Self {
            id: record.name(header::ID)?.into(),
            name: record.name(header::TYPE)?.into(),
            run: record.name(header::RUN)?.into(),
            step: record.name(header::STEP)?.into(),
            phase: record.parsed(header::PHASE, "action or compensation", |v| v.parse().ok())?,
            sequence: record.sequence()?,
            give_up: record.headers.get(header::GIVE_UP) == Some("true"),
            reply_to: record.name(header::REPLY_TO)?.into(),
            trace: record.trace(),
            data: record.data()?,
            record: Record::default(),
        })
    }

    /// The reply to this command, addressed by the broker's own topic name.
    pub fn reply(&self, outcome: &Outcome) -> Record {
        let mut headers = Headers::default()
            .with(header::RUN, &self.run)
            .with(header::CAUSATION_ID, &self.id)
            .with(header::OUTCOME, outcome.name());
        headers.extend(self.trace.map(|trace| (header::TRACE_PARENT, trace)));
        Record {
            topic: self.reply_to.clone(),
            key: self.record.key.clone(),
            headers,
            value: outcome.body().into_bytes(),
        }
    }
}
