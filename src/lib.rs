//! Sagamill finishes a business operation that spans services, or undoes it.

pub mod limits;
pub mod message;

#[cfg(feature = "server")]
pub mod definition;
