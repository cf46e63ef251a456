//! The last few minutes, for charts. Rates come from the shared counts, so every node shows the
//! whole cluster. Latencies are those of the runs that this node ended.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use actix_web::web::Data;
use parking_lot::Mutex;
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::Serialize;

use super::stats;
use crate::engine::Engine;
use crate::machine::Status;
use crate::outbox;
use crate::store::counts;
use crate::telemetry::Latencies;

const PAUSE: Duration = Duration::from_secs(2);
const POINTS: usize = 150;
const POINTS_IN_RATES: usize = 5;
const POINTS_IN_LATENCY: usize = 30;

/// The oldest first.
#[derive(Default)]
pub(super) struct Series(Mutex<VecDeque<(Point, Latencies)>>);

#[derive(Serialize, JsonSchema)]
pub(super) struct Recent {
    /// Over the last 10 seconds.
    rates: Rates,
    /// From acceptance to end, of the runs that this node ended in the last minute.
    latency: Percentiles,
    /// A point every 2 seconds for up to 5 minutes, the oldest first.
    series: Vec<Point>,
}

/// Runs a second, in the whole cluster.
#[derive(Clone, Copy, Serialize, JsonSchema)]
struct Rates {
    started: f64,
    completed: f64,
    compensated: f64,
}

/// Null if no run ended.
#[derive(Clone, Copy, Serialize, JsonSchema)]
struct Percentiles {
    p50_ms: Option<u64>,
    p95_ms: Option<u64>,
    p99_ms: Option<u64>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Point {
    at: String,
    #[serde(flatten)]
    rates: Rates,
    #[serde(flatten)]
    latency: Percentiles,
    outbox_depth: i64,
    /// Of all consumer groups together.
    lag: i64,
}

impl From<&Latencies> for Percentiles {
    fn from(latencies: &Latencies) -> Self {
        let [p50_ms, p95_ms, p99_ms] = [50, 95, 99].map(|percent| latencies.percentile(percent));
        Self { p50_ms, p95_ms, p99_ms }
    }
}

fn rounded(rate: f64) -> f64 {
    (rate * 100.0).round() / 100.0
}

impl Series {
    pub(super) fn recent(&self) -> Recent {
        let points = self.0.lock();
        let mean = |rate: fn(Rates) -> f64| {
            let last = points.iter().rev().take(POINTS_IN_RATES);
            let count = last.len().max(1) as f64;
            rounded(last.fold(0.0, |sum, (point, _)| sum + rate(point.rates)) / count)
        };
        let mut latencies = Latencies::default();
        points.iter().rev().take(POINTS_IN_LATENCY).for_each(|(_, more)| latencies.merge(more));
        Recent {
            rates: Rates {
                started: mean(|rates| rates.started),
                completed: mean(|rates| rates.completed),
                compensated: mean(|rates| rates.compensated),
            },
            latency: Percentiles::from(&latencies),
            series: points.iter().map(|(point, _)| point.clone()).collect(),
        }
    }
}

struct Reading {
    at: Instant,
    runs: BTreeMap<Status, i64>,
    outbox_depth: i64,
}

impl Reading {
    async fn take(engine: &Engine) -> Result<Self, DbErr> {
        let (runs, at) = (counts::ever(&engine.db).await?, Instant::now());
        Ok(Self { at, runs, outbox_depth: outbox::depth(&engine.db, stats::MOST_COUNTED).await? })
    }

    fn rates_since(&self, earlier: &Self) -> Rates {
        let rate = |counts: fn(Status) -> bool| {
            let total = |reading: &Self| -> i64 {
                reading
                    .runs
                    .iter()
                    .filter(|(status, _)| counts(**status))
                    .map(|(_, runs)| runs)
                    .sum()
            };
            rounded(
                (total(self) - total(earlier)).max(0) as f64 / (self.at - earlier.at).as_secs_f64(),
            )
        };
        Rates {
            started: rate(|_| true),
            completed: rate(|status| status == Status::Completed),
            compensated: rate(|status| status == Status::Compensated),
        }
    }
}

/// While the database is away there are no points.
pub(super) async fn sample(engine: Engine, series: Data<Series>) {
    let mut last = Reading::take(&engine).await.ok();
    loop {
        tokio::time::sleep(PAUSE).await;
        let Ok(reading) = Reading::take(&engine).await else { continue };
        let latencies = engine.observer.metrics.take_latencies();
        let point = Point {
            at: engine.now().to_string(),
            rates: last
                .as_ref()
                .map_or(Rates { started: 0.0, completed: 0.0, compensated: 0.0 }, |last| {
                    reading.rates_since(last)
                }),
            latency: Percentiles::from(&latencies),
            outbox_depth: reading.outbox_depth,
            lag: stats::lag(&engine).values().sum(),
        };
        let mut points = series.0.lock();
        if points.len() == POINTS {
            points.pop_front();
        }
        points.push_back((point, latencies));
        last = Some(reading);
    }
}
