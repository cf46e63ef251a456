//! `/metrics`: this node's counters, and gauges of the whole cluster that are read at each scrape.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Data;
use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use strum::VariantArray;

use super::stats::{self, Stored};
use super::{Role, Route};
use crate::engine::Engine;
use crate::machine::Status;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Under Prometheus's usual 10 s, so that a scrape can report that the database is away.
const PATIENCE: Duration = Duration::from_secs(4);

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/metrics", Role::Read, show)
            .about("read_metrics", "Metrics for Prometheus.")
            .without_database()
            .text(
                200,
                OPEN_METRICS,
                "The metrics. While the database is away, those read from it are left out.",
            ),
    ]
}

async fn show(engine: Data<Engine>) -> HttpResponse {
    let stored =
        tokio::time::timeout(PATIENCE, Stored::read(&engine)).await.ok().and_then(Result::ok);
    let mut page = String::new();
    text::encode_registry(&mut page, &engine.observer.metrics.registry)
        .and_then(|()| text::encode(&mut page, &gauges(&engine, stored)))
        .expect("writing to a string cannot fail");
    HttpResponse::Ok().content_type(OPEN_METRICS).body(page)
}

fn gauges(engine: &Engine, stored: Option<Stored>) -> Registry {
    let (mut registry, lag, runs) =
        (Registry::with_prefix("sagamill"), Gauges::default(), Gauges::default());
    let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
    let hears_kafka = engine.horizons.replies().reachable_since.is_some();
    gauge("database_up", "Whether the database answers this node", stored.is_some().into());
    gauge("kafka_up", "Whether Kafka answers this node", hears_kafka.into());
    if let Some(mut stored) = stored {
        gauge(
            "outbox_depth",
            "Messages committed and not acknowledged, up to 100,000",
            stored.outbox_depth,
        );
        gauge("parked_messages", "Parked messages, up to 100,000", stored.parked);
        gauge("open_gaps", "Streams whose next event is missing", stored.gaps);
        for definition in engine.catalog.all() {
            stored.sagas.entry(definition.name.clone()).or_default();
        }
        for (saga, counts) in &stored.sagas {
            for status in Status::VARIANTS {
                let labels = vec![("saga", saga.clone()), ("status", status.to_string())];
                runs.get_or_create(&labels).set(counts.get(status).copied().unwrap_or(0));
            }
        }
    }
    for (group, records) in stats::lag(engine) {
        lag.get_or_create(&vec![("group", group)]).set(records);
    }
    registry.register("runs", "Stored runs", runs);
    registry.register("consumer_lag", "Records not yet applied", lag);
    registry
}
