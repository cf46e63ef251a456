//! The orchestrator's tables: entities and named queries. It starts no transaction and sends
//! nothing. Every write is set-based, so a batch costs the same few statements at any size.

pub(crate) mod audit;
pub(crate) mod counts;
pub(crate) mod definitions;
pub(crate) mod history;
pub(crate) mod keys;
mod live;
pub(crate) mod meta;
pub(crate) mod pruning;
pub(crate) mod runs;
pub(crate) mod search;
pub(crate) mod starts;
pub(crate) mod subscriptions;
pub(crate) mod waits;
mod write;

pub(crate) use live::{LiveRun, Streams};
pub(crate) use write::{Acceptance, Change, NewRun, Writer, Written};

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, sea_orm::DbErr> {
    serde_json::from_str(text).map_err(crate::sql::corrupt)
}
