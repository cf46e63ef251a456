//! The commands of finalization.

use anyhow::Context;
use sagamill::follower::Follower;
use sagamill::participant::{Answer, Tx, reject};
use sea_orm::{ActiveModelTrait, ColumnTrait, DbErr, EntityTrait, QueryFilter, Set};
use serde::{Deserialize, Serialize};

use super::board::{self, Standings};
use super::entities::board::{ActiveModel, Status};
use super::entities::result;
use crate::common::messages::{Competition, PAGE_SIZE, PageRequest, Pages, Totals};
use crate::common::sql::{execute, given_totals, number};

/// Positions 1 to 3 have a tier each. The rest share theirs by tenths of the field, rounded up.
const FIX: &str = "
    INSERT INTO results (competition_id, seat, total, position, user_id, nickname, tier)
    SELECT $1, seat, total, place,
           (SELECT user_id FROM entrants e WHERE e.competition_id = $1 AND e.seat = ranked.seat),
           (SELECT nickname FROM entrants e WHERE e.competition_id = $1 AND e.seat = ranked.seat),
           CASE WHEN place <= 3 THEN 'RANK_' || place
                ELSE 'TOP_' || (10 * ((10 * place + $2 - 1) / $2)) END
    FROM (SELECT seat, total, row_number() OVER (ORDER BY total DESC, seat) AS place
          FROM staged_totals WHERE competition_id = $1) AS ranked";

#[derive(Deserialize)]
pub struct Field {
    competition_id: String,
    entrants: i64,
}

#[derive(Serialize)]
pub struct Fixed {
    winner: result::Model,
}

pub async fn close(tx: Tx, Competition { competition_id: id }: Competition) -> Answer<Pages> {
    set_status(&tx, &id, Status::Closed).await?;
    let entrants = "SELECT count(*) FROM entrants WHERE competition_id = $1";
    Ok(Pages::covering(number(&tx, entrants, [id.into()]).await?))
}

/// Puts back on the board the totals that arrived while it was closed.
pub async fn reopen(tx: Tx, Competition { competition_id: id }: Competition) -> Answer<()> {
    set_status(&tx, &id, Status::Live).await?;
    unstage(&tx, &id).await?;
    Ok(board::refill(&tx, &id, Standings::Live).await?)
}

/// The board is closed by now, so its pages neither overlap nor miss anyone.
pub async fn read_board(follower: Follower, request: PageRequest) -> Answer<Totals> {
    let (PageRequest { competition_id, page }, size) = (request, PAGE_SIZE as u32);
    let page = follower.page(&board::of(&competition_id), u32::from(page) * size, size).await?;
    let totals = page.entries.iter().map(|it| (it.entry.tiebreak, it.entry.score)).collect();
    Ok(Totals { competition_id, totals })
}

/// Nobody reads staged totals before the results are fixed, so pages need not wait for the lock.
pub async fn stage(tx: Tx, Totals { competition_id: id, totals }: Totals) -> Answer<()> {
    let stage = format!(
        "INSERT INTO staged_totals (competition_id, seat, total)
         SELECT $2, given_seat, given_total FROM {}",
        given_totals(&tx)
    );
    execute(&tx, &stage, [serde_json::to_string(&totals)?.into(), id.into()]).await?;
    Ok(())
}

pub async fn fix(tx: Tx, Field { competition_id: id, entrants }: Field) -> Answer<Fixed> {
    board::lock(&tx, &id).await?;
    let fixed = execute(&tx, FIX, [(&id).into(), entrants.into()]).await?;
    if fixed as i64 != entrants {
        return reject("incomplete", format!("there are {fixed} totals for {entrants} entrants"));
    }
    unstage(&tx, &id).await?;
    let first = result::Entity::find()
        .filter(result::Column::CompetitionId.eq(id))
        .filter(result::Column::Position.eq(1));
    Ok(Fixed { winner: first.one(&tx).await?.context("a competition has an entrant")? })
}

pub async fn replace_board(tx: Tx, Competition { competition_id: id }: Competition) -> Answer<()> {
    set_status(&tx, &id, Status::Final).await?;
    Ok(board::refill(&tx, &id, Standings::Final).await?)
}

async fn set_status(tx: &Tx, id: &str, status: Status) -> Result<(), DbErr> {
    let board = board::lock(tx, id).await?;
    ActiveModel { status: Set(status), ..board.into() }.update(tx).await.map(drop)
}

async fn unstage(tx: &Tx, id: &str) -> Result<u64, DbErr> {
    execute(tx, "DELETE FROM staged_totals WHERE competition_id = $1", [id.into()]).await
}
