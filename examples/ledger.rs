//! The three participants of `bench/sagas/benchmark.yaml`, in one process. Each command writes
//! one row behind the inbox, and nothing in the table itself stops a second. The benchmark and
//! the crash tests count those rows.

use clap::Parser;
use sagamill::kafka::KafkaSettings;
use sagamill::participant::{self, Answer, DatabaseSettings, Participant, Tx, reject};
use sea_orm::{ConnectionTrait, Statement};

#[derive(Parser)]
struct Settings {
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    kafka: KafkaSettings,
}

#[derive(serde::Deserialize)]
struct Player {
    #[serde(default)]
    reject: bool,
}

async fn record(tx: Tx, player: Player) -> Answer<()> {
    let command = tx.call()?.command();
    let insert = "INSERT INTO effects (run, command) VALUES ($1, $2)";
    let values = [command.run.clone().into(), command.name.clone().into()];
    tx.execute_raw(Statement::from_sql_and_values(tx.get_database_backend(), insert, values))
        .await?;
    if player.reject && command.name == "EnrolInRanking" {
        return reject("refused", "the input asks for a rejection");
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    sagamill::telemetry::init_logging();
    let Settings { database, kafka } = Settings::parse();
    let (db, stop) = (participant::connect(&database).await?, participant::stop_on_signal());
    db.execute_unprepared(
        "CREATE TABLE IF NOT EXISTS effects (run text NOT NULL, command text NOT NULL)",
    )
    .await?;
    let serve = |name: &str, action: &str, compensation: &str| {
        let participant =
            Participant::new(name).handle(action, record).handle(compensation, record);
        participant.instance("ledger").run(db.clone(), kafka.clone(), stop.clone())
    };
    tokio::try_join!(
        serve("seats", "ReserveSeat", "ReleaseSeat"),
        serve("accounts", "OpenAccount", "CloseAccount"),
        serve("ranking", "EnrolInRanking", "LeaveRanking"),
    )
    .map(drop)
}
