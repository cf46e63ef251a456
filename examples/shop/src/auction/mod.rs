//! Items and their bids: a participant whose only store is Redis. It has no SQL transaction for
//! the library's inbox to join, so it reads commands itself and keeps the inbox in its script.

mod commands;
mod routes;
mod store;

use std::net::SocketAddr;

use sagamill::kafka::{Kafka, KafkaSettings};
use sagamill::participant::CancellationToken;

use store::Store;

#[derive(clap::Args)]
pub struct Settings {
    #[arg(long, default_value = "127.0.0.1:8083", value_name = "ADDR")]
    listen: SocketAddr,
    #[arg(long, env = "SAGAMILL_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: String,
    #[command(flatten)]
    kafka: KafkaSettings,
}

pub async fn serve(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let store = Store::open(&settings.redis_url, &settings.kafka.in_namespace("auction")).await?;
    let participant = commands::serve(Kafka::new(settings.kafka)?, store.clone(), stop.clone());
    let web = crate::web::serve(settings.listen, move |app| routes::add(app, &store), stop);
    tokio::try_join!(participant, web).map(drop)
}
