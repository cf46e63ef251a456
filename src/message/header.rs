//! Header names, and a message's list of headers.

use std::fmt::{self, Display, Write};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const SPEC_VERSION: &str = "ce_specversion";
pub const ID: &str = "ce_id";
pub const TYPE: &str = "ce_type";
pub const TIME: &str = "ce_time";
pub const CONTENT_TYPE: &str = "content-type";
pub const SOURCE: &str = "ce_source";
pub const SEQUENCE: &str = "ce_sequence";
pub const SUBJECT: &str = "ce_subject";
pub const TRACE_PARENT: &str = "traceparent";
pub const SAGA: &str = "ce_saga";
pub const RUN: &str = "ce_sagarun";
pub const STEP: &str = "ce_sagastep";
pub const PHASE: &str = "ce_sagaphase";
pub const REPLY_TO: &str = "ce_sagareplyto";
pub const GIVE_UP: &str = "ce_sagagiveup";
pub const CAUSATION_ID: &str = "ce_causationid";
pub const OUTCOME: &str = "ce_sagaoutcome";
/// Every run whose id sorts below this one is final, so its rows in an inbox may go.
pub const SETTLED: &str = "ce_sagasettled";
/// Milliseconds that the orchestrator waits for an answer over HTTP.
pub const TIMEOUT: &str = "ce_sagatimeout";
/// On a parked copy of an event, the one saga that it is still to start.
pub const ONLY_FOR: &str = "sagamill_only_for";
/// The record's Kafka timestamp, which a consumer adds so that it outlasts holding and parking.
pub const BROKER_TIME: &str = "sagamill_broker_time";

/// Room for a reply's headers, so that few lists have to grow more than once.
const FIRST_ROOM: usize = 256;

/// Headers in order. As JSON they are an object of strings.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers {
    /// Names and values, end to end. A string each would be most of what a message allocates.
    text: String,
    /// Where each name begins, its value begins, and that ends.
    bounds: Vec<[usize; 3]>,
}

impl Headers {
    pub fn push(&mut self, name: impl AsRef<str>, value: impl Display) {
        if self.bounds.is_empty() {
            self.text.reserve(FIRST_ROOM);
        }
        let name_at = self.text.len();
        self.text.push_str(name.as_ref());
        let value_at = self.text.len();
        write!(self.text, "{value}").expect("a string takes any text");
        self.bounds.push([name_at, value_at, self.text.len()]);
    }

    #[must_use]
    pub fn with(mut self, name: impl AsRef<str>, value: impl Display) -> Self {
        self.push(name, value);
        self
    }

    /// The last value under this name, as Kafka's own clients read it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().rev().find(|(found, _)| *found == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> + ExactSizeIterator {
        self.bounds
            .iter()
            .map(|&[name, value, end]| (&self.text[name..value], &self.text[value..end]))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("strings always serialise")
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }
}

impl<N: AsRef<str>, V: Display> Extend<(N, V)> for Headers {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(name, value)| self.push(name, value));
    }
}

impl<N: AsRef<str>, V: Display> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = Self::default();
        headers.extend(pairs);
        headers
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(IndexMap::<String, String>::deserialize(deserializer)?.into_iter().collect())
    }
}
