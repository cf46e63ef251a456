use std::collections::HashMap;

use actix_web::web::{self, Data, Json, Path, Query};
use sagamill::follower::{Follower, Page, Ranked, Source};
use sea_orm::{ColumnTrait, DatabaseConnection, DbErr, EntityTrait, QueryFilter, QueryOrder};
use serde::{Deserialize, Serialize};

use super::board;
use super::entities::{self, entrant, result};
use crate::common::problem::{Problem, Reply, require};
use crate::common::service::Db;
use crate::common::sql::number;

const LONGEST_PAGE: u32 = 1_000;

pub fn add(routes: &mut web::ServiceConfig) {
    routes
        .route("/competitions/{id}/board", web::get().to(show_board))
        .route("/competitions/{id}/board/{user}", web::get().to(show_rank))
        .route("/competitions/{id}/results", web::get().to(show_results));
}

#[derive(Deserialize)]
struct Window {
    offset: Option<u32>,
    limit: Option<u32>,
}

impl Window {
    fn bounds(&self) -> Result<(u32, u32), Problem> {
        let limit = self.limit.unwrap_or(100);
        require(limit <= LONGEST_PAGE, format!("limit must be at most {LONGEST_PAGE}"))?;
        Ok((self.offset.unwrap_or(0), limit))
    }
}

#[derive(Serialize)]
struct Standing {
    position: u64,
    user_id: String,
    nickname: String,
    total: i64,
}

#[derive(Serialize)]
struct Board {
    status: entities::board::Status,
    entrants: u64,
    read_from: Source,
    standings: Vec<Standing>,
}

#[derive(Serialize)]
struct Rank {
    #[serde(flatten)]
    standing: Standing,
    /// Once the results are fixed.
    tier: Option<String>,
    entrants: u64,
    read_from: Source,
}

#[derive(Serialize)]
struct Results {
    entrants: i64,
    results: Vec<result::Model>,
}

async fn show_board(
    db: Db,
    follower: Data<Follower>,
    id: Path<String>,
    window: Query<Window>,
) -> Reply<Board> {
    let (offset, limit) = window.bounds()?;
    let found = entities::board::Entity::find_by_id(id.as_str()).one(db.get_ref()).await?;
    let missing = || Problem::not_found("no_board", "nobody has entered this competition");
    let status = found.ok_or_else(missing)?.status;
    let Page { entries, size, source } = follower.page(&board::of(&id), offset, limit).await?;
    let standings = with_nicknames(&db, &id, entries).await?;
    Ok(Json(Board { status, entrants: size, read_from: source, standings }))
}

async fn show_rank(db: Db, follower: Data<Follower>, path: Path<(String, String)>) -> Reply<Rank> {
    let (id, user) = path.into_inner();
    let Page { entries, size, source } = follower.rank(&board::of(&id), &user).await?;
    let missing = || Problem::not_found("not_on_board", "the user is not on this board");
    let seat = entries.first().ok_or_else(missing)?.entry.tiebreak;
    let standing = with_nicknames(&db, &id, entries).await?.pop().ok_or_else(missing)?;
    let tier = result::Entity::find_by_id((id, seat)).one(db.get_ref()).await?.map(|it| it.tier);
    Ok(Json(Rank { standing, tier, entrants: size, read_from: source }))
}

async fn show_results(db: Db, id: Path<String>, window: Query<Window>) -> Reply<Results> {
    let (offset, limit) = window.bounds()?;
    let last = "SELECT max(position) FROM results WHERE competition_id = $1";
    let entrants = number(db.get_ref(), last, [id.as_str().into()]).await?;
    if entrants == 0 {
        return Err(Problem::not_found("no_results", "the competition has not been finalized"));
    }
    let (offset, limit) = (i64::from(offset), i64::from(limit));
    let page = result::Entity::find()
        .filter(result::Column::CompetitionId.eq(id.as_str()))
        .filter(result::Column::Position.between(offset + 1, offset + limit))
        .order_by_asc(result::Column::Position);
    Ok(Json(Results { entrants, results: page.all(db.get_ref()).await? }))
}

/// Leaves out anyone who has left since the board was read.
async fn with_nicknames(
    db: &DatabaseConnection,
    id: &str,
    entries: Vec<Ranked>,
) -> Result<Vec<Standing>, DbErr> {
    let entrants = entrant::Entity::find()
        .filter(entrant::Column::CompetitionId.eq(id))
        .filter(entrant::Column::Seat.is_in(entries.iter().map(|it| it.entry.tiebreak)));
    let mut nicknames: HashMap<i64, String> =
        entrants.all(db).await?.into_iter().map(|it| (it.seat, it.nickname)).collect();
    let standing = |Ranked { position, entry }| {
        let nickname = nicknames.remove(&entry.tiebreak)?;
        Some(Standing { position, user_id: entry.member, nickname, total: entry.score })
    };
    Ok(entries.into_iter().filter_map(standing).collect())
}
