//! The ranking service: the live board and the final results. Knows totals, and nothing of how
//! they were earned.
//!
//! Whatever changes a competition's standings locks its row in `boards` first.

mod board;
mod entities;
mod migration;
mod results;
mod routes;

use actix_web::web::Data;
pub use board::{Standings, refill};
pub use migration::Migrator;
use sagamill::follower::Follower;
use sagamill::participant::Participant;

use crate::common::messages::{ASSET_TOPIC, Totals};
use crate::common::service::{Host, open};

pub async fn serve(host: Host) -> anyhow::Result<()> {
    let db = open::<Migrator>(&host.database).await?;
    let (redis_url, namespace) = (host.redis_url.as_deref(), host.kafka.namespace.as_deref());
    let follower = Follower::start(db.clone(), redis_url, namespace)?;
    let shared = Data::new(follower.clone());
    let participant = Participant::new("ranking")
        .handle("EnterBoard", board::enter)
        .handle("LeaveBoard", board::leave)
        .handle("CloseBoard", results::close)
        .handle("ReopenBoard", results::reopen)
        // This one talks to Redis, so it runs outside any transaction.
        .handle_external("ReadBoard", move |_, page| results::read_board(follower.clone(), page))
        .handle("StageTotals", results::stage)
        .handle("FixResults", results::fix)
        .handle("ReplaceBoard", results::replace_board)
        .on_event(ASSET_TOPIC, Totals::VALUED, board::record_totals);
    host.serve(db, participant, move |config| routes::add(config.app_data(shared.clone()))).await
}
