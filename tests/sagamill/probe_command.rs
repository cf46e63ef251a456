//! The command around the probe. The shop's tests try its rules on real and flawed participants.

use std::sync::atomic::{AtomicU32, Ordering};

use sagamill::kafka::Kafka;
use sagamill::participant::{Answer, CancellationToken, Participant, Tx, reject};
use serde_json::Value;
use testkit::{Backing, Mode};

use crate::fixtures::sagamill;

const SAGA: &str = "
saga: booking
example: {room: free}
steps:
  - {step: hold, participant: rooms, action: Hold, compensation: Free}
";

static HOLDS: AtomicU32 = AtomicU32::new(0);

async fn hold(_: Tx, data: Value) -> Answer<()> {
    HOLDS.fetch_add(1, Ordering::Relaxed);
    if data["room"] == "free" { Ok(()) } else { reject("taken", "the room is taken") }
}

/// The exit code, the standard output and the standard error.
async fn probe(backing: &Backing, args: &[&str]) -> (Option<i32>, String, String) {
    let mut command = tokio::process::Command::from(sagamill(backing, &["probe"]));
    let output = command.args(args).stdin(std::process::Stdio::null()).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_warns_needs_consent_and_exits_with_its_verdict() {
    let (backing, stop) = (Backing::new(Mode::Embedded).await, CancellationToken::new());
    let _stop = stop.clone().drop_guard();
    std::fs::write(backing.folder().join("booking.yaml"), SAGA).unwrap();
    let db = backing.connect("rooms").await;
    Kafka::new(backing.kafka.clone()).unwrap().await_topics(&["rooms.commands".into()]).await;
    let free = |_: Tx, _: Value| async { Ok(()) };
    let rooms = Participant::new("rooms").handle("Hold", hold).handle("Free", free);
    tokio::spawn(rooms.run(db, backing.kafka.clone(), stop));

    let (code, _, said) = probe(&backing, &["booking.yaml"]).await;
    assert_eq!(code, Some(1));
    assert!(said.starts_with("This sends real commands") && said.contains("--yes"), "{said}");

    let (code, table, _) = probe(&backing, &["booking.yaml", "--yes"]).await;
    assert_eq!((code, table.lines().last()), (Some(0), Some("rooms passed.")), "{table}");
    assert_eq!(HOLDS.load(Ordering::Relaxed), 1);

    let flags = ["--participant=rooms", "--action=Hold", r#"--data={"room":1}"#, "-y", "--json"];
    let (code, report, _) = probe(&backing, &flags).await;
    let finding = &serde_json::from_str::<Value>(&report).unwrap()["findings"][0];
    assert_eq!((code, finding["result"].as_str()), (Some(1), Some("failed")), "{report}");
    assert!(finding["saw"].as_str().unwrap().contains("the room is taken"), "{report}");
}
