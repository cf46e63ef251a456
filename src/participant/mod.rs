//! What a Rust service uses to take part in sagas. It needs none of the server.
//!
//! ```no_run
//! use sagamill::participant::{Answer, Participant, Tx, reject};
//! use sea_orm::{ConnectionTrait, DbBackend, Statement};
//!
//! #[derive(serde::Deserialize)]
//! struct Item {
//!     sku: String,
//! }
//!
//! async fn reserve(tx: Tx, item: Item) -> Answer<()> {
//!     let take = "UPDATE stock SET free = free - 1 WHERE sku = $1 AND free > 0";
//!     let take = Statement::from_sql_and_values(DbBackend::Postgres, take, [item.sku.into()]);
//!     match tx.execute_raw(take).await?.rows_affected() {
//!         0 => reject("sold_out", "none is left"),
//!         _ => Ok(()),
//!     }
//! }
//!
//! # async fn serve(db: sea_orm::DatabaseConnection) -> anyhow::Result<()> {
//! let kafka = sagamill::kafka::KafkaSettings::from_env()?;
//! let stop = sagamill::participant::stop_on_signal();
//! Participant::new("stock").handle("ReserveStock", reserve).run(db, kafka, stop).await
//! # }
//! ```

mod answer;
mod batch;
mod context;
mod dispatch;
mod events;
mod external;
mod handlers;
mod service;

pub use answer::{Answer, Refusal, reject};
pub use context::{Call, Tx};
pub use service::{Participant, migrate, stop_on_signal};
pub use tokio_util::sync::CancellationToken;

pub use crate::outbox::{NewEvent, publish};
pub use crate::sql::{DatabaseSettings, begin, connect, migrate as apply_migrations};
