//! Keeps `docs/participants.md` and `docs/sql` true.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sagamill::inbox::{Delivery, Entry, Ruling};
use sagamill::message::{Failure, Json, Outcome, Phase, Sequence};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, Statement, Value};

use crate::shop::{Shop, folder};

testkit::with_services!(
    the_sql_in_the_manual_runs,
    the_sql_command_inbox_rules_as_the_library_does
);

fn docs() -> PathBuf {
    folder().join("../../docs")
}

fn manual() -> String {
    fs::read_to_string(docs().join("participants.md")).unwrap()
}

fn code_blocks(language: &str) -> Vec<String> {
    let (manual, opening) = (manual(), format!("{language}\n"));
    let blocks = manual.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(&opening)).map(String::from).collect()
}

/// The SQL files that the manual links to, in the order that it gives.
fn sql_files() -> Vec<PathBuf> {
    let manual = manual();
    let rows = manual.lines().filter(|line| line.starts_with("| ["));
    let links = rows.filter_map(|row| row.split(['(', ')']).find(|link| link.ends_with(".sql")));
    links.map(|link| docs().join(link).canonicalize().unwrap()).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn the_manual_quotes_code_that_the_services_run() {
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    for (language, sources) in [("java", "stock/src"), ("python", "mail/src"), ("rust", "src")] {
        let files = files_under(&folder().join(sources));
        let code: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
        let (code, blocks) = (squeeze(&code), code_blocks(language));
        assert!(!blocks.is_empty());
        for block in blocks {
            assert!(code.contains(&squeeze(&block)), "{sources} does not hold:\n{block}");
        }
    }
}

#[test]
fn the_services_migrate_with_the_very_files_that_the_manual_lists() {
    let files = ["stock/src", "mail/src"].map(|sources| files_under(&folder().join(sources)));
    let links = files.iter().flatten().filter(|file| file.is_symlink());
    let used: BTreeSet<_> = links.map(|link| link.canonicalize().unwrap()).collect();
    assert_eq!(used, sql_files().into_iter().collect());
    assert!(
        files_under(&docs().join("sql").canonicalize().unwrap())
            .iter()
            .all(|file| used.contains(file))
    );
}

async fn pasted_into_a_database(shop: &Shop) -> DatabaseConnection {
    let db = shop.db("pasted").await;
    for file in sql_files() {
        db.execute_unprepared(&fs::read_to_string(file).unwrap()).await.unwrap();
    }
    db
}

async fn the_sql_in_the_manual_runs() {
    let shop = Shop::new().await;
    let (db, blocks) = (pasted_into_a_database(&shop).await, code_blocks("sql"));
    assert!(!blocks.is_empty());
    for block in blocks {
        db.execute_unprepared(&block).await.unwrap_or_else(|error| panic!("{block}: {error}"));
    }
}

async fn call(db: &DatabaseConnection, sql: &str, values: Vec<Value>) -> sea_orm::QueryResult {
    let statement = Statement::from_sql_and_values(DbBackend::Postgres, sql, values);
    db.query_one_raw(statement).await.unwrap().unwrap()
}

async fn the_sql_command_inbox_rules_as_the_library_does() {
    let shop = Shop::new().await;
    let (db, mut random) = (pasted_into_a_database(&shop).await, fastrand::Rng::with_seed(7));
    for run in 0..100 {
        let (mut entry, external) = (Entry::default(), random.bool());
        for turn in 1..=8 {
            let delivery = Delivery {
                sequence: Sequence(random.i64(1.max(turn - 2)..=turn)),
                phase: if random.bool() { Phase::Action } else { Phase::Compensation },
                give_up: random.u8(..4) == 0,
                external,
            };
            let (run, phase) = (run.to_string(), delivery.phase.to_string());
            let place = [run.into(), "step".into(), delivery.sequence.0.into(), phase.into()];
            let with = |last: [Value; 2]| [&place[..], &last].concat();

            let admit = "SELECT * FROM sagamill_command_admit($1, $2, $3, $4, $5, $6)";
            let row = call(&db, admit, with([delivery.give_up.into(), external.into()])).await;
            let column = |name| row.try_get::<Option<String>>("", name).unwrap();
            assert_eq!(column("action_reply"), entry.effect.as_ref().map(Json::to_string));
            let ruling = entry.rule(delivery);
            let (expected, answer) = match &ruling {
                Ruling::Drop => ("drop", None),
                Ruling::Run => ("run", None),
                Ruling::Reply(outcome) => ("reply", Some((outcome.name().into(), outcome.body()))),
            };
            assert_eq!(column("ruling").unwrap(), expected, "{delivery:?} on {entry:?}");
            assert_eq!(column("outcome").zip(column("reply")), answer);

            let outcome = match random.u8(..4) {
                _ if ruling != Ruling::Run => continue,
                // The handler ended in an error, and nothing is recorded.
                0 => continue,
                1 => Outcome::Rejected(Failure::new("no", turn.to_string())),
                _ => Outcome::Succeeded(Json::encode(&turn).unwrap()),
            };
            entry.record(delivery, &outcome);
            let record = "SELECT sagamill_command_record($1, $2, $3, $4, $5, $6)";
            call(&db, record, with([outcome.name().into(), outcome.body().into()])).await;
        }
    }
}
