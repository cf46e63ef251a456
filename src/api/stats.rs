//! How the whole is doing.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::Serialize;
use strum::VariantArray;

use super::series::{Recent, Series};
use super::{Problem, Role, Route, messages, request};
use crate::engine::Engine;
use crate::machine::Status;
use crate::store::counts;
use crate::{outbox, parked};

pub(super) const MOST_COUNTED: i64 = 100_000;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/stats", Role::Read, show)
            .about("read_stats", "Counts, rates, latencies and backlogs.")
            .json::<Stats>(200, "The figures."),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Stats {
    #[serde(flatten)]
    stored: Stored,
    /// Records not yet applied, by consumer group.
    lag: BTreeMap<String, i64>,
    #[serde(flatten)]
    recent: Recent,
}

/// What the database holds now.
#[derive(Serialize, JsonSchema)]
pub(super) struct Stored {
    /// By status.
    #[schemars(with = "BTreeMap<String, i64>")]
    runs: BTreeMap<Status, i64>,
    /// By saga, then status.
    #[schemars(with = "BTreeMap<String, BTreeMap<String, i64>>")]
    pub(super) sagas: BTreeMap<String, BTreeMap<Status, i64>>,
    /// Messages that are committed and not acknowledged, counted up to 100,000.
    pub(super) outbox_depth: i64,
    /// Parked messages, counted up to 100,000.
    pub(super) parked: i64,
    /// Open gaps, counted up to 200 a consumer.
    pub(super) gaps: i64,
}

impl Stored {
    pub(super) async fn read(engine: &Engine) -> Result<Self, DbErr> {
        let mut stored = Self {
            runs: Status::VARIANTS.iter().map(|status| (*status, 0)).collect(),
            sagas: BTreeMap::new(),
            outbox_depth: outbox::depth(&engine.db, MOST_COUNTED).await?,
            parked: parked::count(&engine.db, MOST_COUNTED).await?,
            gaps: messages::open_gaps(engine).await?.len() as i64,
        };
        for (saga, status, runs) in counts::read(&engine.db).await? {
            *stored.runs.entry(status).or_default() += runs;
            stored.sagas.entry(saga).or_default().insert(status, runs);
        }
        Ok(stored)
    }
}

pub(super) fn lag(engine: &Engine) -> BTreeMap<String, i64> {
    engine.horizons.all().into_iter().map(|(group, horizon)| (group, horizon.lag)).collect()
}

async fn show(engine: Data<Engine>, series: Data<Series>) -> Result<HttpResponse, Problem> {
    let stored = request::timely(Stored::read(&engine)).await?;
    Ok(HttpResponse::Ok().json(Stats { stored, lag: lag(&engine), recent: series.recent() }))
}
