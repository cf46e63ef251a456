//! Messages that commit with the change that caused them, and the relay that delivers them.
//! The orchestrator and services share it, so it knows nothing of runs but their ids.
//!
//! A row is removed only after its receiver acknowledged it. The relay always reads what is
//! pending from the start, never from a cursor, because ids do not commit in order.

mod lane;
mod leases;
mod ledger;
mod numbering;
mod publish;
mod relay;
mod service;
mod shards;
#[cfg(feature = "server")]
pub(crate) mod streams;
mod table;
mod transactional;

pub use publish::{NewEvent, publish};
pub use relay::Delivery;
pub use service::ServiceRelay;
#[cfg(feature = "server")]
pub(crate) use table::{Row, RowId, append, depth, removal, require_tables, unsent_of_run};
#[cfg(feature = "server")]
pub(crate) use {lane::Ticket, ledger::Courier, ledger::Ledger, relay::Relay, shards::Shards};
