//! The competition service: competitions, and who has a seat in them. Knows nothing of money
//! beyond the seed, or of positions.
//!
//! Whatever changes a competition or its enrolments locks the competition's row first.

mod entities;
mod lifecycle;
mod migration;
mod routes;
mod seats;

pub use migration::Migrator;
pub use routes::{MOST_ENTRANTS, NewCompetition};
use sagamill::participant::Participant;

use crate::common::service::{Host, open, with_chore};

pub async fn serve(host: Host) -> anyhow::Result<()> {
    let db = open::<Migrator>(&host.database).await?;
    let participant = Participant::new("competition")
        .handle("ReserveSeat", seats::reserve)
        .handle("ConfirmEnrolment", seats::confirm)
        .handle("MarkLeaving", seats::mark_leaving)
        .handle("ReleaseSeat", seats::release)
        .handle("StopCompetition", lifecycle::stop)
        .handle("ResumeCompetition", lifecycle::resume)
        .handle("FinishCompetition", lifecycle::finish);
    let service = host.serve(db.clone(), participant, routes::add);
    with_chore(service, || lifecycle::announce_endings(&db)).await
}
