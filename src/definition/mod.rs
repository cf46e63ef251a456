//! Saga files.
