//! The broker: its topics, a producer, and consumers whose offsets follow finished work.
//! Knows nothing of what the records mean.
//!
//! Callers name topics as saga files do. Namespaces and mappings are applied here.

mod client;
#[cfg(feature = "server")]
mod embedded;
#[cfg(feature = "server")]
mod long_poll;
mod offsets;
mod pace;
mod producer;
mod progress;
mod settings;
mod subscription;
mod transactions;

pub use client::Kafka;
#[cfg(feature = "server")]
pub use embedded::EmbeddedBroker;
pub use offsets::{Assignment, Receipt};
pub use producer::SendError;
pub use progress::{GroupProgress, Offsets};
pub use settings::KafkaSettings;
#[cfg(feature = "server")]
pub(crate) use settings::legal_name;
pub use subscription::Subscription;
pub(crate) use transactions::Transactions;
