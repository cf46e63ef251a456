//! What travels between services: commands, replies and events, and their CloudEvents form.
//! Does no I/O.

mod json;

pub use json::{Json, JsonError};
