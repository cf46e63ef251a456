use actix_web::HttpResponse;
use actix_web::web::{self, Json, Path};
use chrono::{DateTime, Datelike, TimeDelta, Utc};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, SqlErr};
use serde::Deserialize;
use uuid::Uuid;

use super::entities::{competition, enrolment};
use super::lifecycle::{self, UNKNOWN};
use crate::common::problem::{Problem, Reply, require};
use crate::common::service::Db;

/// So many totals fit in the replies that one run may keep.
pub const MOST_ENTRANTS: i64 = 1_000_000;
const MOST_SEED_MONEY: i64 = 1_000_000_000_000;

pub fn add(routes: &mut web::ServiceConfig) {
    routes
        .route("/competitions", web::post().to(create))
        .route("/competitions/{id}", web::get().to(show))
        .route("/competitions/{id}/start", web::post().to(start))
        .route("/competitions/{id}/enrolments/{user}", web::get().to(show_enrolment));
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewCompetition {
    pub id: Option<String>,
    pub name: String,
    pub seed_money: i64,
    pub min_entrants: Option<i64>,
    pub max_entrants: i64,
    pub registration_opens_at: Option<DateTime<Utc>>,
    pub registration_closes_at: Option<DateTime<Utc>>,
    pub starts_at: Option<DateTime<Utc>>,
    pub ends_at: Option<DateTime<Utc>>,
}

impl NewCompetition {
    pub async fn create(self, db: &impl ConnectionTrait) -> Result<competition::Model, Problem> {
        let now = Utc::now();
        let given =
            [self.registration_opens_at, self.registration_closes_at, self.starts_at, self.ends_at];
        let in_range = given.iter().flatten().all(|time| (1970..9999).contains(&time.year()));
        require(in_range, "times must be in the years 1970 to 9998")?;
        let starts_at = self.starts_at.unwrap_or(now);
        let ends_at = self.ends_at.unwrap_or(starts_at + TimeDelta::days(1));
        let competition = competition::Model {
            id: self.id.unwrap_or_else(|| Uuid::now_v7().to_string()),
            name: self.name,
            status: competition::Status::Preparing,
            seed_money: self.seed_money,
            min_entrants: self.min_entrants.unwrap_or(1),
            max_entrants: self.max_entrants,
            registration_opens_at: self.registration_opens_at.unwrap_or(now),
            registration_closes_at: self.registration_closes_at.unwrap_or(ends_at),
            starts_at,
            ends_at,
            seats_taken: 0,
            last_seat: 0,
            end_announced: false,
        };
        check(&competition)?;
        competition.into_active_model().insert(db).await.map_err(|error| match error.sql_err() {
            Some(SqlErr::UniqueConstraintViolation(_)) => {
                Problem::conflict("id_taken", "another competition has this id")
            }
            _ => error.into(),
        })
    }
}

fn check(it: &competition::Model) -> Result<(), Problem> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    require(
        (1..=64).contains(&it.id.len()) && it.id.bytes().all(legal),
        "id must be 1 to 64 ASCII letters, digits, '_' or '-'",
    )?;
    require(
        (1..=200).contains(&it.name.chars().count()) && !it.name.contains(char::is_control),
        "name must be 1 to 200 characters on one line",
    )?;
    require(
        (1..=MOST_SEED_MONEY).contains(&it.seed_money),
        format!("seed_money must be from 1 to {MOST_SEED_MONEY}"),
    )?;
    require(
        (1..=MOST_ENTRANTS).contains(&it.max_entrants),
        format!("max_entrants must be from 1 to {MOST_ENTRANTS}"),
    )?;
    require(
        (1..=it.max_entrants).contains(&it.min_entrants),
        "min_entrants must be from 1 to max_entrants",
    )?;
    require(it.starts_at < it.ends_at, "ends_at must be after starts_at")?;
    require(
        it.registration_opens_at < it.registration_closes_at,
        "registration_closes_at must be after registration_opens_at",
    )
}

async fn create(db: Db, Json(new): Json<NewCompetition>) -> Result<HttpResponse, Problem> {
    let competition = new.create(db.get_ref()).await?;
    let location = ("Location", format!("/competitions/{}", competition.id));
    Ok(HttpResponse::Created().insert_header(location).json(competition))
}

async fn show(db: Db, id: Path<String>) -> Reply<competition::Model> {
    let found = competition::Entity::find_by_id(id.into_inner()).one(db.get_ref()).await?;
    found.map(Json).ok_or_else(|| Problem::not_found(UNKNOWN.0, UNKNOWN.1))
}

async fn start(db: Db, id: Path<String>) -> Reply<competition::Model> {
    lifecycle::start(&db, &id).await.map(Json)
}

async fn show_enrolment(db: Db, key: Path<(String, String)>) -> Reply<enrolment::Model> {
    let found = enrolment::Entity::find_by_id(key.into_inner()).one(db.get_ref()).await?;
    let missing = || Problem::not_found("not_registered", "the user is not in this competition");
    found.map(Json).ok_or_else(missing)
}
