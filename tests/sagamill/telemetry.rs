//! Metrics, stats and traces.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use parking_lot::Mutex;
use reqwest::Method;
use sagamill::participant::{Answer, NewEvent, Participant, Tx};
use serde_json::{Value, json};
use testkit::{Api, Mode, eventually, in_both_modes};

use crate::fixtures::{BENCHMARK, World};

in_both_modes!(metrics_and_stats_count_what_happened);

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

const SHIPPING: &str = "
saga: shipping
steps:
  - {step: ship, participant: post, action: Ship, compensation: none, timeout: 2s, backoff: 1ms, attempts: 50}
  - {step: announce, publish: Shipped, topic: news, with: {}}
";

async fn metrics_and_stats_count_what_happened(mode: Mode) {
    let world = World::new(mode, &[BENCHMARK, SHIPPING]).await;
    world.stand_in(&["seats", "accounts", "ranking"]);
    for reject in [false, false, true] {
        world.play("benchmark", json!({"playerId": "p", "reject": reject})).await;
    }
    let unanswered = world.start("shipping", json!({})).await;
    world
        .until(&unanswered, "sent again", |run| run["steps"][0]["attempts"].as_u64() > Some(1))
        .await;

    let page = world.get("/metrics").await;
    let page = page.as_str().unwrap();
    let value = |series: &str| -> f64 {
        let line = page.lines().find_map(|line| line.strip_prefix(&format!("sagamill_{series} ")));
        line.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    };
    let exact = [
        (r#"runs_started_total{saga="benchmark"}"#, 3.0),
        (r#"runs_ended_total{saga="benchmark",status="completed"}"#, 2.0),
        (r#"run_duration_seconds_count{saga="benchmark",status="compensated"}"#, 1.0),
        (r#"step_duration_seconds_count{saga="benchmark",step="enrol",phase="action"}"#, 3.0),
        (
            r#"step_duration_seconds_count{saga="benchmark",step="reserve_seat",phase="compensation"}"#,
            1.0,
        ),
        (r#"runs{saga="shipping",status="running"}"#, 1.0),
        (r#"runs{saga="shipping",status="stuck"}"#, 0.0),
        ("database_up", 1.0),
        ("parked_messages", 0.0),
    ];
    assert_eq!(exact.map(|(series, _)| (series, value(series))), exact);
    for counter in ["timeouts_total", "retries_total"] {
        assert!(
            value(&format!(r#"{counter}{{saga="shipping",step="ship",phase="action"}}"#)) >= 1.0
        );
    }
    assert!(value("commit_batch_size_sum") >= 15.0 && value("commit_duration_seconds_sum") > 0.0);
    assert!(
        value(r#"step_duration_seconds_sum{saga="benchmark",step="enrol",phase="action"}"#) > 0.0
    );
    let alerts =
        include_str!("../../docs/alerts.yml").split(|it: char| !it.is_alphanumeric() && it != '_');
    for name in alerts.filter(|word| word.starts_with("sagamill_")) {
        assert!(
            page.lines().any(|line| line.split([' ', '{']).next() == Some(name)),
            "an alert uses {name}"
        );
    }

    let charted = async || {
        let stats = world.get("/v1/stats").await;
        let shows = |field: &str| {
            stats["series"].as_array().unwrap().iter().any(|it| it[field].as_f64() > Some(0.0))
        };
        ["started", "completed", "compensated", "p99_ms"].into_iter().all(shows).then_some(stats)
    };
    let stats = eventually("the runs to show in the series", charted).await;
    assert_eq!(
        stats["sagas"],
        json!({"benchmark": {"completed": 2, "compensated": 1}, "shipping": {"running": 1}})
    );
}

/// An OTLP collector that is too busy for its first request.
struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Value>>>,
}

impl Collector {
    fn start() -> Self {
        let (spans, is_busy) =
            (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(AtomicBool::new(true)));
        let kept = spans.clone();
        let collect = move |request: HttpRequest, body: web::Json<Value>| {
            let is_known = request.headers().get("x-key").is_some_and(|key| key == "k");
            let takes_it = is_known && !is_busy.swap(false, Ordering::SeqCst);
            if takes_it {
                let spans = &body["resourceSpans"][0]["scopeSpans"][0]["spans"];
                kept.lock().extend_from_slice(spans.as_array().unwrap());
            }
            if takes_it { HttpResponse::Ok() } else { HttpResponse::ServiceUnavailable() }
        };
        let app = move || App::new().route("/v1/traces", web::post().to(collect.clone()));
        let server = HttpServer::new(app).workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.addrs()[0]);
        tokio::spawn(server.run());
        Self { url, spans }
    }
}

async fn start_traced(world: &World, flags: &str) -> String {
    let request = world.request(Method::POST, "/v1/sagas/shipping/runs");
    let (_, run) =
        Api::send(request.header("traceparent", format!("00-{TRACE}-{CALLER}-{flags}"))).await;
    run["id"].as_str().unwrap().into()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_trace_has_the_run_and_every_attempt_even_across_a_restart() {
    let (collector, patient) = (Collector::start(), SHIPPING.replace("2s", "5m"));
    let mut world = World::with(Mode::Embedded, &[&patient], |settings| {
        settings.engine.traces.otlp_endpoint = collector.url.parse().ok();
        settings.engine.traces.otlp_header = vec![("X-Key".into(), "k".into())];
    })
    .await;
    let (post, news) = (world.puppet("post"), world.tap("news"));
    let id = start_traced(&world, "01").await;
    let first = post.next().await;
    post.answer(
        &first,
        sagamill::message::Outcome::Error(sagamill::message::Failure::new("down", "")),
    )
    .await;
    let second = post.next().await;
    world.restart_with(&[&patient]).await;
    post.succeed(&second, json!({})).await;
    world.finished(&id).await;

    let ended = async || {
        Some(collector.spans.lock().clone())
            .filter(|spans| spans.iter().any(|it| it["name"] == "shipping"))
    };
    let mut spans = eventually("the run's span", ended).await;
    let run = spans.pop().unwrap();
    assert_eq!(
        (&run["name"], &run["traceId"], &run["parentSpanId"]),
        (&json!("shipping"), &json!(TRACE), &json!(CALLER))
    );
    let context = |span: &Value| {
        format!("00-{}-{}-01", span["traceId"].as_str().unwrap(), span["spanId"].as_str().unwrap())
    };
    for (span, (command, status)) in spans.iter().zip([(&first, 2), (&second, 0)]) {
        assert_eq!(context(span), command.trace.unwrap().to_string());
        assert_eq!(
            (&span["name"], &span["parentSpanId"], &span["status"]["code"]),
            (&json!("Ship"), &run["spanId"], &json!(status))
        );
        assert!(run["startTimeUnixNano"].as_str() <= span["startTimeUnixNano"].as_str());
    }
    assert!(spans.len() >= 2 && first.trace != second.trace);
    assert_eq!(news.at_least(1).await[0].headers.get("traceparent"), Some(context(&run).as_str()));

    let unsampled = start_traced(&world, "00").await;
    let command = eventually("its command", async || {
        Some(post.next().await).filter(|it| it.run == unsampled)
    })
    .await;
    assert_eq!(command.trace.unwrap().to_string(), format!("00-{TRACE}-{CALLER}-00"));
}

#[tokio::test]
async fn a_handler_logs_in_its_runs_span_and_passes_the_trace_on() {
    async fn ship(tx: Tx, _: Value) -> Answer<()> {
        tracing::info!("packing");
        Ok(tx.publish(NewEvent::new("parcels", "p", "Packed", json!({}))).await?)
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let logs =
        tracing_subscriber::fmt().with_ansi(false).with_writer(Arc::new(log.reopen().unwrap()));
    // While there is only one subscriber, tracing lets any thread without it turn a span off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    // The participant runs on this test's one thread.
    let _logging = tracing::subscriber::set_default(logs.finish());
    let world = World::new(Mode::Embedded, &[SHIPPING]).await;
    world
        .serve(Participant::new("post").handle("Ship", ship), &world.backing.connect("post").await);
    let id = start_traced(&world, "01").await;

    let context = format!("00-{TRACE}-{CALLER}-01");
    assert_eq!(
        world.tap("parcels").at_least(1).await[0].headers.get("traceparent"),
        Some(context.as_str())
    );
    let log = std::fs::read_to_string(log.path()).unwrap();
    let line = log.lines().find(|line| line.ends_with("packing")).unwrap();
    assert!([&id, "step=\"ship\"", &context].iter().all(|part| line.contains(part)), "{line}");
}
