//! A competition's way from `PREPARING` to `FINISHED`.

use anyhow::anyhow;
use chrono::Utc;
use sagamill::participant::{Answer, NewEvent, Tx, begin, publish, reject};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, ConnectionTrait, DatabaseConnection, DbErr,
    EntityTrait, QueryFilter, Set,
};
use serde::Serialize;

use super::entities::competition::{self, Column, Status};
use super::entities::enrolment;
use crate::common::messages::{Competition, LIFECYCLE_TOPIC, Started};
use crate::common::problem::Problem;

pub const UNKNOWN: (&str, &str) = ("unknown_competition", "there is no such competition");

#[derive(Serialize)]
pub struct Stopped {
    entrants: i64,
}

pub async fn start(db: &DatabaseConnection, id: &str) -> Result<competition::Model, Problem> {
    let tx = begin(db).await?;
    let competition = competition::lock(&tx, id).await?;
    let competition = competition.ok_or_else(|| Problem::not_found(UNKNOWN.0, UNKNOWN.1))?;
    if competition.status != Status::Preparing {
        return Err(Problem::conflict("not_preparing", "the competition has already started"));
    }
    let (entrants, needed) = (enrolment::confirmed(&tx, id).await?, competition.min_entrants);
    if entrants < needed {
        let detail = format!("the competition has {entrants} of the {needed} entrants it needs");
        return Err(Problem::conflict("too_few_entrants", detail));
    }
    let competition = set_status(&tx, competition, Status::Ongoing).await?;
    let competition::Model { starts_at, ends_at, .. } = competition;
    let started = Started { competition_id: id.into(), starts_at, ends_at };
    publish(&tx, NewEvent::new(LIFECYCLE_TOPIC, id, Started::EVENT, started)).await?;
    tx.commit().await?;
    Ok(competition)
}

/// Publishes `CompetitionEnded`, which starts a finalization. The flag commits with the event,
/// so there is one however many copies of the service run.
pub async fn announce_endings(db: &DatabaseConnection) -> anyhow::Result<()> {
    let due = Condition::all()
        .add(Column::Status.eq(Status::Ongoing))
        .add(Column::EndsAt.lte(Utc::now()))
        .add(Column::EndAnnounced.eq(false));
    if competition::Entity::find().filter(due.clone()).one(db).await?.is_none() {
        return Ok(());
    }
    let tx = begin(db).await?;
    let flag = competition::Entity::update_many().col_expr(Column::EndAnnounced, Expr::value(true));
    for competition::Model { id, .. } in flag.filter(due).exec_with_returning(&tx).await? {
        let ended = Competition { competition_id: id.clone() };
        publish(&tx, NewEvent::new(LIFECYCLE_TOPIC, id, "CompetitionEnded", ended)).await?;
    }
    Ok(tx.commit().await?)
}

pub async fn stop(tx: Tx, Competition { competition_id }: Competition) -> Answer<Stopped> {
    let competition = lock(&tx, &competition_id).await?;
    match competition.status {
        Status::Ongoing => {}
        Status::Preparing => return reject("not_started", "the competition has not started"),
        Status::Finalizing => return reject("finalizing", "the competition is being finalized"),
        Status::Finished => return reject("already_finished", "the results are already fixed"),
    }
    let entrants = enrolment::confirmed(&tx, &competition_id).await?;
    // Those whom the start caught half in or half out may still have accounts. This is an error
    // and not a rejection, so that the command comes again once they are gone.
    if let unsettled @ 1.. = competition.seats_taken - entrants {
        return Err(anyhow!("{unsettled} registrations or cancellations are under way").into());
    }
    set_status(&tx, competition, Status::Finalizing).await?;
    Ok(Stopped { entrants })
}

pub async fn resume(tx: Tx, Competition { competition_id }: Competition) -> Answer<()> {
    set_status(&tx, lock(&tx, &competition_id).await?, Status::Ongoing).await?;
    Ok(())
}

pub async fn finish(tx: Tx, Competition { competition_id }: Competition) -> Answer<()> {
    set_status(&tx, lock(&tx, &competition_id).await?, Status::Finished).await?;
    Ok(())
}

pub async fn lock(tx: &Tx, id: &str) -> Answer<competition::Model> {
    competition::lock(tx, id).await?.map_or_else(|| reject(UNKNOWN.0, UNKNOWN.1), Ok)
}

async fn set_status(
    tx: &impl ConnectionTrait,
    competition: competition::Model,
    status: Status,
) -> Result<competition::Model, DbErr> {
    competition::ActiveModel { status: Set(status), ..competition.into() }.update(tx).await
}
