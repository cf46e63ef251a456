//! Several nodes on one database, and a database that misbehaves.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};
use testkit::{
    Api, Backing, Mode, Process, Tap, count, eventually, eventually_eq, rows, with_services,
};

use crate::fixtures::{
    BENCHMARK, Node, Puppet, Wire, World, assert_effects, event, ledger, sagamill, write_sagas,
};

with_services!(
    four_nodes_start_at_once_and_act_as_one,
    four_nodes_retry_no_more_often_than_one,
    a_commit_whose_answer_is_lost_happens_once,
    callers_who_hang_up_leave_nothing_open,
    starts_past_capacity_are_refused_and_the_accepted_finish,
    events_go_on_after_an_older_backup_is_restored,
);

async fn four_nodes(sagas: &[&str]) -> (Vec<Node>, Backing) {
    let backing = Backing::new(Mode::Real).await;
    write_sagas(backing.folder(), sagas);
    backing.database("orchestrator").await;
    let nodes = join_all(
        (0..4).map(|_| async { Node::serve(&backing, &["--pool-size", "2"]).await.ready().await }),
    )
    .await;
    (nodes, backing)
}

async fn four_nodes_start_at_once_and_act_as_one() {
    let approval = "{saga: approval, steps: [{step: ok, wait: Approved, topic: approvals, subject: a, timeout: never}, {step: tell, publish: Done, topic: news, key: k, with: {}}]}";
    let (nodes, backing) = four_nodes(&[BENCHMARK, approval]).await;
    let (_participant, effects) = ledger(&backing).await;
    let db = backing.connect("orchestrator").await;
    assert_eq!(count(&db, "sagamill_migrations WHERE version LIKE '%_runs'").await, 1);

    // Each request goes to two nodes at once, and ten runs share each key.
    let start = async |n: usize| {
        let ask = |node: &Node| {
            let request = node
                .request(Method::POST, "/v1/sagas/benchmark/runs")
                .header("Idempotency-Key", n)
                .header("Prefer", "wait=80");
            Api::send(request.json(&json!({"playerId": n % 6, "reject": n.is_multiple_of(5)})))
        };
        let ((status, run), (again, same)) =
            tokio::join!(ask(&nodes[n % 4]), ask(&nodes[(n + 1) % 4]));
        assert_eq!((status, again, &run["id"]), (200, 200, &same["id"]));
        (run["id"].as_str().unwrap().to_owned(), n.is_multiple_of(5))
    };
    assert_effects(&nodes[0], &effects, &join_all((0..60).map(start)).await).await;
    let runs: Vec<(String, String)> =
        rows(&db, "SELECT key, id::text FROM sagamill_runs ORDER BY key, place").await;
    let spans: Vec<(String, i64, i64)> = rows(
        &effects,
        "SELECT run, min(xmin::text::bigint), max(xmin::text::bigint) FROM effects GROUP BY run",
    )
    .await;
    let span = |id: &str| spans.iter().find(|(run, ..)| run == id).unwrap();
    for pair in runs.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        assert!(
            span(&pair[0].1).2 < span(&pair[1].1).1,
            "runs on {} overlap or are out of order",
            pair[0].0
        );
    }

    let (news, ids) = (
        Tap::new(&backing.kafka, "news"),
        join_all(nodes.iter().map(|node| node.start("approval", json!({})))).await,
    );
    news.kafka.await_topics(&["approvals".into()]).await;
    news.kafka.send(&event("approvals", "a", 1, "Approved", json!({}))).await.unwrap();
    join_all(ids.iter().map(|id| nodes[3].until_status(id, "completed"))).await;
    let mut sequences: Vec<i64> = news
        .at_least(4)
        .await
        .iter()
        .map(|it| it.headers.get("ce_sequence").unwrap().parse().unwrap())
        .collect();
    sequences.dedup();
    assert_eq!(sequences, [1, 2, 3, 4]);
}

async fn four_nodes_retry_no_more_often_than_one() {
    let saga = "{saga: ask, steps: [{step: ask, participant: desk, action: Ask, compensation: Withdraw, timeout: 200ms, attempts: 5, backoff: 100ms}]}";
    let (nodes, backing) = four_nodes(&[saga]).await;
    let desk = Puppet::new(&backing.kafka, "desk");
    let id = nodes[0].start("ask", json!({})).await;
    desk.succeed(&desk.expect("Withdraw").await, json!({})).await;
    nodes[1].until_status(&id, "compensated").await;
    // The relay may repeat a send, and a repeat keeps its time.
    let asks =
        desk.tap.seen().into_iter().filter(|record| record.headers.get("ce_type") == Some("Ask"));
    let sent: std::collections::BTreeSet<i64> = asks
        .map(|it| {
            chrono::DateTime::parse_from_rfc3339(it.headers.get("ce_time").unwrap())
                .unwrap()
                .timestamp_millis()
        })
        .collect();
    let sent = Vec::from_iter(sent);
    assert_eq!(sent.len(), 5);
    for (doublings, pair) in sent.windows(2).enumerate() {
        assert!(pair[1] - pair[0] >= 200 + (100 << doublings), "{sent:?}");
    }
}

async fn a_commit_whose_answer_is_lost_happens_once() {
    let mut world = World::stopped(Backing::new(Mode::Real).await, &[BENCHMARK]).await;
    let wire = Wire::to(&world.database_url).await;
    world.database_url = wire.url.clone();
    world.launch().await;
    let seats = world.puppet("seats");
    wire.answers_to_lose.store(1000, SeqCst);
    let id = world.start("benchmark", json!({"playerId": 1})).await;
    let action = seats.next().await;
    assert_eq!(world.post(&format!("/v1/runs/{id}/cancel"), json!({})).await.0, 200);
    seats.succeed(&action, json!({})).await;
    seats.succeed(&seats.expect("ReleaseSeat").await, json!({})).await;
    world.until_status(&id, "compensated").await;
    assert!(
        wire.answers_to_lose.load(SeqCst) <= 996,
        "each of the four transitions should have lost its answer"
    );
    let history = world.get(&format!("/v1/runs/{id}/history")).await;
    let kinds =
        history["history"].as_array().unwrap().iter().map(|entry| entry["kind"].as_str().unwrap());
    let kinds: Vec<&str> = kinds.filter(|kind| *kind != "status").collect();
    assert_eq!(kinds, ["accepted", "command", "operator", "succeeded", "command", "succeeded"]);
    assert_eq!(world.get("/v1/runs").await["runs"].as_array().unwrap().len(), 1);
}

/// Makes every commit of the orchestrator wait while the returned transaction is open.
async fn stall_commits(world: &World) -> sea_orm::DatabaseTransaction {
    let stall = world.db().await.begin().await.unwrap();
    stall.execute_unprepared("LOCK sagamill_keys").await.unwrap();
    stall
}

async fn all_runs_end(world: &World) -> Value {
    let settled = |runs: &Value| runs["running"] == 0 && runs["queued"] == 0;
    eventually("every run to end", async || {
        Some(world.get("/v1/stats").await["runs"].clone()).filter(settled)
    })
    .await
}

async fn callers_who_hang_up_leave_nothing_open() {
    let world = World::new(Mode::Real, &[BENCHMARK]).await;
    world.stand_in(&["all"]);
    let (db, stall) = (world.db().await, stall_commits(&world).await);
    let impatient = |request: reqwest::RequestBuilder| {
        Api::try_send(request.timeout(Duration::from_millis(300)))
    };
    let start = |n: u32| {
        impatient(
            world
                .request(Method::POST, "/v1/sagas/benchmark/runs")
                .json(&json!({"playerId": n, "reject": false})),
        )
    };
    let read = |_| impatient(world.request(Method::GET, "/v1/runs"));
    assert!(join_all((0..50).map(start)).await.iter().all(Option::is_none));
    join_all((0..20).map(read)).await;
    stall.rollback().await.unwrap();
    assert_eq!(
        world.play("benchmark", json!({"playerId": "after", "reject": false})).await["status"],
        "completed"
    );
    assert_eq!(all_runs_end(&world).await["completed"], count(&db, "sagamill_runs").await);
    let left_open =
        "pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in transaction%'";
    eventually_eq("open transactions", 0, async || count(&db, left_open).await).await;
}

async fn starts_past_capacity_are_refused_and_the_accepted_finish() {
    let world = World::new(Mode::Real, &["{saga: nap, steps: [{step: nap, sleep: 1ms}]}"]).await;
    let (stall, refused) = (stall_commits(&world).await, tokio::sync::Notify::new());
    let body = json!("x".repeat(400_000)).to_string();
    let start = async |_| {
        let response = world
            .request(Method::POST, "/v1/sagas/nap/runs")
            .body(body.clone())
            .send()
            .await
            .unwrap();
        if response.status() != 202 {
            assert_eq!(
                (response.status().as_u16(), response.headers().contains_key("retry-after")),
                (429, true)
            );
            refused.notify_one();
        }
        response.status() == 202
    };
    let release = async {
        refused.notified().await;
        stall.rollback().await.unwrap();
    };
    let (accepted, ()) = tokio::join!(join_all((0..40).map(start)), release);
    assert_eq!(all_runs_end(&world).await["completed"], accepted.iter().filter(|it| **it).count());
}

async fn events_go_on_after_an_older_backup_is_restored() {
    let tell = "{saga: tell, key: k, steps: [{step: tell, publish: Told, topic: news, with: {}}]}";
    let hear =
        "{saga: hear, trigger: {event: Told, topic: news}, steps: [{step: nap, sleep: 1ms}]}";
    let mut world = World::new(Mode::Real, &[tell, hear]).await;
    let db = world.db().await;
    let heard = async || count(&db, "sagamill_runs WHERE saga = 'hear'").await;
    for told in 1..=3 {
        world.play("tell", json!({})).await;
        eventually_eq("events heard", told, heard).await;
    }
    world.shut_down().await;
    // The sender is back where it was after its first event, and the consumer is not.
    db.execute_unprepared("UPDATE sagamill_streams SET sequence = 1").await.unwrap();
    let mut restore = Process::spawn(sagamill(
        &world.backing,
        &["restore", "--database-url", &world.database_url],
    ));
    assert!(eventually("the command to end", async || restore.exited()).await.success());
    world.launch().await;
    world.play("tell", json!({})).await;
    eventually_eq("events heard", 4, heard).await;
}
