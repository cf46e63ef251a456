//! The commands of registration and cancellation.

use chrono::Utc;
use sagamill::participant::{Answer, Tx, reject};
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel, Set};
use serde::{Deserialize, Serialize};

use super::entities::enrolment::Status::{Confirmed, Leaving, Reserved};
use super::entities::{competition, enrolment};
use super::lifecycle::lock;
use crate::common::messages::Seat;

#[derive(Deserialize)]
pub struct Entrant {
    competition_id: String,
    user_id: String,
}

impl Entrant {
    fn key(&self) -> (String, String) {
        (self.competition_id.clone(), self.user_id.clone())
    }
}

#[derive(Serialize)]
pub struct Held {
    seat: Seat,
    seed_money: i64,
}

pub async fn reserve(tx: Tx, entrant: Entrant) -> Answer<Held> {
    let competition = lock_preparing(&tx, &entrant).await?;
    let window = competition.registration_opens_at..competition.registration_closes_at;
    if !window.contains(&Utc::now()) {
        let (opens, closes) = (window.start, window.end);
        return reject("registration_closed", format!("registration is from {opens} to {closes}"));
    }
    if enrolment::Entity::find_by_id(entrant.key()).one(&tx).await?.is_some() {
        return reject("already_registered", "the user is already in this competition");
    }
    if competition.seats_taken >= competition.max_entrants {
        return reject("full", format!("all {} seats are taken", competition.max_entrants));
    }
    let competition::Model { seed_money, seats_taken, last_seat, .. } = competition;
    let (Entrant { competition_id, user_id }, seat) = (entrant, last_seat + 1);
    let reserved = enrolment::Model { competition_id, user_id, seat, status: Reserved };
    reserved.into_active_model().insert(&tx).await?;
    let (seats_taken, last_seat) = (Set(seats_taken + 1), Set(seat));
    competition::ActiveModel { seats_taken, last_seat, ..competition.into() }.update(&tx).await?;
    Ok(Held { seat, seed_money })
}

pub async fn confirm(tx: Tx, entrant: Entrant) -> Answer<Held> {
    move_on(&tx, &entrant, Reserved, Confirmed).await
}

pub async fn mark_leaving(tx: Tx, entrant: Entrant) -> Answer<Held> {
    move_on(&tx, &entrant, Confirmed, Leaving).await
}

pub async fn release(tx: Tx, entrant: Entrant) -> Answer<()> {
    let competition = lock(&tx, &entrant.competition_id).await?;
    let freed = enrolment::Entity::delete_by_id(entrant.key()).exec(&tx).await?.rows_affected;
    let seats_taken = Set(competition.seats_taken - freed as i64);
    competition::ActiveModel { seats_taken, ..competition.into() }.update(&tx).await?;
    Ok(())
}

/// Starting takes the same lock, so an enrolment changes wholly before the start or not at all.
async fn move_on(
    tx: &Tx,
    entrant: &Entrant,
    from: enrolment::Status,
    to: enrolment::Status,
) -> Answer<Held> {
    let seed_money = lock_preparing(tx, entrant).await?.seed_money;
    let found = enrolment::Entity::find_by_id(entrant.key()).one(tx).await?;
    let Some(enrolment) = found.filter(|enrolment| enrolment.status == from) else {
        return reject("not_registered", "the user is not in this competition");
    };
    let moved = enrolment::ActiveModel { status: Set(to), ..enrolment.into() }.update(tx).await?;
    Ok(Held { seat: moved.seat, seed_money })
}

async fn lock_preparing(tx: &Tx, entrant: &Entrant) -> Answer<competition::Model> {
    let competition = lock(tx, &entrant.competition_id).await?;
    if competition.status != competition::Status::Preparing {
        return reject("not_preparing", "the competition has already started");
    }
    Ok(competition)
}
