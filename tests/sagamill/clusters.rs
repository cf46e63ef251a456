//! Clusters as companies run them: encrypted, and with topics that others create.

use serde_json::json;
use testkit::{Backing, Mode, Process, count, service, with_services};

use crate::fixtures::{Node, World, sagamill, write_sagas};

with_services!(
    everything_connects_over_tls_and_kafka_with_scram,
    existing_topics_are_used_and_none_is_created
);

async fn everything_connects_over_tls_and_kafka_with_scram() {
    let backing = Backing::with_brokers(Mode::Real, service("SAGAMILL_TEST_SASL_BROKERS"));
    let (authority, password) =
        (service("SAGAMILL_TEST_CA_FILE"), service("SAGAMILL_TEST_SASL_PASSWORD"));
    let database = backing
        .database("orchestrator")
        .await
        .replace("sslmode=disable", &format!("sslmode=verify-full&sslrootcert={authority}"));
    let settings = format!(
        "database_url = {database:?}\n[kafka_option]\nsecurity.protocol = 'SASL_SSL'\nsasl.mechanism = 'SCRAM-SHA-512'\n\
         sasl.username = {:?}\nsasl.password = {password:?}\nssl.ca.location = {authority:?}\n",
        service("SAGAMILL_TEST_SASL_USER"),
    );
    std::fs::write(backing.folder().join("sagamill.toml"), settings).unwrap();
    write_sagas(backing.folder(), &[crate::fixtures::BENCHMARK]);
    let (node, stand_ins) = (
        Node::spawn(sagamill(&backing, &["serve"])).ready().await,
        Process::spawn(sagamill(&backing, &["stand-in"])),
    );
    assert_eq!(
        node.play("benchmark", json!({"playerId": 1, "reject": false})).await["status"],
        "completed"
    );
    let encrypted =
        "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND datname = current_database()";
    assert!(count(&backing.connect("orchestrator").await, encrypted).await > 0);
    assert!(!(node.process.log() + &stand_ins.log()).contains(&password));
}

async fn existing_topics_are_used_and_none_is_created() {
    let saga =
        "{saga: ask, steps: [{step: ask, participant: desk, action: Ask, compensation: none}]}";
    let mut world = World::stopped(Backing::new(Mode::Real).await, &[saga]).await;
    let (admin, legacy) = (world.kafka(), world.puppet("legacy"));
    admin.await_topics(&["sagamill.replies".into()]).await;
    world.backing.kafka.create_topics = false;
    world.backing.kafka.topic =
        vec![("desk.commands".into(), admin.settings().topic_name("legacy.commands"))];
    write_sagas(
        world.backing.folder(),
        &[saga, &saga.replace("saga: ask", "saga: lost").replace("desk", "nobody")],
    );
    world.launch().await;
    let (lost, asked) = (world.start("lost", json!({})).await, world.start("ask", json!({})).await);
    legacy.succeed(&legacy.next().await, json!({})).await;
    world.until_status(&asked, "completed").await;
    assert_eq!(
        admin.partition_counts(&["desk.commands".into(), "nobody.commands".into()]).await.unwrap(),
        [0, 0]
    );
    assert_eq!(world.run(&lost).await["steps"][0]["attempts"], 1);
}
