//! The competition as its users meet it: four processes, each with a pool of one connection.

mod demo;
mod finalization;
mod follower;
mod redis;
mod registration;
mod wire;
mod world;
