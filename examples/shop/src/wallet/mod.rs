//! Customers' money and loyalty points: a participant on Sagamill's library, which supplies the
//! inboxes. No handler here thinks about repeats or order.

mod holds;
mod payments;
mod points;
mod routes;
mod schema;

use std::net::SocketAddr;

use sagamill::kafka::KafkaSettings;
use sagamill::participant::{
    CancellationToken, DatabaseSettings, Participant, apply_migrations, connect,
};

#[derive(clap::Args)]
pub struct Settings {
    #[arg(long, default_value = "127.0.0.1:8082", value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    kafka: KafkaSettings,
}

pub async fn serve(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let db = connect(&settings.database).await?;
    apply_migrations::<schema::Migrator>(&db).await?;
    let participant = Participant::new("wallet")
        .handle("Charge", payments::charge)
        .handle("Refund", payments::refund)
        .handle("HoldFunds", holds::hold)
        .handle("ReleaseFunds", holds::release)
        .on_event("order.events", "OrderPlaced", points::award)
        .on_event("order.events", "OrderCancelled", points::take_back)
        .run(db.clone(), settings.kafka, stop.clone());
    let web = crate::web::serve(settings.listen, move |app| routes::add(app, &db), stop);
    tokio::try_join!(participant, web).map(drop)
}
