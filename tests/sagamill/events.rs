//! Events that start runs, wake them, or reach a service, in any order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use sagamill::message::{Headers, Record};
use sagamill::participant::{NewEvent, Participant, Tx};
use sea_orm::{ConnectionTrait, Statement};
use serde_json::{Value, json};
use testkit::{Api, Mode, eventually, eventually_eq, in_both_modes};

use crate::fixtures::{World, event, note, notes, service_db};

in_both_modes!(
    triggers_start_runs_once_and_in_their_streams_order,
    a_trigger_takes_old_events_only_if_it_asks,
    an_event_that_one_trigger_refuses_still_reaches_the_others,
    an_event_wakes_every_run_that_waits_or_will_wait,
    events_and_waits_that_race_always_meet,
    a_wait_times_out_and_a_sleep_outlasts_a_restart,
    a_webhook_wakes_and_starts_runs,
    a_gap_is_reported_skipped_and_what_comes_from_it_parked,
    a_service_applies_events_once_in_order_and_publishes_its_own,
    an_event_that_keeps_failing_is_parked_once_and_can_be_replayed,
    an_event_whose_handler_misreads_a_row_or_hangs_in_sql_is_parked,
    a_streams_opening_gap_is_skipped_in_time,
);

fn triggered(saga: &str, event: &str, more: &str) -> String {
    format!(
        "{{saga: {saga}, key: 'order/${{input.id}}', trigger: {{event: {event}, topic: orders{more}}}, steps: [{{step: nap, sleep: 10ms}}]}}"
    )
}

async fn send(world: &World, records: impl IntoIterator<Item = Record>) {
    let kafka = world.kafka();
    for record in records {
        kafka.await_topics(std::slice::from_ref(&record.topic)).await;
        kafka.send(&record).await.unwrap();
    }
}

/// The sagas of all runs, the oldest first.
async fn started(world: &World) -> Vec<String> {
    let page = world.get("/v1/runs").await;
    page["runs"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|run| run["saga"].as_str().unwrap().to_owned())
        .collect()
}

fn order_event(sequence: i64, name: &str) -> Record {
    event("orders", "o-1", sequence, name, json!({"id": "o-1"}))
}

async fn triggers_start_runs_once_and_in_their_streams_order(mode: Mode) {
    let sagas = [
        triggered("place", "OrderPlaced", ""),
        triggered("cancel", "OrderCancelled", ""),
        triggered("end", "End", ""),
    ];
    let world = World::new(mode, &[&sagas[0], &sagas[1], &sagas[2]]).await;
    let (placed, cancelled) = (order_event(1, "OrderPlaced"), order_event(3, "OrderCancelled"));
    let headers =
        Headers::from_iter([("ce_source", "shop"), ("ce_id", "7"), ("ce_type", "OrderPlaced")]);
    let foreign = Record { headers, ..placed.clone() };
    let ignored = Record { value: b"not even JSON".into(), ..order_event(2, "Unrelated") };
    send(
        &world,
        [
            cancelled.clone(),
            cancelled,
            ignored,
            placed.clone(),
            placed,
            foreign.clone(),
            foreign,
            order_event(4, "End"),
        ],
    )
    .await;
    eventually_eq(
        "runs",
        ["place", "cancel", "place", "end"].map(String::from).to_vec(),
        async || started(&world).await,
    )
    .await;
    eventually_eq("completed runs", json!(4), async || {
        world.get("/v1/stats").await["runs"]["completed"].clone()
    })
    .await;
    assert_eq!(world.get("/v1/parked").await["messages"], json!([]));
}

async fn a_trigger_takes_old_events_only_if_it_asks(mode: Mode) {
    let mut world = World::new(mode, &[]).await;
    send(&world, [event("orders", "old", 1, "OrderPlaced", json!({"id": "old"}))]).await;
    let (recent, all) = (
        triggered("recent", "OrderPlaced", ""),
        triggered("all", "OrderPlaced", ", from: earliest"),
    );
    world.restart_with(&[&recent]).await;
    send(&world, [order_event(1, "OrderPlaced")]).await;
    eventually_eq("runs", vec!["recent".to_owned()], async || started(&world).await).await;
    world.restart_with(&[&recent, &all]).await;
    eventually_eq("runs", ["recent", "all", "all"].map(String::from).to_vec(), async || {
        started(&world).await
    })
    .await;
}

const APPROVAL: &str = r#"
saga: approval
steps:
  - {step: ask, participant: desk, action: Ask, compensation: Withdraw, when: "${has(input.ask)}"}
  - {step: answer, wait: Approved, topic: approvals, subject: "${input.id}", timeout: never}
output: ${steps.answer}
"#;

async fn an_event_wakes_every_run_that_waits_or_will_wait(mode: Mode) {
    let world = World::new(mode, &[APPROVAL]).await;
    let desk = world.puppet("desk");
    let waiting = [
        world.start("approval", json!({"id": "a"})).await,
        world.start("approval", json!({"id": "a"})).await,
    ];
    let (busy, other) = (
        world.start("approval", json!({"id": "a", "ask": 1})).await,
        world.start("approval", json!({"id": "b"})).await,
    );
    send(&world, [event("approvals", "a", 1, "Approved", json!({"by": "first"}))]).await;
    for id in &waiting {
        assert_eq!(world.finished(id).await["output"], json!({"by": "first"}));
    }
    desk.succeed(&desk.next().await, json!({})).await;
    assert_eq!(world.finished(&busy).await["output"], json!({"by": "first"}));

    let later = world.start("approval", json!({"id": "a"})).await;
    world.until(&later, "waiting", |run| run["open"][0]["waits_for"] == "event").await;
    send(&world, [event("approvals", "a", 2, "Approved", json!({"by": "second"}))]).await;
    assert_eq!(
        world.finished(&later).await["output"],
        json!({"by": "second"}),
        "an event from before its start is not for it"
    );
    assert_eq!(world.run(&other).await["status"], "running");
}

async fn events_and_waits_that_race_always_meet(mode: Mode) {
    let world = World::new(mode, &[APPROVAL]).await;
    let kafka = world.kafka();
    world.stand_in(&["all"]);
    kafka.await_topics(&["approvals".into()]).await;
    let race = async |n: u32| {
        let id = world.start("approval", json!({"id": n, "ask": 1})).await;
        kafka.send(&event("approvals", &n.to_string(), 1, "Approved", json!(n))).await.unwrap();
        assert_eq!(world.finished(&id).await["output"], n);
    };
    for round in 0..5 {
        join_all((0..20).map(|n| race(round * 20 + n))).await;
    }
}

async fn a_wait_times_out_and_a_sleep_outlasts_a_restart(mode: Mode) {
    let sagas = [
        &APPROVAL.replace("never", "200ms"),
        "{saga: nap, steps: [{step: nap, sleep: '${input.until}'}]}",
    ];
    let mut world = World::new(mode, &sagas).await;
    let until = chrono::Utc::now() + chrono::Duration::seconds(2);
    let nap = world.start("nap", json!({"until": until})).await;
    assert_eq!(world.play("approval", json!({"id": 1})).await["reason"]["kind"], "timeout");
    world.restart_with(&sagas).await;
    let woke: chrono::DateTime<chrono::Utc> =
        world.until_status(&nap, "completed").await["ended_at"].as_str().unwrap().parse().unwrap();
    assert!(woke.timestamp_millis() >= until.timestamp_millis());
}

async fn a_webhook_wakes_and_starts_runs(mode: Mode) {
    let place = triggered("place", "OrderPlaced", "");
    let world = World::new(mode, &[APPROVAL, &place]).await;
    let id = world.start("approval", json!({"id": "승인 1"})).await;
    let binary = world
        .request(Method::POST, "/v1/events")
        .header("ce-type", "Approved")
        .header("ce-source", "mail")
        .header("ce-id", "1");
    assert_eq!(
        Api::send(binary.header("ce-subject", "%EC%8A%B9%EC%9D%B8%201").body(r#"{"sum":1.50}"#))
            .await
            .0,
        202
    );
    assert_eq!(world.finished(&id).await["output"].to_string(), r#"{"sum":1.50}"#);

    let structured = |id: &str, data: Value| json!({"specversion": "1.0", "type": "OrderPlaced", "source": "shop", "id": id, "data": data});
    for _ in 0..2 {
        assert_eq!(world.post("/v1/events", structured("1", json!({"id": 1}))).await.0, 202);
    }
    assert_eq!(world.post("/v1/events", structured("2", json!({"no": "id"}))).await.0, 422);
    let (status, problem) =
        world.post("/v1/events", json!({"type": "OrderPlaced", "source": "shop"})).await;
    assert_eq!((status, &problem["field"]), (422, &json!("id")));
    assert_eq!(started(&world).await, ["approval", "place"]);
}

async fn a_gap_is_reported_skipped_and_what_comes_from_it_parked(mode: Mode) {
    let world = World::new(mode, &[&triggered("place", "OrderPlaced", "")]).await;
    send(
        &world,
        [1].into_iter().chain(4..=103).map(|sequence| order_event(sequence, "OrderPlaced")),
    )
    .await;
    let open = async || {
        Some(world.get("/v1/gaps").await["gaps"][0].clone()).filter(|gap| gap["held"] == 100)
    };
    let gap = eventually("the gap to be reported", open).await;
    assert_eq!(
        [&gap["first_missing"], &gap["last_missing"], &gap["key"]],
        [&json!(2), &json!(3), &json!("o-1")]
    );
    let skip = json!({"consumer": gap["consumer"], "source": gap["source"], "first_missing": 2});
    assert_eq!(world.post("/v1/gaps/skip", skip.clone()).await.0, 204);
    assert_eq!(world.post("/v1/gaps/skip", skip).await.0, 409);
    let completed = async || world.get("/v1/stats").await["runs"]["completed"].clone();
    eventually_eq("completed runs", json!(101), completed).await;

    send(&world, [2, 2, 1, 104].map(|sequence| order_event(sequence, "OrderPlaced"))).await;
    eventually_eq("completed runs", json!(102), completed).await;
    let parked = world.get("/v1/parked").await["messages"].clone();
    assert_eq!(parked.as_array().unwrap().len(), 1);
    world
        .post(&format!("/v1/parked/{}/replay", parked[0]["id"].as_str().unwrap()), json!({}))
        .await;
    eventually_eq("completed runs", json!(103), completed).await;
    assert_eq!(world.get("/v1/parked").await["messages"], json!([]));
}

fn mail() -> Participant {
    let noting = |what: &'static str| {
        move |tx: Tx, order: Value| async move {
            let id = order["id"].as_str().unwrap();
            note(&tx, id, what).await?;
            tx.publish(NewEvent::new("mail.events", id, "MailSent", what)).await
        }
    };
    Participant::new("mail").on_event("orders", "OrderPlaced", noting("placed")).on_event(
        "orders",
        "OrderCancelled",
        noting("cancelled"),
    )
}

async fn a_service_applies_events_once_in_order_and_publishes_its_own(mode: Mode) {
    let world = World::new(mode, &[]).await;
    let (db, sent) = (service_db(&world.backing).await, world.tap("mail.events"));
    world.serve(mail(), &db);
    let (placed, cancelled) = (order_event(1, "OrderPlaced"), order_event(2, "OrderCancelled"));
    send(&world, [cancelled.clone(), cancelled]).await;
    eventually("the gap", async || {
        sagamill::inbox::gaps::list(&db, "mail", 9).await.unwrap().pop()
    })
    .await;
    send(&world, [placed.clone(), placed, order_event(3, "OrderPlaced")]).await;
    let sent: Vec<_> = sent
        .at_least(3)
        .await
        .into_iter()
        .map(|it| {
            (
                it.headers.get("ce_sequence").unwrap().parse().unwrap(),
                String::from_utf8(it.value).unwrap(),
            )
        })
        .collect();
    assert_eq!(
        sent,
        [(1, "\"placed\"".into()), (2, "\"cancelled\"".into()), (3, "\"placed\"".into())]
    );
    assert_eq!(notes(&db, "o-1").await, ["placed", "cancelled", "placed"]);
}

async fn an_event_that_keeps_failing_is_parked_once_and_can_be_replayed(mode: Mode) {
    let world = World::new(mode, &[]).await;
    let (db, broken) = (service_db(&world.backing).await, Arc::new(AtomicBool::new(true)));
    let still_broken = broken.clone();
    let fragile = move |tx: Tx, _: Value| {
        let broken = still_broken.load(SeqCst);
        async move {
            note(&tx, "o-1", "big").await?;
            anyhow::ensure!(!broken, "\0{}", "오류".repeat(500_000));
            Ok(())
        }
    };
    world.serve(mail().on_event("orders", "Big", fragile), &db);
    let big = event("orders", "o-1", 1, "Big", json!("x".repeat(524_000)));
    send(&world, [big.clone(), big, order_event(2, "OrderPlaced")]).await;
    eventually_eq("notes", vec!["placed".to_owned()], async || notes(&db, "o-1").await).await;
    let parked = sagamill::parked::list(&db, None, 9, 600_000).await.unwrap();
    assert_eq!((parked.len(), parked[0].record.value.len()), (1, 524_002));
    assert!(parked[0].error.contains("오류") && parked[0].error.len() < 2100);
    broken.store(false, SeqCst);
    assert!(sagamill::parked::replay(&db, parked[0].id).await.unwrap());
    eventually_eq("notes", vec!["placed".to_owned(), "big".to_owned()], async || {
        notes(&db, "o-1").await
    })
    .await;
}

async fn an_event_whose_handler_misreads_a_row_or_hangs_in_sql_is_parked(mode: Mode) {
    let world = World::new(mode, &[]).await;
    let db = service_db(&world.backing).await;
    let ask = async |tx: Tx, sql: String| {
        let row = tx.query_one_raw(Statement::from_string(tx.get_database_backend(), sql)).await?;
        Ok(row.unwrap().try_get::<String>("", "misspelt").map(drop)?)
    };
    let asking = mail().on_event("orders", "Ask", ask).handler_timeout(Duration::from_millis(500));
    world.serve(asking, &db);
    let asks = [(1, "SELECT 'x' AS spelt"), (2, "SELECT pg_sleep(600)")];
    let asks = asks.map(|(sequence, sql)| event("orders", "o-1", sequence, "Ask", json!(sql)));
    send(&world, asks.into_iter().chain([order_event(3, "OrderPlaced")])).await;
    eventually_eq("notes", vec!["placed".to_owned()], async || notes(&db, "o-1").await).await;
    assert_eq!(sagamill::parked::list(&db, None, 9, 100).await.unwrap().len(), 2);
}

async fn a_streams_opening_gap_is_skipped_in_time(mode: Mode) {
    let world = World::new(mode, &[]).await;
    let db = service_db(&world.backing).await;
    world.serve(mail(), &db);
    send(&world, [order_event(8, "OrderCancelled"), order_event(7, "OrderPlaced")]).await;
    eventually_eq("notes", vec!["placed".to_owned(), "cancelled".to_owned()], async || {
        notes(&db, "o-1").await
    })
    .await;
}

async fn an_event_that_one_trigger_refuses_still_reaches_the_others(mode: Mode) {
    let (easy, picky) =
        (triggered("easy", "OrderPlaced", ""), triggered("picky", "OrderPlaced", ""));
    let mut world = World::new(mode, &[&easy, &picky.replace("input.id", "input.missing")]).await;
    let highest = event("orders", "far", i64::MAX - 1, "OrderPlaced", json!({"id": "far"}));
    send(&world, [highest, order_event(1, "OrderPlaced")]).await;
    let parked =
        async |world: &World| world.get("/v1/parked").await["messages"].as_array().unwrap().clone();
    eventually_eq("parked events", 2, async || parked(&world).await.len()).await;
    assert_eq!(started(&world).await, ["easy"]);

    world.restart_with(&[&easy, &picky]).await;
    let refused = parked(&world).await.into_iter().find(|it| it["key"] == "o-1").unwrap();
    world.post(&format!("/v1/parked/{}/replay", refused["id"].as_str().unwrap()), json!({})).await;
    eventually_eq("runs", ["easy", "picky"].map(String::from).to_vec(), async || {
        started(&world).await
    })
    .await;
}
