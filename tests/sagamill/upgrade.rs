//! What an earlier release stored.

use sagamill_migration::OrchestratorMigrator;
use sea_orm::ConnectionTrait;
use sea_orm_migration::MigratorTrait;
use serde_json::json;
use testkit::{Backing, Mode, with_services};

use crate::fixtures::{BENCHMARK, World};

with_services!(runs_that_0_1_0_left_half_done_are_finished);

/// The rows are from a node that had finished one run when it lost Kafka, and then accepted two
/// more on the same key.
async fn runs_that_0_1_0_left_half_done_are_finished() {
    let mut world = World::stopped(Backing::new(Mode::Real).await, &[BENCHMARK]).await;
    let db = world.db().await;
    OrchestratorMigrator::up(&db, Some(5)).await.unwrap();
    db.execute_unprepared(include_str!("stored/0.1.0.sql")).await.unwrap();
    world.settings.engine.retention = std::time::Duration::from_hours(24 * 365 * 50);
    world.launch().await;
    let commands = world.tap("seats.commands");
    world.stand_in(&["all"]);

    let mut endings = Vec::new();
    for run in world.get("/v1/runs").await["runs"].as_array().unwrap().iter().rev() {
        let run = world.finished(run["id"].as_str().unwrap()).await;
        endings.push(json!([run["input"]["order"], run["status"], run["steps"][0]["data"]]));
    }
    let reply = json!({"ok": true});
    assert_eq!(
        json!(endings),
        json!([[1, "completed", reply], [2, "compensated", reply], [3, "completed", reply]])
    );
    let sent = commands.at_least(3).await;
    let sequences =
        sent.iter().map(|record| record.headers.get("ce_sequence").unwrap().parse().unwrap());
    assert_eq!(
        sequences.collect::<std::collections::BTreeSet<u8>>(),
        [2, 3, 4].into(),
        "the key's stream goes on"
    );
}
