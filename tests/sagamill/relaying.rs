//! The relay, on real PostgreSQL and Kafka.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures::future::join_all;
use sagamill::message::Record;
use sagamill::participant::{Participant, Tx};
use sea_orm::{ConnectionTrait, DatabaseConnection, TransactionTrait};
use serde_json::{Value, json};
use testkit::{Backing, Mode, Process, Tap, count, eventually, eventually_eq, open, with_services};

use crate::fixtures::{Node, World, note, notes, sagamill, service_db, write_sagas};

with_services!(
    an_event_that_commits_after_a_later_one_is_still_published,
    a_row_that_cannot_be_sent_is_parked_and_takes_no_number,
    a_backlog_drains_from_an_outbox_that_was_last_analysed_empty,
    a_second_relay_takes_over_from_a_frozen_one,
    a_services_events_arrive_exactly_once_through_twenty_kills,
    a_sagas_events_arrive_exactly_once_through_twenty_kills,
    a_refused_event_spares_the_rest_of_its_transaction,
);

async fn relay(backing: &Backing, args: &[&str]) -> Process {
    let mut command = sagamill(backing, &[&["relay"], args].concat());
    command.env("SAGAMILL_DATABASE_URL", backing.database("service").await);
    Process::spawn(command)
}

const TRANSACTIONAL: [&str; 2] = ["--kafka-delivery", "transactional"];

async fn publish(db: &impl ConnectionTrait, key: &str, data: impl std::fmt::Display) {
    db.execute_unprepared(&format!("SELECT sagamill_publish('news', '{key}', 'Told', '{data}')"))
        .await
        .unwrap();
}

/// Each key's sequences and values, in the order they arrived.
fn streams(records: &[Record]) -> HashMap<String, Vec<(i64, String)>> {
    let mut streams = HashMap::<String, Vec<_>>::new();
    for record in records {
        let sequence = record.headers.get("ce_sequence").unwrap().parse().unwrap();
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        streams.entry(text(&record.key)).or_default().push((sequence, text(&record.value)));
    }
    streams
}

/// Events 1 to `last`, each with its number as its value.
fn counted(last: i64) -> Vec<(i64, String)> {
    (1..=last).map(|n| (n, n.to_string())).collect()
}

async fn an_event_that_commits_after_a_later_one_is_still_published() {
    let backing = Backing::new(Mode::Real).await;
    let (db, news) = (service_db(&backing).await, Tap::new(&backing.kafka, "news"));
    let _relay = relay(&backing, &[]).await;
    let slow = backing.connect("service").await.begin().await.unwrap();
    publish(&slow, "k", 2).await;
    publish(&db, "k", 1).await;
    news.at_least(1).await;
    slow.commit().await.unwrap();
    assert_eq!(streams(&news.at_least(2).await)["k"], counted(2));
}

async fn a_backlog_drains_from_an_outbox_that_was_last_analysed_empty() {
    let backing = Backing::new(Mode::Real).await;
    let db = service_db(&backing).await;
    let fill = |count: u32| {
        format!(
            "SELECT count(sagamill_publish('news', 'k' || n % 99, 'Told', '1')) FROM generate_series(1, {count}) AS n"
        )
    };
    for sql in [
        "ALTER TABLE sagamill_outbox SET (autovacuum_enabled = false)",
        &fill(300),
        "DELETE FROM sagamill_outbox",
        "VACUUM ANALYZE sagamill_outbox",
        &fill(100_000),
    ] {
        db.execute_unprepared(sql).await.unwrap();
    }
    let _relay = relay(&backing, &[]).await;
    eventually_eq("rows left", 0, async || count(&db, "sagamill_outbox").await).await;
    assert_eq!(count(&db, "sagamill_streams WHERE sequence IN (1010, 1011)").await, 99);
}

async fn a_row_that_cannot_be_sent_is_parked_and_takes_no_number() {
    let backing = Backing::new(Mode::Real).await;
    let (db, news) = (service_db(&backing).await, Tap::new(&backing.kafka, "news"));
    assert!(
        db.execute_unprepared("SELECT sagamill_publish('news', 'k', 'Told', '{oops')")
            .await
            .is_err()
    );
    db.execute_unprepared(
        "INSERT INTO sagamill_outbox (topic, key, type, data, headers) VALUES
         ('news', 'k', 'Told', repeat('1', 600000), '{}'), ('no such/topic', 'k', 'Told', '0', '{}'),
         ('news', 'k', 'Told', '0', '[1]'), ('news', 'k', 'Told', '1', '{\"tenant\": \"t\"}')",
    )
    .await
    .unwrap();
    let _relay = relay(&backing, &[]).await;
    let arrived = news.at_least(1).await;
    assert_eq!(
        (&streams(&arrived)["k"], arrived[0].headers.get("tenant")),
        (&counted(1), Some("t"))
    );
    eventually_eq("parked and pending rows", (3, 0), async || {
        (count(&db, "sagamill_parked").await, count(&db, "sagamill_outbox").await)
    })
    .await;
}

/// Makes every delete from the outbox wait while the returned transaction is open.
async fn hold_deletes(url: &str) -> sea_orm::DatabaseTransaction {
    let hold = open(url).await.begin().await.unwrap();
    hold.execute_unprepared("SELECT pg_advisory_xact_lock(7)").await.unwrap();
    hold
}

async fn let_deletes_be_held(db: &DatabaseConnection) {
    db.execute_unprepared(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN old; END';
         CREATE TRIGGER pause BEFORE DELETE ON sagamill_outbox FOR EACH ROW EXECUTE FUNCTION pause()",
    )
    .await
    .unwrap();
}

async fn until_a_delete_waits(db: &DatabaseConnection) {
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    eventually("a delete to wait", async || (count(db, waiting).await > 0).then_some(())).await;
}

async fn a_second_relay_takes_over_from_a_frozen_one() {
    let world = World::new(Mode::Real, &[]).await;
    let (db, url) = (service_db(&world.backing).await, world.backing.database("service").await);
    let reader = world.backing.connect("reader").await;
    reader
        .execute_unprepared("CREATE TABLE notes (place bigint, about text, what text)")
        .await
        .unwrap();
    let apply = async |tx: Tx, told: Value| {
        note(&tx, &told["key"].to_string(), &told["n"].to_string()).await
    };
    world.serve(Participant::new("reader").on_event("news", "Told", apply), &reader);
    let publish_range = async |from: i64, to: i64| {
        let sql = format!(
            "SELECT sagamill_publish('news', k::text, 'Told', json_build_object('key', k, 'n', n)::text) FROM (SELECT * FROM generate_series({from}, {to}) n, generate_series(1, 3) k ORDER BY n) e"
        );
        db.execute_unprepared(&sql).await.unwrap();
    };
    let_deletes_be_held(&db).await;
    let (hold, first) = (hold_deletes(&url).await, relay(&world.backing, &[]).await);
    publish_range(1, 50).await;
    until_a_delete_waits(&db).await;
    first.signal("STOP");
    hold.rollback().await.unwrap();
    let _second = relay(&world.backing, &[]).await;
    publish_range(51, 100).await;
    eventually_eq("pending rows", 0, async || count(&db, "sagamill_outbox").await).await;
    first.signal("CONT");
    publish_range(101, 150).await;
    for key in ["1", "2", "3"] {
        eventually_eq("applied events", (1..=150).map(|n| n.to_string()).collect(), async || {
            notes(&reader, key).await
        })
        .await;
    }
}

/// Every other kill comes after Kafka's commit and before the delete from the outbox.
async fn kill_twenty_times(process: &mut Process, url: &str, news: &Tap) {
    let db = open(url).await;
    let_deletes_be_held(&db).await;
    for round in 0..20 {
        let before = news.seen().len();
        news.at_least(before + 10 + round).await;
        if round % 2 == 0 {
            let hold = hold_deletes(url).await;
            until_a_delete_waits(&db).await;
            process.kill();
            hold.rollback().await.unwrap();
        }
        process.kill();
        // Only to spare the test the wait for the lease to run out.
        db.execute_unprepared("DELETE FROM sagamill_leases WHERE name = 'relay'").await.unwrap();
        process.restart();
    }
}

async fn a_services_events_arrive_exactly_once_through_twenty_kills() {
    let backing = Backing::new(Mode::Real).await;
    let (db, news, calm) =
        (service_db(&backing).await, Tap::new(&backing.kafka, "news"), AtomicBool::new(false));
    let (url, mut relay) =
        (backing.database("service").await, relay(&backing, &TRANSACTIONAL).await);
    let writer = async |key: &'static str| {
        let mut last = 0;
        while !calm.load(SeqCst) {
            let doomed = db.begin().await.unwrap();
            publish(&doomed, key, -1).await;
            doomed.rollback().await.unwrap();
            last += 1;
            publish(&db, key, last).await;
            eventually("the relay to keep up", async || {
                (count(&db, "sagamill_outbox").await < 200).then_some(())
            })
            .await;
        }
        (key.to_owned(), counted(last))
    };
    let killer = async {
        kill_twenty_times(&mut relay, &url, &news).await;
        calm.store(true, SeqCst);
    };
    let (written, ()) = tokio::join!(join_all(["a", "b", "c"].map(writer)), killer);
    eventually_eq("pending rows", 0, async || count(&db, "sagamill_outbox").await).await;
    let total = written.iter().map(|(_, events)| events.len()).sum();
    assert_eq!(streams(&news.at_least(total).await), HashMap::from_iter(written));
}

async fn a_sagas_events_arrive_exactly_once_through_twenty_kills() {
    let backing = Backing::new(Mode::Real).await;
    write_sagas(
        backing.folder(),
        &[
            "{saga: tell, key: '${input.key}', steps: [{step: tell, publish: Told, topic: news, with: '${input.n}'}]}",
        ],
    );
    let (news, calm, url) = (
        Tap::new(&backing.kafka, "news"),
        AtomicBool::new(false),
        backing.database("orchestrator").await,
    );
    let Node { api, mut process } = Node::serve(&backing, &TRANSACTIONAL).await.ready().await;
    let client = async |key: u32| {
        let mut last = 0;
        while !calm.load(SeqCst) {
            last += 1;
            let id = api
                .start_once("tell", &format!("{key}-{last}"), json!({"key": key, "n": last}))
                .await;
            api.until_status(&id, "completed").await;
        }
        (key.to_string(), counted(last))
    };
    let killer = async {
        kill_twenty_times(&mut process, &url, &news).await;
        calm.store(true, SeqCst);
    };
    let (written, ()) = tokio::join!(join_all((0..16).map(client)), killer);
    let db = open(&url).await;
    eventually_eq("pending rows", 0, async || count(&db, "sagamill_outbox").await).await;
    let total = written.iter().map(|(_, events)| events.len()).sum();
    assert_eq!(streams(&news.at_least(total).await), HashMap::from_iter(written));
}

async fn a_refused_event_spares_the_rest_of_its_transaction() {
    let backing = Backing::new(Mode::Real).await;
    let (db, kafka) =
        (service_db(&backing).await, sagamill::kafka::Kafka::new(backing.kafka.clone()).unwrap());
    kafka.ensure_topics(&["news".into()], &[("max.message.bytes", "20000")]).await.unwrap();
    for data in ["1", &"2".repeat(30_000), "3"] {
        publish(&db, "k", data).await;
    }
    let (_relay, news) = (relay(&backing, &TRANSACTIONAL).await, Tap::new(&backing.kafka, "news"));
    assert_eq!(
        streams(&news.at_least(3).await)["k"],
        [(1, "1".into()), (2, "{}".into()), (3, "3".into())]
    );
    assert_eq!(count(&db, "sagamill_parked").await, 1);
}
