//! What the three services share: the events between them, and plumbing. Holds no business rule
//! and no table.

pub mod messages;
pub mod problem;
pub mod service;
pub mod sql;
