//! The orchestrator as one thing to start and stop: saga files, engine and HTTP API.

mod files;
mod running;
mod settings;

pub use files::load_sagas;
pub(crate) use files::{read_sagas, saga_files};
pub use running::Server;
pub use settings::ServerSettings;

pub use crate::api::{AccessSettings, Token};
pub use crate::engine::EngineSettings;
