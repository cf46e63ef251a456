//! Runs from their start to their end, against participants that do as the test says.

use futures::future::join_all;
use reqwest::Method;
use sagamill::message::{Headers, Json, Outcome, REPLY_TOPIC, Record, Sequence, header};
use serde_json::{Value, json};
use testkit::{Api, Backing, Mode, count, eventually, eventually_eq, in_both_modes};

use crate::fixtures::{BENCHMARK, World};

in_both_modes!(
    commands_and_events_are_cloud_events,
    runs_on_one_key_go_in_order_and_share_a_stream,
    a_queued_run_can_be_cancelled_or_miss_its_deadline,
    a_run_keeps_the_definition_it_started_with,
    an_unreadable_reply_is_parked_and_blocks_nothing,
    a_command_that_the_broker_refuses_stops_only_its_run,
    an_event_that_the_broker_refuses_stops_its_run_and_leaves_no_gap,
    a_reply_past_the_limit_is_compensated,
    a_wide_loop_gathers_its_replies_in_order,
    a_reply_that_came_while_the_node_was_down_beats_the_timeout,
    data_that_the_database_refuses_fails_alone,
);

const ORDER: &str = r#"
saga: order
key: order/${input.id}
deadline: 1h
steps:
  - step: reserve
    participant: stock
    action: Reserve
    headers: {__TypeId__: reserve}
    compensation: Release
  - step: announce
    publish: Placed
    topic: order.events
    with: {price: "${steps.reserve.price}"}
output: {price: "${steps.reserve.price}"}
on_compensated:
  - step: apologise
    publish: Failed
    topic: order.events
    with: {why: "${run.reason.kind}"}
"#;

async fn commands_and_events_are_cloud_events(mode: Mode) {
    let world = World::new(mode, &[ORDER]).await;
    let (stock, events) = (world.puppet("stock"), world.tap("order.events"));
    let trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let body = r#"{"id":"주문","n":123456789012345678901234567890}"#;
    let request =
        world.request(Method::POST, "/v1/sagas/order/runs").header("traceparent", trace).body(body);
    let id = Api::send(request).await.1["id"].as_str().unwrap().to_owned();

    let command = stock.next().await;
    let headers = &command.record.headers;
    assert_eq!(
        (command.data.as_str(), command.record.key.as_slice()),
        (body, "order/주문".as_bytes())
    );
    for (name, value) in [
        ("ce_specversion", "1.0"),
        ("ce_type", "Reserve"),
        ("content-type", "application/json"),
        ("ce_sequence", "00000000000000000001"),
        ("ce_saga", "order"),
        ("ce_sagarun", &id),
        ("ce_sagastep", "reserve"),
        ("ce_sagaphase", "action"),
        ("ce_sagareplyto", &format!("{}.sagamill.replies", world.backing.name)),
        ("__TypeId__", "reserve"),
    ] {
        assert_eq!(headers.get(name), Some(value), "{name}");
    }
    assert!(headers.get("ce_source").unwrap().starts_with("sagamill:"));
    assert!(chrono::DateTime::parse_from_rfc3339(headers.get("ce_time").unwrap()).is_ok());
    assert_eq!(headers.get("traceparent").unwrap()[..35], trace[..35]);

    let reply = Outcome::Succeeded(Json::parse(br#"{"price":1.10}"#).unwrap());
    stock.answer(&command, reply.clone()).await;
    stock.answer(&command, reply).await;
    assert_eq!(
        world.until_status(&id, "completed").await["output"].to_string(),
        r#"{"price":1.10}"#
    );
    let event = &events.at_least(1).await[0];
    assert_eq!(event.value, br#"{"price":1.10}"#);
    assert_eq!(event.headers.get("ce_subject"), Some("order/주문"));
    assert_eq!(event.headers.get("ce_sequence"), Some("00000000000000000001"));
    assert_eq!(event.headers.get("traceparent").unwrap()[..35], trace[..35]);
    let db = world.db().await;
    eventually_eq("the outbox", 0, async || count(&db, "sagamill_outbox").await).await;
}

async fn runs_on_one_key_go_in_order_and_share_a_stream(mode: Mode) {
    let world = World::new(mode, &[ORDER]).await;
    let (stock, events) = (world.puppet("stock"), world.tap("order.events"));
    let mut ids = Vec::new();
    for n in 0..8 {
        ids.push(world.start("order", json!({"id": "same", "n": n})).await);
    }
    assert_eq!(world.run(&ids[7]).await["status"], "queued");
    let mut sources = Vec::new();
    for (n, id) in ids.iter().enumerate() {
        let command = stock.next().await;
        assert_eq!((&command.run, command.sequence), (id, Sequence(n as i64 + 1)));
        sources.push(command.record.headers.get("ce_source").unwrap().to_owned());
        stock.succeed(&command, json!({"price": n})).await;
    }
    sources.dedup();
    assert_eq!(sources.len(), 1);
    for (n, event) in events.at_least(8).await.iter().enumerate() {
        assert_eq!(event.headers.get("ce_sequence").unwrap().parse(), Ok(n + 1));
        assert_eq!(event.value, json!({"price": n}).to_string().as_bytes());
    }
    world.finished(&ids[7]).await;
    world.start("order", json!({"id": "same"})).await;
    assert_eq!(stock.next().await.sequence, Sequence(9), "an idle key remembers its stream");
}

async fn a_queued_run_can_be_cancelled_or_miss_its_deadline(mode: Mode) {
    let hasty = ORDER.replace("saga: order", "saga: hasty").replace("1h", "300ms");
    let world = World::new(mode, &[ORDER, &hasty]).await;
    let stock = world.puppet("stock");
    let holder = world.start("order", json!({"id": 1})).await;
    let cancelled = world.start("order", json!({"id": 1})).await;
    let late = world.start("hasty", json!({"id": 1})).await;
    let last = world.start("order", json!({"id": 1})).await;
    assert_eq!(world.post(&format!("/v1/runs/{cancelled}/cancel"), json!({})).await.0, 200);
    assert_eq!(world.until_status(&cancelled, "compensated").await["reason"]["kind"], "cancelled");
    assert_eq!(world.until_status(&late, "compensated").await["reason"]["kind"], "deadline");
    assert_eq!(world.run(&last).await["status"], "queued");
    for id in [&holder, &last] {
        let command = stock.next().await;
        assert_eq!(&command.run, id);
        stock.succeed(&command, json!({"price": 1})).await;
        world.until_status(id, "completed").await;
    }
    let runs = &world.get("/v1/stats").await["runs"];
    assert_eq!(
        [&runs["completed"], &runs["compensated"], &runs["queued"], &runs["running"]],
        [2, 2, 0, 0]
    );
}

async fn a_run_keeps_the_definition_it_started_with(mode: Mode) {
    let mut world = World::new(mode, &[ORDER]).await;
    let stock = world.puppet("stock");
    let old = world.start("order", json!({"id": 1})).await;
    let command = stock.next().await;
    world
        .restart_with(&[&ORDER
            .replace("output: {price", "output: {cost")
            .replace("Reserve", "Hold")])
        .await;
    stock.succeed(&command, json!({"price": 5})).await;
    let new = world.start("order", json!({"id": 2})).await;
    stock.succeed(&stock.expect("Hold").await, json!({"price": 6})).await;
    assert_eq!(world.finished(&old).await["output"], json!({"price": 5}));
    assert_eq!(world.finished(&new).await["output"], json!({"cost": 6}));
}

async fn an_unreadable_reply_is_parked_and_blocks_nothing(mode: Mode) {
    let world = World::new(mode, &[ORDER]).await;
    let (stock, id) = (world.puppet("stock"), world.start("order", json!({"id": 1})).await);
    let command = stock.next().await;
    let good = Record {
        topic: REPLY_TOPIC.into(),
        ..command.reply(&Outcome::Succeeded(Json::parse(br#"{"price":1}"#).unwrap()))
    };
    let stranger = "00000000-0000-7000-8000-000000000000";
    let bad = [
        Record { headers: Headers::default(), value: vec![0, 0xff, 0xfe], ..good.clone() },
        Record { value: b"{not json".into(), ..good.clone() },
        Record { headers: good.headers.clone().with(header::OUTCOME, "may\0be"), ..good.clone() },
        Record {
            headers: good
                .headers
                .clone()
                .with(header::RUN, stranger)
                .with(header::CAUSATION_ID, format!("{stranger}.1")),
            ..good.clone()
        },
    ];
    for record in bad.iter().chain(&bad).chain([&good]) {
        stock.tap.kafka.send(record).await.unwrap();
    }
    world.until_status(&id, "completed").await;
    let parked = async || world.get("/v1/parked").await["messages"].as_array().unwrap().clone();
    eventually_eq("parked replies", bad.len(), async || parked().await.len()).await;
    let errors = Value::from(parked().await).to_string();
    for cause in [
        "ce_sagarun is missing",
        "not valid JSON",
        "should be succeeded, rejected or error",
        "no such run",
    ] {
        assert!(errors.contains(cause), "{cause} in {errors}");
    }

    let first = parked().await[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(world.post(&format!("/v1/parked/{first}/replay"), json!({})).await.0, 202);
    eventually_eq("a replay that fails again", false, async || {
        parked().await.iter().any(|it| it["replaying"] == true)
    })
    .await;
    assert_eq!(parked().await.len(), bad.len());
}

/// A world where the topic takes no record over 20 kB.
async fn with_small_topic(mode: Mode, saga: &str, topic: &str) -> World {
    let mut world = World::stopped(Backing::new(mode).await, &[saga]).await;
    match mode {
        Mode::Real => world
            .kafka()
            .ensure_topics(&[topic.into()], &[("max.message.bytes", "20000")])
            .await
            .unwrap(),
        // The embedded broker has no such setting, so there the client refuses.
        Mode::Embedded => {
            world.backing.kafka.kafka_option.push(("message.max.bytes".into(), "20000".into()))
        }
    }
    world.launch().await;
    world
}

async fn a_command_that_the_broker_refuses_stops_only_its_run(mode: Mode) {
    let world = with_small_topic(mode, BENCHMARK, "accounts.commands").await;
    world.stand_in(&["all"]);
    let big = world
        .start("benchmark", json!({"playerId": "big", "reject": false, "pad": "x".repeat(30_000)}))
        .await;
    let ordinary =
        (0..100).map(|n| world.play("benchmark", json!({"playerId": n, "reject": false})));
    assert!(join_all(ordinary).await.iter().all(|run| run["status"] == "completed"));
    let stuck = world.until_status(&big, "stuck").await;
    assert_eq!(stuck["reason"]["kind"], "undeliverable");
    assert!(stuck["reason"]["message"].as_str().unwrap().contains("too large"), "{stuck}");
    let db = world.db().await;
    eventually_eq("the outbox", 0, async || count(&db, "sagamill_outbox").await).await;
    assert!(
        world.get(&format!("/v1/runs/{big}/history")).await["history"].as_array().unwrap().len()
            < 10
    );
    assert_eq!(world.post(&format!("/v1/runs/{big}/cancel"), json!({})).await.0, 200);
    world.until_status(&big, "compensated").await;
}

async fn an_event_that_the_broker_refuses_stops_its_run_and_leaves_no_gap(mode: Mode) {
    let saga = "{saga: tell, steps: [{step: tell, publish: Told, topic: news, key: one, with: '${input}'}]}";
    let world = with_small_topic(mode, saga, "news").await;
    let news = world.tap("news");
    let big = world.start("tell", json!({"pad": "x".repeat(30_000)})).await;
    assert_eq!(world.until_status(&big, "stuck").await["reason"]["kind"], "undeliverable");
    assert_eq!(world.play("tell", json!({})).await["status"], "completed");
    let mut seen: Vec<String> = news
        .at_least(2)
        .await
        .iter()
        .map(|event| {
            format!(
                "{} {}",
                &event.headers.get("ce_sequence").unwrap()[19..],
                event.headers.get("ce_type").unwrap()
            )
        })
        .collect();
    seen.sort();
    assert_eq!(seen, ["1 sagamill.placeholder", "2 Told"]);
}

async fn a_reply_past_the_limit_is_compensated(mode: Mode) {
    let world = World::new(mode, &[ORDER]).await;
    let (stock, id) = (world.puppet("stock"), world.start("order", json!({"id": 1})).await);
    stock.succeed(&stock.next().await, json!({"pad": "x".repeat(600_000)})).await;
    stock.succeed(&stock.expect("Release").await, json!({})).await;
    assert_eq!(world.until_status(&id, "compensated").await["reason"]["kind"], "limit");
}

async fn a_wide_loop_gathers_its_replies_in_order(mode: Mode) {
    let saga = r#"
saga: pages
steps:
  - step: page
    participant: books
    action: Read
    for_each: ${range(input.pages)}
    concurrency: 64
    with: {n: "${item}"}
    compensation: Unread
    stand_in: {reply: "${data.n * 2}", reject_when: "${data.n == 700}"}
output: ${steps.page}
"#;
    let world = World::new(mode, &[saga]).await;
    world.stand_in(&["all"]);
    let doubled: Vec<i64> = (0..700).map(|n| n * 2).collect();
    assert_eq!(world.play("pages", json!({"pages": 700})).await["output"], json!(doubled));
    assert_eq!(world.play("pages", json!({"pages": 0})).await["output"], json!([]));
    assert_eq!(world.play("pages", json!({"pages": 10_001})).await["reason"]["kind"], "limit");
    let undone = world.play("pages", json!({"pages": 900})).await;
    assert_eq!(
        (&undone["status"], &undone["reason"]["step"]),
        (&json!("compensated"), &json!("page[700]"))
    );
}

async fn a_reply_that_came_while_the_node_was_down_beats_the_timeout(mode: Mode) {
    let saga = ORDER.replace("deadline: 1h", "defaults: {timeout: 3s, attempts: 1}");
    let mut world = World::new(mode, &[&saga]).await;
    let stock = world.puppet("stock");
    stock.tap.kafka.is_embedded().await;
    let id = world.start("order", json!({"id": 1})).await;
    let command = stock.next().await;
    let due = world.run(&id).await["open"][0]["next_at"]
        .as_str()
        .unwrap()
        .parse::<chrono::DateTime<chrono::Utc>>()
        .unwrap();
    world.shut_down().await;
    stock.succeed(&command, json!({"price": 1})).await;
    eventually("the timeout to pass", async || (chrono::Utc::now() > due).then_some(())).await;
    world.launch().await;
    assert_eq!(world.finished(&id).await["status"], "completed");
}

async fn data_that_the_database_refuses_fails_alone(mode: Mode) {
    use sea_orm::ConnectionTrait;
    let world = World::new(mode, &[ORDER]).await;
    let refuse_poison = match mode {
        Mode::Real => "ALTER TABLE sagamill_inbox ADD CHECK (data NOT LIKE '%poison%')",
        Mode::Embedded => {
            "CREATE TRIGGER picky BEFORE INSERT ON sagamill_inbox WHEN new.data LIKE '%poison%' BEGIN SELECT raise(ABORT, 'no'); END"
        }
    };
    world.db().await.execute_unprepared(refuse_poison).await.unwrap();
    let stock = world.puppet("stock");
    let ids = join_all((0..30).map(|n| world.start("order", json!({"id": n})))).await;
    let mut commands = Vec::new();
    for _ in &ids {
        commands.push(stock.next().await);
    }
    let price = |run: &str| if run == ids[13] { "poison" } else { "fair" };
    join_all(
        commands
            .iter()
            .map(|command| stock.succeed(command, json!({"price": price(&command.run)}))),
    )
    .await;
    for id in ids.iter().filter(|id| **id != ids[13]) {
        world.until_status(id, "completed").await;
    }
    eventually_eq("parked replies", 1, async || {
        world.get("/v1/parked").await["messages"].as_array().unwrap().len()
    })
    .await;
    assert_eq!(world.run(&ids[13]).await["status"], "running");
}
