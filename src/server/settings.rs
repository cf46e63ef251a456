use std::net::SocketAddr;
use std::path::PathBuf;

use super::{AccessSettings, EngineSettings};

/// What `sagamill serve` and `sagamill dev` share.
#[derive(Clone, clap::Args)]
pub struct ServerSettings {
    /// The folder of saga files, or one file.
    #[arg(long, env = "SAGAMILL_SAGAS", default_value = "sagas", value_name = "DIR")]
    pub sagas: PathBuf,
    /// Where the HTTP API listens.
    #[arg(long, env = "SAGAMILL_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR")]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub access: AccessSettings,
    #[command(flatten)]
    pub engine: EngineSettings,
}

impl Default for ServerSettings {
    fn default() -> Self {
        crate::settings::defaults()
    }
}
