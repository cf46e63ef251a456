//! The asset service: accounts, prices and trades. Knows nothing of seat limits or positions.
//!
//! A trade holds its market's row shared and its account's row exclusively. A freeze takes the
//! market's row exclusively, so every trade is wholly before it or refused.

mod accounts;
mod entities;
mod migration;
mod routes;
mod trading;
mod valuation;

pub use migration::Migrator;
use sagamill::participant::Participant;

use crate::common::messages::{LIFECYCLE_TOPIC, Started};
use crate::common::service::{Host, open, with_chore};

pub async fn serve(host: Host) -> anyhow::Result<()> {
    let db = open::<Migrator>(&host.database).await?;
    let participant = Participant::new("asset")
        .handle("OpenAccount", accounts::open)
        .handle("CloseAccount", accounts::close)
        .handle("FreezeAccounts", accounts::freeze)
        .handle("ThawAccounts", accounts::thaw)
        .handle("ValueAccounts", valuation::value_frozen)
        .on_event(LIFECYCLE_TOPIC, Started::EVENT, accounts::open_market);
    let service = host.serve(db.clone(), participant, routes::add);
    with_chore(service, || valuation::follow_prices(&db)).await
}
