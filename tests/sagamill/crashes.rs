//! kill -9 under load.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures::future::join_all;
use sagamill::message::{Record, header};
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::json;
use testkit::{
    Api, Backing, Mode, count, eventually, eventually_eq, free_port, in_both_modes, rows,
};

use crate::fixtures::{BENCHMARK, Node, World, assert_effects, ledger, sagamill, write_sagas};

in_both_modes!(
    killing_the_orchestrator_or_a_participant_loses_no_run_and_repeats_no_effect,
    a_terminated_node_exits_cleanly
);

/// `sagamill dev` or `sagamill serve` on the benchmark's saga.
async fn orchestrator(mode: Mode) -> (Node, Backing) {
    let port = free_port().to_string();
    let backing = match mode {
        Mode::Embedded => Backing::with_brokers(mode, format!("127.0.0.1:{port}")),
        Mode::Real => Backing::new(mode).await,
    };
    write_sagas(backing.folder(), &[BENCHMARK]);
    let node = match mode {
        Mode::Embedded => Node::spawn(sagamill(&backing, &["dev", "--broker-port", &port])),
        Mode::Real => Node::serve(&backing, &[]).await,
    };
    (node.ready().await, backing)
}

async fn killing_the_orchestrator_or_a_participant_loses_no_run_and_repeats_no_effect(mode: Mode) {
    let (Node { api, mut process }, backing) = orchestrator(mode).await;
    let (mut participant, db) = ledger(&backing).await;
    let (calm, next) = (AtomicBool::new(false), AtomicUsize::new(0));
    let client = async || {
        let mut runs = Vec::new();
        while !calm.load(SeqCst) {
            let n = next.fetch_add(1, SeqCst);
            let id = api
                .start_once(
                    "benchmark",
                    &n.to_string(),
                    json!({"playerId": n % 40, "reject": n % 5 == 0}),
                )
                .await;
            api.finished(&id).await;
            runs.push((id, n % 5 == 0));
        }
        runs
    };
    let killer = async {
        for round in 0..6 {
            let before = count(&db, "effects").await;
            eventually("more work to be done", async || {
                (count(&db, "effects").await > before + 100).then_some(())
            })
            .await;
            if round % 2 == 0 { process.restart() } else { participant.restart() }
        }
        calm.store(true, SeqCst);
    };
    let (runs, ()) = tokio::join!(join_all((0..32).map(|_| client())), killer);
    assert_effects(&api, &db, &runs.concat()).await;
}

async fn a_terminated_node_exits_cleanly(mode: Mode) {
    let (Node { api, mut process }, _backing) = orchestrator(mode).await;
    let waiting = api
        .request(reqwest::Method::POST, "/v1/sagas/benchmark/runs")
        .header("Prefer", "wait=80")
        .json(&json!({"playerId": 1}));
    let terminate = async {
        eventually_eq("running runs", json!(1), async || {
            api.get("/v1/stats").await["runs"]["running"].clone()
        })
        .await;
        process.signal("TERM");
    };
    let ((status, run), ()) = tokio::join!(Api::send(waiting), terminate);
    assert_eq!((status, &run["status"]), (202, &json!("running")));
    assert!(eventually("the exit", async || process.exited()).await.success());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL and Kafka: run under scripts/with-services"]
async fn an_offset_is_not_committed_past_a_command_that_is_stalled() {
    let world =
        World::new(Mode::Real, &[&BENCHMARK.replace("participant: seats", "participant: front")])
            .await;
    let ((mut participant, db), front) = (ledger(&world.backing).await, world.puppet("front"));
    world.start("benchmark", json!({"playerId": 1})).await;
    let command = front.next().await.record;
    let send = async |run: &str| {
        let record = Record {
            topic: "seats.commands".into(),
            headers: command.headers.clone().with(header::RUN, run),
            ..command.clone()
        };
        front.tap.kafka.await_topics(std::slice::from_ref(&record.topic)).await;
        front.tap.kafka.send(&record).await.unwrap();
    };
    let applied =
        async || rows::<String>(&db, "SELECT run FROM effects ORDER BY run").await.join(" ");
    send("09").await;
    eventually_eq("effects", "09".into(), applied).await;

    let blocker = world.backing.connect("ledger").await.begin().await.unwrap();
    blocker
        .execute_unprepared(
            "INSERT INTO sagamill_command_inbox (run, step) VALUES ('10', 'reserve_seat')",
        )
        .await
        .unwrap();
    send("10").await;
    send("11").await;
    eventually_eq("effects", "09 11".into(), applied).await;
    let progress =
        sagamill::kafka::GroupProgress::new(&front.tap.kafka, "seats", "seats.commands").unwrap();
    let ends = progress.ends().await.unwrap();
    eventually_eq("unfinished records", 2, async || {
        ends.beyond(&progress.read(&ends).await.unwrap())
    })
    .await;
    participant.kill();
    blocker.rollback().await.unwrap();
    participant.restart();
    eventually_eq("unfinished records", 0, async || {
        ends.beyond(&progress.read(&ends).await.unwrap())
    })
    .await;
    assert_eq!(applied().await, "09 10 11");
}
