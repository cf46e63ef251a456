//! The participant library behind the orchestrator, with messages lost, late and repeated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use sagamill::message::{Command, Headers, Record, header};
use sagamill::participant::{Answer, Call, Participant, Tx, reject};
use serde_json::{Value, json};
use testkit::{Mode, count, eventually, eventually_eq, in_both_modes, rows};

use crate::fixtures::{World, note, note_command, notes, service_db};

in_both_modes!(
    a_command_sent_before_its_participant_ever_joined_is_handled,
    an_action_whose_replies_are_lost_is_compensated,
    an_action_that_comes_after_its_compensation_has_no_effect,
    replies_at_the_very_deadline_leave_each_run_whole,
    a_failing_compensation_is_stuck_until_retried,
    a_silent_pivot_is_given_up_and_happens_at_most_once,
    an_external_action_that_only_ever_erred_is_compensated,
    an_unreadable_command_is_parked_and_blocks_nothing,
    one_handlers_trouble_spares_the_rest_of_its_batch,
);

fn saga(defaults: &str, participant: &str) -> String {
    format!(
        "saga: trip
defaults: {{{defaults}, backoff: 20ms}}
steps:
  - {{step: flight, participant: {participant}, action: Fly, compensation: Unfly}}
  - {{step: hotel, participant: {participant}, action: Stay, compensation: Unstay}}
  - {{step: pay, participant: {participant}, action: Pay, pivot: true}}"
    )
}

fn agency() -> Participant {
    ["Fly", "Unfly", "Stay", "Unstay", "Pay"]
        .iter()
        .fold(Participant::new("agency"), |agency, name| agency.handle(name, note_command))
}

async fn a_command_sent_before_its_participant_ever_joined_is_handled(mode: Mode) {
    let world = World::new(mode, &[&saga("timeout: 5m", "agency")]).await;
    let id = world.start("trip", json!({})).await;
    world.puppet("agency").next().await;
    let db = service_db(&world.backing).await;
    world.serve(agency(), &db);
    assert_eq!(world.until_status(&id, "completed").await["steps"][0]["attempts"], 1);
    assert_eq!(notes(&db, &id).await, ["Fly", "Stay", "Pay"]);
}

/// Plays runs until one gets through, so that joining groups costs the test's run no attempts.
async fn warm_up(world: &World) {
    eventually("a run to complete", async || {
        let id = world.start("trip", json!({"warm": true})).await;
        let ended = world
            .until(&id, "settled", |run| run["ended_at"].is_string() || run["status"] == "stuck")
            .await;
        (ended["status"] == "completed").then_some(())
    })
    .await;
}

fn is_real(record: &Record, name: &str) -> bool {
    record.headers.get(header::TYPE) == Some(name) && !record.value.starts_with(br#"{"warm""#)
}

async fn an_action_whose_replies_are_lost_is_compensated(mode: Mode) {
    let world = World::new(mode, &[&saga("timeout: 700ms, attempts: 3", "front")]).await;
    let (db, void) = (service_db(&world.backing).await, world.backing.kafka.topic_name("void"));
    world.kafka().await_topics(&["void".into()]).await;
    world.serve(agency(), &db);
    let _meddler = world.meddle("front", "agency", move |record| {
        if is_real(record, "Stay") {
            record.headers.push(header::REPLY_TO, &void);
        }
        Duration::ZERO
    });
    warm_up(&world).await;
    let id = world.start("trip", json!({})).await;
    let run = world.until_status(&id, "compensated").await;
    assert_eq!(
        (&run["reason"]["kind"], &run["steps"][1]["attempts"]),
        (&json!("timeout"), &json!(3))
    );
    assert_eq!(notes(&db, &id).await, ["Fly", "Stay", "Unstay", "Unfly"]);
}

async fn an_action_that_comes_after_its_compensation_has_no_effect(mode: Mode) {
    let world = World::new(mode, &[&saga("timeout: 500ms, attempts: 1", "front")]).await;
    let (db, front) = (service_db(&world.backing).await, world.puppet("front"));
    world.serve(agency().workers(1), &db);
    let id = world.start("trip", json!({})).await;
    let (action, compensation) = (front.expect("Fly").await, front.expect("Unfly").await);
    let pass_on = async |record: Record| {
        front.tap.kafka.send(&Record { topic: "agency.commands".into(), ..record }).await.unwrap()
    };
    world.kafka().await_topics(&["agency.commands".into()]).await;
    pass_on(compensation.record).await;
    world.until_status(&id, "compensated").await;
    pass_on(action.record.clone()).await;
    pass_on(Record {
        headers: action.record.headers.clone().with(header::RUN, "behind"),
        ..action.record
    })
    .await;
    eventually_eq("the command behind it", vec!["Fly".to_owned()], async || {
        notes(&db, "behind").await
    })
    .await;
    assert_eq!(notes(&db, &id).await, Vec::<String>::new());
}

async fn replies_at_the_very_deadline_leave_each_run_whole(mode: Mode) {
    let saga = "{saga: trip, steps: [{step: flight, participant: front, action: Fly, compensation: Unfly, timeout: 400ms, attempts: 1, backoff: 20ms}]}";
    let world = World::new(mode, &[saga]).await;
    let (db, mut random) = (service_db(&world.backing).await, fastrand::Rng::with_seed(12));
    world.serve(agency(), &db);
    let late = move |record: &mut Record| {
        Duration::from_millis(if is_real(record, "Fly") { random.u64(100..1300) } else { 0 })
    };
    let _meddler = world.meddle("front", "agency", late);
    warm_up(&world).await;
    let waiting =
        || world.request(reqwest::Method::POST, "/v1/sagas/trip/runs").header("Prefer", "wait=80");
    let runs: Vec<(u16, Value)> = futures::stream::iter(0..1000)
        .map(|_| testkit::Api::send(waiting()))
        .buffer_unordered(150)
        .collect()
        .await;
    let all: Vec<(String, String)> =
        rows(&db, "SELECT about, what FROM notes ORDER BY place").await;
    let mut statuses = std::collections::BTreeSet::new();
    for (_, run) in &runs {
        let effects: Vec<&str> = all
            .iter()
            .filter(|(about, _)| run["id"] == *about)
            .map(|(_, what)| what.as_str())
            .collect();
        let status = run["status"].as_str().unwrap();
        assert!(
            matches!(
                (status, effects.as_slice()),
                ("completed", ["Fly"]) | ("compensated", [] | ["Fly", "Unfly"])
            ),
            "{status} with {effects:?}"
        );
        statuses.insert(status);
    }
    assert_eq!(statuses.len(), 2, "replies should fall on both sides of the deadline");
}

async fn a_failing_compensation_is_stuck_until_retried(mode: Mode) {
    let world = World::new(mode, &[&saga("timeout: 5m, attempts: 2", "agency")]).await;
    let (db, broken) = (service_db(&world.backing).await, Arc::new(AtomicBool::new(true)));
    let still_broken = broken.clone();
    let unstay = move |tx: Tx, data: Value| {
        let broken = still_broken.load(SeqCst);
        async move {
            note_command(tx, data).await?;
            if broken { reject("locked", "the booking is locked") } else { Ok(()) }
        }
    };
    world.serve(
        agency()
            .handle("Unstay", unstay)
            .handle("Pay", async |_, _: Value| reject::<()>("poor", "no funds")),
        &db,
    );
    let id = world.start("trip", json!({})).await;
    let stuck = world.until_status(&id, "stuck").await;
    assert_eq!(
        stuck["reason"],
        json!({"kind": "rejected", "step": "hotel", "code": "locked", "message": "the booking is locked"})
    );
    assert_eq!(world.get("/v1/runs?status=stuck").await["runs"][0]["id"], id);
    broken.store(false, SeqCst);
    assert_eq!(
        world.post(&format!("/v1/runs/{id}/retry"), json!({"note": "unlocked"})).await.0,
        200
    );
    assert_eq!(world.until_status(&id, "compensated").await["reason"]["code"], "poor");
    assert_eq!(notes(&db, &id).await, ["Fly", "Stay", "Unstay", "Unfly"]);
}

async fn a_silent_pivot_is_given_up_and_happens_at_most_once(mode: Mode) {
    let saga = "{saga: trip, steps: [{step: pay, participant: front, action: Pay, pivot: true, timeout: 300ms, attempts: 2, backoff: 20ms}]}";
    let world = World::new(mode, &[saga]).await;
    let (db, front) = (service_db(&world.backing).await, world.puppet("front"));
    let ids = [world.start("trip", json!({})).await, world.start("trip", json!({})).await];
    for id in &ids {
        eventually("a verb to meet the run stuck", async || {
            world.until_status(id, "stuck").await;
            assert_eq!(world.post(&format!("/v1/runs/{id}/resolve"), json!({})).await.0, 409);
            (world.post(&format!("/v1/runs/{id}/give-up"), json!({})).await.0 == 200).then_some(())
        })
        .await;
        front
            .tap
            .find(|record| {
                record.headers.get(header::RUN) == Some(id)
                    && record.headers.get(header::GIVE_UP).is_some()
            })
            .await;
    }
    // The participant comes back. It reads one run's commands in order, and the other's backwards.
    let of = |id: &str| {
        front
            .tap
            .seen()
            .into_iter()
            .filter(|record| record.headers.get(header::RUN) == Some(id))
            .collect::<Vec<_>>()
    };
    world.serve(agency().workers(1), &db);
    world.kafka().await_topics(&["agency.commands".into()]).await;
    for record in of(&ids[0]).into_iter().chain(of(&ids[1]).into_iter().rev()) {
        front.tap.kafka.send(&Record { topic: "agency.commands".into(), ..record }).await.unwrap();
    }
    world.until_status(&ids[0], "completed").await;
    world.until_status(&ids[1], "compensated").await;
    assert_eq!((notes(&db, &ids[0]).await.len(), notes(&db, &ids[1]).await.len()), (1, 0));
}

async fn an_external_action_that_only_ever_erred_is_compensated(mode: Mode) {
    let world = World::new(mode, &[&saga("timeout: 5m, attempts: 3", "agency")]).await;
    let (db, vendor) =
        (service_db(&world.backing).await, Arc::new(parking_lot::Mutex::new(Vec::new())));
    let call_vendor = |outcome: fn() -> Answer<()>| {
        let vendor = vendor.clone();
        move |call: Call, _: Value| {
            assert_eq!(call.action_reply::<Value>().unwrap(), None);
            vendor.lock().push((call.command().name.clone(), call.id().to_owned()));
            async move { outcome() }
        }
    };
    let fly = call_vendor(|| Err(anyhow::anyhow!("the vendor's answer was lost").into()));
    world.serve(
        Participant::new("agency")
            .handle_external("Fly", fly)
            .handle_external("Unfly", call_vendor(|| Ok(()))),
        &db,
    );
    assert_eq!(world.play("trip", json!({})).await["status"], "compensated");
    let mut calls = vendor.lock().clone();
    assert_eq!(calls.len(), 4);
    calls.dedup();
    assert_eq!(
        calls.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        ["Fly", "Unfly"],
        "one idempotency key for every attempt"
    );
}

async fn an_unreadable_command_is_parked_and_blocks_nothing(mode: Mode) {
    let world = World::new(
        mode,
        &[&saga("timeout: 5m", "agency").replace("defaults", "key: one\ndefaults")],
    )
    .await;
    let (db, kafka) = (service_db(&world.backing).await, world.kafka());
    let junk = Record {
        topic: "agency.commands".into(),
        key: b"one".into(),
        headers: Headers::default(),
        value: vec![0xff; 9],
    };
    kafka.await_topics(std::slice::from_ref(&junk.topic)).await;
    kafka.send(&junk).await.unwrap();
    world.serve(agency(), &db);
    assert_eq!(world.play("trip", json!({})).await["status"], "completed");
    let parked = sagamill::parked::list(&db, None, 10, 100).await.unwrap();
    assert_eq!(parked.iter().map(|it| &it.record).collect::<Vec<_>>(), [&junk]);
    assert!(Command::read(junk).is_err());
}

async fn one_handlers_trouble_spares_the_rest_of_its_batch(mode: Mode) {
    let saga = "{saga: trip, steps: [{step: flight, participant: agency, action: Fly, compensation: Unfly, timeout: 5m, attempts: 1}]}";
    let world = World::new(mode, &[saga]).await;
    let db = service_db(&world.backing).await;
    let kinds =
        ["fine", "reject", "fine", "error", "panic", "fine", "swallow", "fine", "stall", "slow"];
    let ids = join_all(kinds.map(|kind| world.start("trip", json!(kind)))).await;
    world.tap("agency.commands").at_least(kinds.len()).await;
    let fly = move |tx: Tx, kind: String| async move {
        use sea_orm::ConnectionTrait;
        note(&tx, &tx.call()?.command().run, "Fly").await?;
        let refused = "INSERT INTO notes VALUES (NULL, NULL, NULL)";
        match kind.as_str() {
            "reject" => return reject("no", "no"),
            "error" => tx.execute_unprepared(refused).await.map(drop)?,
            "swallow" => drop(tx.execute_unprepared(refused).await),
            "panic" => panic!("a handler's bug"),
            "stall" => std::future::pending().await,
            "slow" => tx.execute_unprepared("SELECT pg_sleep(600)").await.map(drop)?,
            _ => {}
        }
        Ok(())
    };
    world.serve(agency().handle("Fly", fly).handler_timeout(Duration::from_secs(2)), &db);
    for (kind, id) in kinds.iter().zip(&ids) {
        // SQLite's transactions outlive a failed statement, and PostgreSQL's do not.
        let succeeds = *kind == "fine" || *kind == "swallow" && mode == Mode::Embedded;
        assert_eq!(
            world.finished(id).await["status"],
            if succeeds { "completed" } else { "compensated" },
            "{kind}"
        );
        assert_eq!(
            count(&db, &format!("notes WHERE about = '{id}'")).await,
            i64::from(succeeds),
            "{kind}"
        );
    }
}
