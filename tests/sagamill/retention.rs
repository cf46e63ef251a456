//! What is forgotten, and what a replay can do afterwards.

use std::time::Duration;

use sagamill::message::REPLY_TOPIC;
use sagamill::participant::Participant;
use sea_orm::ConnectionTrait;
use serde_json::json;
use testkit::{Mode, count, eventually, eventually_eq, in_both_modes, rows, with_services};

use crate::fixtures::{World, event, note_command, notes, service_db};

in_both_modes!(replaying_every_topic_after_pruning_has_no_effect);
with_services!(the_sql_inbox_drops_what_it_pruned);

const SAGA: &str = r#"
saga: trip
key: ${input.id}
trigger: {event: Booked, topic: trips}
steps:
  - {step: flight, participant: agency, action: Fly, compensation: Unfly}
  - {step: tell, publish: Flown, topic: news, with: {}, compensation: none}
  - {step: rest, sleep: 1h, when: "${has(input.rest)}"}
"#;

async fn replaying_every_topic_after_pruning_has_no_effect(mode: Mode) {
    let world =
        World::with(mode, &[SAGA], |settings| settings.engine.retention = Duration::from_secs(2))
            .await;
    let (db, service, kafka) = (world.db().await, service_db(&world.backing).await, world.kafka());
    world.serve(
        Participant::new("agency")
            .handle("Fly", note_command)
            .handle("Unfly", note_command)
            .workers(1),
        &service,
    );
    let taps = ["trips", "agency.commands", REPLY_TOPIC].map(|topic| world.tap(topic));
    kafka.await_topics(&["trips".into()]).await;
    kafka.send(&event("trips", "a", 1, "Booked", json!({"id": "a"}))).await.unwrap();
    let old = world.start_once("trip", "once", json!({"id": "b"})).await;
    eventually_eq("effects", 2, async || count(&service, "notes").await).await;
    let sleeper = world.start("trip", json!({"id": "c", "rest": true})).await;
    taps[2].at_least(3).await;
    let history: Vec<_> = taps.iter().flat_map(|tap| tap.seen()).collect();

    for (table, left) in [("runs", 1), ("keys", 1), ("starts", 0)] {
        eventually_eq(table, left, async || count(&db, &format!("sagamill_{table}")).await).await;
    }
    assert_eq!(count(&db, "(SELECT DISTINCT run FROM sagamill_inbox) AS runs").await, 1);
    assert_eq!(world.get("/v1/stats").await["runs"]["completed"], 0);
    db.execute_unprepared("UPDATE sagamill_streams SET used_at = 0").await.unwrap();
    eventually_eq("streams", 0, async || count(&db, "sagamill_streams").await).await;

    // Commands carry the word that lets the participant prune.
    let is_pruned = async || {
        let id = world.start("trip", json!({"id": "d"})).await;
        eventually_eq("the run's effect", 1, async || notes(&service, &id).await.len()).await;
        (count(&service, &format!("sagamill_command_inbox WHERE run < '{sleeper}'")).await == 0)
            .then_some(())
    };
    eventually("the participant to prune", is_pruned).await;

    let effects = count(&service, "notes").await;
    for record in &history {
        kafka.send(record).await.unwrap();
    }
    kafka.send(&event("trips", "a", 2, "Booked", json!({"id": "a", "rest": true}))).await.unwrap();
    let last = world.start("trip", json!({"id": "b", "rest": true})).await;
    world.post(&format!("/v1/runs/{sleeper}/cancel"), json!({})).await;
    eventually_eq("a late compensation", vec!["Fly".to_owned(), "Unfly".to_owned()], async || {
        notes(&service, &sleeper).await
    })
    .await;
    world.until(&last, "asleep", |run| run["open"][0]["waits_for"] == "time").await;
    eventually_eq("effects", effects + 3, async || count(&service, "notes").await).await;
    assert_eq!(world.get("/v1/runs?key=a").await["runs"].as_array().unwrap().len(), 1);
    assert_eq!(notes(&service, &old).await, ["Fly"]);
    assert_eq!(world.get("/v1/parked").await["messages"], json!([]));
}

async fn the_sql_inbox_drops_what_it_pruned() {
    let backing = testkit::Backing::new(Mode::Real).await;
    let db = service_db(&backing).await;
    db.execute_unprepared(include_str!("../../docs/sql/command_inbox_functions.sql"))
        .await
        .unwrap();
    let admit = async |run: &str, sequence: u32, phase: &str| {
        let sql = format!(
            "SELECT ruling FROM sagamill_command_admit('{run}', 's', {sequence}, '{phase}', false, reply_to => 'r')"
        );
        rows::<String>(&db, &sql).await.remove(0)
    };
    for run in ["01", "02"] {
        assert_eq!(admit(run, 1, "action").await, "run");
        db.execute_unprepared(&format!(
            "SELECT sagamill_command_record('{run}', 's', 1, 'action', 'succeeded', '{{}}')"
        ))
        .await
        .unwrap();
    }
    db.execute_unprepared("CALL sagamill_command_prune('r', '02')").await.unwrap();
    assert_eq!(count(&db, "sagamill_command_inbox").await, 1);
    assert_eq!(
        [admit("01", 1, "action").await, admit("02", 2, "compensation").await],
        ["drop", "run"]
    );
}
