//! Sorted sets whose truth is in SQL and whose copy in Redis makes them quick to read.
//! Knows nothing of Kafka or of sagas, and never talks to Redis inside a transaction.
//!
//! A change stamps its members with the set's next versions, so the table is its own outbox.
//! A copy answers only when its version and checksum are those that SQL has just reported.
//!
//! ```no_run
//! use sagamill::follower::{Entry, Follower, SortedSet};
//!
//! # async fn play(db: sea_orm::DatabaseConnection) -> anyhow::Result<()> {
//! let board = SortedSet::new("board");
//! let tx = sagamill::participant::begin(&db).await?;
//! board.put(&tx, &[Entry { member: "ada".into(), score: 1200, tiebreak: 1 }]).await?;
//! tx.commit().await?;
//!
//! let follower = Follower::start(db, Some("redis://127.0.0.1"), None)?;
//! let top_ten = follower.page(&board, 0, 10).await?;
//! # Ok(())
//! # }
//! ```

mod catch_up;
mod copy;
mod reads;
mod set;
mod table;

pub use reads::{Follower, Page, Ranked, Source};
pub use set::{Entry, SortedSet};
