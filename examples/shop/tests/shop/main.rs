//! The shop's services as real processes, on real PostgreSQL, Kafka and Redis.

mod bids;
mod events;
mod manual;
mod naive;
mod orders;
mod probes;
mod shop;
