//! What travels between services: commands, replies and events, and their CloudEvents form.
//! Does no I/O.

mod command;
mod envelope;
mod event;
pub mod header;
#[cfg(feature = "server")]
pub(crate) mod http;
mod json;
mod record;
mod reply;
mod time;
mod trace;

pub use command::{Command, Phase};
pub use envelope::{Envelope, Place, Sequence, new_source};
pub(crate) use event::PLACEHOLDER_TYPE;
pub use event::{Event, Identity};
pub use header::Headers;
pub use json::{Json, JsonError};
pub use record::{Record, Unreadable};
pub use reply::{Failure, Outcome, Reply};
pub use time::Timestamp;
pub use trace::TraceParent;

use sha2::{Digest, Sha256};
use uuid::Uuid;

/// The topic that replies go to, before any namespace or mapping.
pub const REPLY_TOPIC: &str = "sagamill.replies";

/// The topic of a participant's commands, before any namespace or mapping.
pub fn command_topic(participant: &str) -> String {
    format!("{participant}.commands")
}

/// A 128-bit name for a list of byte strings, short enough to index whatever their size.
pub(crate) fn fingerprint(parts: &[&[u8]]) -> Uuid {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    Uuid::from_slice(&hash.finalize()[..16]).expect("the slice has 16 bytes")
}

/// Whether Kafka allows this as a topic's name.
pub(crate) fn is_topic_name(name: &str) -> bool {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len()) && name.bytes().all(legal) && name != "." && name != ".."
}
