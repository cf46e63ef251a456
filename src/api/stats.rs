//! How the whole is doing.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use serde::Serialize;
use strum::VariantArray;

use super::Problem;
use crate::engine::Engine;
use crate::machine::Status;
use crate::outbox;
use crate::store::counts;

const DEEPEST_COUNTED: i64 = 100_000;

#[derive(Serialize)]
struct Stats {
    /// By status.
    runs: BTreeMap<Status, i64>,
    /// By saga, then status.
    sagas: BTreeMap<String, BTreeMap<Status, i64>>,
    /// Messages that are committed and not acknowledged, counted up to 100,000.
    outbox_depth: i64,
    /// Records not yet applied, by consumer group.
    lag: BTreeMap<String, i64>,
}

pub(super) async fn show(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let mut stats = Stats {
        runs: Status::VARIANTS.iter().map(|status| (*status, 0)).collect(),
        sagas: BTreeMap::new(),
        outbox_depth: outbox::depth(&engine.db, DEEPEST_COUNTED).await?,
        lag: engine
            .horizons
            .all()
            .into_iter()
            .map(|(group, horizon)| (group, horizon.lag))
            .collect(),
    };
    for (saga, status, runs) in counts::read(&engine.db).await? {
        *stats.runs.entry(status).or_default() += runs;
        stats.sagas.entry(saga).or_default().insert(status, runs);
    }
    Ok(HttpResponse::Ok().json(stats))
}
