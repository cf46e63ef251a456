//! Sagamill finishes a business operation that spans services, or undoes it.
//!
//! A service that takes part in sagas needs only [`participant`], and can turn off the default
//! `server` feature.

mod backoff;
pub mod follower;
pub mod inbox;
pub mod kafka;
pub mod limits;
pub mod message;
pub mod outbox;

pub mod parked;
pub mod participant;
mod settings;
mod sql;

#[cfg(feature = "server")]
mod api;
#[cfg(feature = "server")]
mod check;
#[cfg(feature = "server")]
pub mod cli;
#[cfg(feature = "server")]
mod dashboard;
#[cfg(feature = "server")]
pub mod definition;
#[cfg(feature = "server")]
mod diagram;
#[cfg(feature = "server")]
mod endpoint;
#[cfg(feature = "server")]
mod engine;
#[cfg(feature = "server")]
mod machine;
#[cfg(feature = "server")]
pub mod probe;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod stand_in;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
pub mod telemetry;
