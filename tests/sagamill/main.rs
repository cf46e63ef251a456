//! The orchestrator, the participant library and the command line, used as their users would.

mod fixtures;

mod access;
mod api;
mod authoring;
mod cli;
mod clusters;
mod crashes;
mod dashboard;
mod events;
mod http_participants;
mod nodes;
mod participants;
mod probe_command;
mod relaying;
mod retention;
mod runs;
mod telemetry;
mod upgrade;
