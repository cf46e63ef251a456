//! The live board: a sorted set of users by total and then by seat, which Redis follows.

use sagamill::follower::{Entry, SortedSet};
use sagamill::participant::{Answer, Tx};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ActiveModelTrait, ConnectionTrait, DbErr, EntityTrait, IntoActiveModel};

use super::entities::board::{self, Status};
use super::entities::entrant;
use crate::common::messages::{Pages, Seat, Seated, Totals, seats_of};
use crate::common::sql::{given_totals, number, select};

pub fn of(competition_id: &str) -> SortedSet {
    SortedSet::new(format!("board/{competition_id}"))
}

/// Locks the competition's board, which is created live if there is none.
pub async fn lock(tx: &impl ConnectionTrait, id: &str) -> Result<board::Model, DbErr> {
    let new = board::Model { competition_id: id.into(), status: Status::Live };
    let key = board::Column::CompetitionId;
    board::Entity::insert(new.into_active_model())
        .on_conflict(OnConflict::column(key).update_column(key).to_owned())
        .exec_with_returning(tx)
        .await
}

fn entry((member, seat, total): (String, Seat, i64)) -> Entry {
    Entry { member, score: total, tiebreak: seat }
}

pub async fn enter(tx: Tx, entrant: entrant::Model) -> Answer<()> {
    lock(&tx, &entrant.competition_id).await?;
    let entrant::Model { competition_id, seat, user_id, total, .. } =
        entrant.into_active_model().insert(&tx).await?;
    Ok(of(&competition_id).put(&tx, &[entry((user_id, seat, total))]).await?)
}

pub async fn leave(tx: Tx, Seated { competition_id: id, seat }: Seated) -> Answer<()> {
    lock(&tx, &id).await?;
    let delete = entrant::Entity::delete_by_id((id.clone(), seat));
    if let Some(entrant) = delete.exec_with_returning(&tx).await? {
        of(&id).remove(&tx, &entrant.user_id).await?;
    }
    Ok(())
}

/// A total for someone who has left matches no row, and one that comes late leaves the board alone.
pub async fn record_totals(
    tx: Tx,
    Totals { competition_id: id, totals }: Totals,
) -> anyhow::Result<()> {
    let status = lock(&tx, &id).await?.status;
    // The bounds keep this to one page of the index, whichever way the join is planned.
    let seats = || totals.iter().map(|(seat, _)| *seat);
    let (first, last) = (seats().min(), seats().max());
    let update = format!(
        "UPDATE entrants SET total = given_total FROM {}
         WHERE competition_id = $2 AND seat BETWEEN $3 AND $4 AND seat = given_seat
           AND total <> given_total
         RETURNING user_id, seat, total",
        given_totals(&tx)
    );
    let values = [serde_json::to_string(&totals)?.into(), (&id).into(), first.into(), last.into()];
    let changed: Vec<Entry> = select(&tx, &update, values).await?.into_iter().map(entry).collect();
    match status {
        Status::Live => of(&id).put(&tx, &changed).await,
        Status::Closed | Status::Final => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub enum Standings {
    Live,
    Final,
}

/// Replaces the whole board. Readers see the old one until `tx` commits.
pub async fn refill(tx: &impl ConnectionTrait, id: &str, from: Standings) -> anyhow::Result<()> {
    let rows = match from {
        Standings::Live => "entrants WHERE competition_id = $1",
        Standings::Final => "results WHERE competition_id = $1",
    };
    let last_seat = number(tx, &format!("SELECT max(seat) FROM {rows}"), [id.into()]).await?;
    let page = format!("SELECT user_id, seat, total FROM {rows} AND seat BETWEEN $2 AND $3");
    let board = of(id);
    board.clear(tx).await?;
    for (first, last) in (0..Pages::covering(last_seat).pages).map(seats_of) {
        let page = select(tx, &page, [id.into(), first.into(), last.into()]).await?;
        board.put(tx, &page.into_iter().map(entry).collect::<Vec<_>>()).await?;
    }
    Ok(())
}
