//! The run routes and the limits, over HTTP.

use reqwest::{Method, RequestBuilder};
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use testkit::{Api, Mode, eventually_eq, in_both_modes, with_services};

use crate::fixtures::{BENCHMARK, World};

in_both_modes!(
    a_start_is_accepted_once_and_can_be_waited_for,
    a_repeated_start_finds_its_run_after_the_saga_is_gone,
    runs_are_listed_by_page_and_filter,
    a_run_says_what_it_waits_for,
    bad_requests_are_told_what_is_wrong,
);

with_services!(a_search_on_a_crowded_key_pages_on_past_runs_that_do_not_match);

/// Ends at once, with no participant.
pub const ECHO: &str = "
saga: echo
key: ${input.key}
input:
  type: object
  required: [key]
  properties: {key: {type: string}, count: {type: integer}}
example: {key: sample}
steps:
  - {step: pause, sleep: 1ms}
output: ${input}
";

/// Goes on until an `Approved` about its key comes.
pub const APPROVAL: &str = "
saga: approval
key: ${input.key}
steps:
  - {step: approved, wait: Approved, topic: approvals, timeout: never}
";

const NOBODY: &str = "00000000-0000-7000-8000-000000000000";

fn start(api: &Api, saga: &str, body: impl ToString) -> RequestBuilder {
    api.request(Method::POST, &format!("/v1/sagas/{saga}/runs")).body(body.to_string())
}

async fn a_start_is_accepted_once_and_can_be_waited_for(mode: Mode) {
    let world = World::new(mode, &[ECHO, APPROVAL]).await;
    let once =
        |key: &str| start(&world, "approval", json!({"key": key})).header("Idempotency-Key", "k");
    let response = once("a").send().await.unwrap();
    let (status, location) = (response.status(), response.headers()["location"].clone());
    let run: Value = response.json().await.unwrap();
    assert_eq!(status, 202);
    assert_eq!(world.get(location.to_str().unwrap()).await["id"], run["id"]);

    let (status, again) = Api::send(once("a").header("Prefer", "respond-async, wait=1")).await;
    assert_eq!((status, &again["id"], &again["status"]), (202, &run["id"], &json!("running")));
    let (status, problem) = Api::send(once("b")).await;
    assert_eq!((status, &problem["field"]), (422, &json!("Idempotency-Key")));

    let approved = json!({"id": "1", "source": "test", "type": "Approved", "subject": "a", "data": {"by": "ann"}});
    let waiting =
        world.request(Method::GET, location.to_str().unwrap()).header("Prefer", "wait=60");
    let ((_, ended), (status, _)) =
        tokio::join!(Api::send(waiting), world.post("/v1/events", approved));
    assert_eq!((status, &ended["status"]), (202, &json!("completed")));
    assert_eq!(ended["steps"][0]["data"], json!({"by": "ann"}));
    let (status, again) = Api::send(once("a").header("Prefer", "wait=60")).await;
    assert_eq!((status, &again["id"]), (200, &run["id"]));

    let input = r#"{"key":"ключ","numbers":[12345678901234567890123,0.10000000000000000001,1.50]}"#;
    let response = start(&world, "echo", format!("\u{feff}{input}\r\n"))
        .header("Prefer", "wait=60")
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 200);
    let text = response.text().await.unwrap();
    assert!(text.contains(&format!(r#""input":{input},"output":{input}"#)), "{text}");
}

async fn a_repeated_start_finds_its_run_after_the_saga_is_gone(mode: Mode) {
    let mut world = World::new(mode, &[APPROVAL]).await;
    let send = async |api: &Api, key: &str| {
        Api::send(start(api, "approval", json!({"key": "a"})).header("Idempotency-Key", key)).await
    };
    let (_, first) = send(&world, "k").await;
    world.restart_with(&[ECHO]).await;
    let (status, again) = send(&world, "k").await;
    assert_eq!((status, &again["id"]), (202, &first["id"]));
    assert_eq!(send(&world, "another").await.0, 404);
}

async fn runs_are_listed_by_page_and_filter(mode: Mode) {
    let world = World::new(mode, &[ECHO, APPROVAL]).await;
    let mut ids = Vec::new();
    for index in 0..5 {
        ids.insert(
            0,
            world.play("echo", json!({"key": format!("k%&{}", index % 2)})).await["id"].clone(),
        );
    }
    let waiting = world.start("approval", json!({"key": "w"})).await;
    world.until_status(&waiting, "running").await;
    let ids_of = |page: &Value| {
        Vec::from_iter(page["runs"].as_array().unwrap().iter().map(|run| run["id"].clone()))
    };

    let (mut pages, mut cursor) = (Vec::new(), json!(""));
    while let Some(from) = cursor.as_str() {
        let page = world.get(&format!("/v1/runs?saga=echo&limit=2&cursor={from}")).await;
        pages.push(ids_of(&page));
        cursor = page["next_cursor"].clone();
    }
    assert_eq!(pages, ids.chunks(2).collect::<Vec<_>>());
    assert_eq!(ids_of(&world.get("/v1/runs?key=k%25%261").await), [ids[1].clone(), ids[3].clone()]);
    assert_eq!(ids_of(&world.get("/v1/runs?status=running").await), [json!(waiting)]);
    assert_eq!(world.get("/v1/runs?saga=other").await, json!({"runs": [], "next_cursor": null}));
}

async fn a_run_says_what_it_waits_for(mode: Mode) {
    let mut world = World::new(mode, &[BENCHMARK, APPROVAL]).await;
    let topic = |name| json!(world.backing.kafka.topic_name(name));
    let player = json!({"playerId": "p", "reject": false});
    let (first, second) =
        (world.start("benchmark", player.clone()).await, world.start("benchmark", player).await);
    let run = world.run(&first).await;
    let open = &run["open"][0];
    assert_eq!(
        (&open["type"], &open["topic"], &open["over_http"]),
        (&json!("ReserveSeat"), &topic("seats.commands"), &json!(false))
    );
    let queued = world.run(&second).await;
    assert_eq!((&queued["status"], &queued["key_holder"]), (&json!("queued"), &json!(first)));
    let waiting =
        world.until_status(&world.start("approval", json!({"key": "w"})).await, "running").await;
    assert_eq!(
        (&waiting["open"][0]["type"], &waiting["open"][0]["topic"]),
        (&json!("Approved"), &topic("approvals"))
    );

    world.restart_with(&[&BENCHMARK.replace("ReleaseSeat", "FreeSeat")]).await;
    assert_eq!(world.get("/v1/sagas").await["sagas"][0]["steps"][0]["compensation"], "FreeSeat");
    let version = run["version"].as_str().unwrap();
    let pinned = world.get(&format!("/v1/sagas/benchmark/versions/{version}")).await;
    assert_eq!(pinned["steps"][0]["compensation"], "ReleaseSeat");
    let elsewhere = world.request(Method::GET, &format!("/v1/sagas/approval/versions/{version}"));
    assert_eq!(Api::send(elsewhere).await.0, 404);
}

async fn bad_requests_are_told_what_is_wrong(mode: Mode) {
    let world = World::new(mode, &[ECHO]).await;
    let done = world.play("echo", json!({"key": "k"})).await["id"].as_str().unwrap().to_owned();
    let get = |path: &str| world.request(Method::GET, path);
    let post = |path: &str, body: Value| world.request(Method::POST, path).json(&body);
    let echo = |body: String| start(&world, "echo", body);
    let padded = |bytes: usize| format!(r#"{{"key":"k","pad":"{}"}}"#, "x".repeat(bytes - 20));
    let nested = |depth: usize| {
        format!(r#"{{"key":"k","deep":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    let keyed = |key: String| json!({"key": key}).to_string();
    let verb = |verb: &str, body| post(&format!("/v1/runs/{done}/{verb}"), body);
    let refused = [
        (start(&world, "nope", "{}"), 404, None, "nope"),
        (echo("{".into()), 400, None, "JSON"),
        (echo(r#"{"key":"k","count":"3"}"#.into()), 422, Some("/count"), "integer"),
        (echo(padded(512 * 1024 + 1)), 413, None, "512 KiB"),
        (echo(nested(65)), 422, None, "64"),
        (echo(keyed("é".repeat(257))), 422, Some("key"), "512 bytes"),
        (echo(keyed("\0".into())), 422, Some("key"), "NUL"),
        (
            echo(keyed("k".into())).header("Idempotency-Key", ""),
            400,
            Some("Idempotency-Key"),
            "empty",
        ),
        (get(&format!("/v1/runs/{NOBODY}")), 404, None, "no such run"),
        (get(&format!("/v1/runs/{NOBODY}/history")), 404, None, "no such run"),
        (get("/v1/runs/1"), 404, None, ""),
        (get("/v1/runs?status=late"), 400, Some("status"), "late"),
        (get("/v1/runs?limit=1001"), 400, Some("limit"), "1000"),
        (get("/v1/runs?cursor=x"), 400, Some("cursor"), "next_cursor"),
        (get("/v1/runs?key=%00"), 400, Some("key"), "text"),
        (get("/v1/sagas/echo/versions/%00"), 404, None, "version"),
        (get("/v1/nothing"), 404, None, "route"),
        (get("/v1/events"), 405, None, "method"),
        (verb("cancel", json!({})), 409, None, "already completed"),
        (verb("resolve", json!({"force": "yes"})), 422, Some("/force"), "boolean"),
        (verb("retry", json!({"reason": "x"})), 422, Some("/reason"), "unknown field"),
        (post(&format!("/v1/runs/{NOBODY}/abandon"), json!({})), 404, None, "no such run"),
        (post("/v1/events", json!({"id": "1", "source": "test"})), 422, Some("type"), "type"),
        (post(&format!("/v1/parked/{NOBODY}/replay"), json!({})), 404, None, "parked"),
        (
            post("/v1/gaps/skip", json!({"consumer": "c", "source": "s", "first_missing": 1})),
            409,
            None,
            "not open",
        ),
    ];
    for (request, status, field, words) in refused {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{} {words}", response.url());
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: Value = response.json().await.unwrap();
        assert_eq!(
            (&problem["status"], problem["field"].as_str()),
            (&json!(status), field),
            "{problem}"
        );
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
    }
    for at_the_limit in [padded(512 * 1024), nested(64), keyed("é".repeat(256))] {
        assert_eq!(Api::send(echo(at_the_limit)).await.0, 202);
    }
    let completed = async || world.get("/v1/stats").await["sagas"].clone();
    eventually_eq(
        "only the good starts to have made runs",
        json!({"echo": {"completed": 4}}),
        completed,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Kafka: run under scripts/with-services"]
async fn a_database_that_stalls_gives_429_and_503_with_retry_after() {
    use sea_orm::{ConnectionTrait, TransactionTrait};

    let world = World::new(Mode::Real, &[ECHO]).await;
    let stall = world.db().await.begin().await.unwrap();
    stall.execute_unprepared("LOCK TABLE sagamill_keys").await.unwrap();
    // Together they are more than may wait for a commit.
    let large = |index| json!({"key": format!("k{index}"), "pad": "x".repeat(500 * 1024)});
    let starts = (0..24).map(|index| start(&world, "echo", large(index)).send());
    let mut statuses = std::collections::BTreeSet::new();
    for response in futures::future::try_join_all(starts).await.unwrap() {
        assert!(response.headers().contains_key("retry-after"), "{response:?}");
        statuses.insert(response.status().as_u16());
    }
    assert_eq!(statuses, [429, 503].into());
    stall.rollback().await.unwrap();
    assert_eq!(world.play("echo", json!({"key": "after"})).await["status"], "completed");
}

async fn a_search_on_a_crowded_key_pages_on_past_runs_that_do_not_match() {
    let world =
        World::new(Mode::Real, &["{saga: nap, key: k, steps: [{step: nap, sleep: 1h}]}"]).await;
    let holder = world.start("nap", json!({})).await;
    let crowd = "INSERT INTO sagamill_runs (id, revision, place, shard, started_at, saga, version, key, status, state)
                 SELECT overlay(gen_random_uuid()::text PLACING 'f' FROM 1)::uuid, 0, n + 1, 0, 0, saga, version, key, 'queued', '{}'
                 FROM sagamill_runs, generate_series(1, 15000) AS n";
    world.db().await.execute_unprepared(crowd).await.unwrap();
    let first = world.get("/v1/runs?key=k&status=running").await;
    assert_eq!(first["runs"], json!([]));
    let cursor = first["next_cursor"].as_str().unwrap();
    let second = world.get(&format!("/v1/runs?key=k&status=running&cursor={cursor}")).await;
    assert_eq!((&second["runs"][0]["id"], &second["next_cursor"]), (&json!(holder), &Value::Null));
}
