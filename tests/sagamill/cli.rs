//! The commands that talk to a server, and the settings file.

use std::process::{Command, Stdio};

use sagamill::message::Record;
use serde_json::{Value, json};
use testkit::{Mode, eventually, eventually_eq, free_port};

use crate::access::{self, guarded};
use crate::api::{APPROVAL, ECHO};
use crate::fixtures::{BENCHMARK, World, event, sagamill};

/// Stuck as soon as its one step is rejected.
const FRAGILE: &str = "
saga: fragile
steps:
  - {step: announce, publish: Begun, topic: news, with: {}}
  - {step: ship, participant: post, action: Ship, stand_in: {reject_when: '${true}'}}
output: ${steps.ship}
";

#[derive(Debug)]
struct Said {
    code: i32,
    out: String,
    err: String,
}

impl Said {
    async fn by(command: Command) -> Self {
        let output = tokio::process::Command::from(command).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    fn expect(self, code: i32, words: &[&str]) -> Self {
        let has = |word: &&str| self.out.contains(word) || self.err.contains(word);
        assert!(
            self.code == code && words.iter().all(has),
            "expected {code} and {words:?}: {self:#?}"
        );
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    fn id(&self) -> String {
        self.json()["id"].as_str().unwrap().into()
    }
}

fn client(world: &World, args: &[&str]) -> Command {
    let mut command = sagamill(&world.backing, args);
    command.env("SAGAMILL_SERVER", &world.base);
    command
}

async fn run(world: &World, args: &[&str]) -> Said {
    Said::by(client(world, args)).await
}

#[tokio::test]
async fn a_run_is_started_from_its_example_an_argument_a_file_or_a_pipe() {
    let world = World::new(Mode::Embedded, &[ECHO]).await;
    let page = format!("{}/#/runs/", world.base);
    run(&world, &["start", "--wait"])
        .await
        .expect(0, &["completed", "sample", &page, "sagamill show"]);

    let input = r#"{"key": "k", "price": 1.10000000000000000001}"#;
    let file = world.backing.folder().join("input.json");
    std::fs::write(&file, format!("\u{feff}{input}\r\n")).unwrap();
    let start =
        |input| client(&world, &["start", "echo", input, "--json", "--idempotency-key", "раз"]);
    let mut piped = start("-");
    piped.stdin(std::fs::File::open(file).unwrap());
    let first = Said::by(start(input)).await.expect(0, &["1.10000000000000000001"]).id();
    for command in [start("@input.json"), piped] {
        assert_eq!(Said::by(command).await.expect(0, &[]).id(), first);
    }

    run(&world, &["start", "ehco"]).await.expect(1, &["no saga \"ehco\"", "has echo"]);
    run(&world, &["start", "echo", "{"]).await.expect(1, &["the input: not valid JSON"]);
    run(&world, &["start", "echo", "@missing"]).await.expect(1, &["cannot open \"missing\""]);
    run(&world, &["start", "echo", r#"{"key": 1}"#]).await.expect(1, &["/key"]);

    let newest = run(&world, &["list", "--limit", "1", "--json"]).await.json();
    assert_eq!(newest["runs"][0]["id"], first);
    let rest = run(&world, &["list", "--cursor", newest["next_cursor"].as_str().unwrap()]).await;
    assert_eq!(rest.expect(0, &["sample"]).out.lines().count(), 2);
    run(&world, &["list", "--status", "stuck"]).await.expect(0, &["No runs."]);
}

#[tokio::test]
async fn the_exit_code_tells_how_a_wait_ended_and_verbs_repair_a_run() {
    let world = World::new(Mode::Embedded, &[BENCHMARK, FRAGILE, APPROVAL]).await;
    world.stand_in(&["all"]);
    run(&world, &["start"]).await.expect(1, &["approval, benchmark, fragile"]);
    run(&world, &["start", "benchmark", r#"{"playerId": "p", "reject": true}"#, "--wait"])
        .await
        .expect(3, &["compensated"]);

    let waiting = run(
        &world,
        &["start", "approval", r#"{"key": "k"}"#, "--wait", "--timeout", "1s", "--json"],
    )
    .await
    .expect(5, &[]);
    assert_eq!(waiting.err, "", "progress is only for a terminal");
    run(&world, &["show", &waiting.id()]).await.expect(0, &["Approved about k on", "--wait"]);
    run(&world, &["retry", &waiting.id()]).await.expect(1, &["only a stuck run"]);
    run(&world, &["cancel", &waiting.id(), "--wait"]).await.expect(3, &["cancelled by anonymous"]);

    let stuck =
        async || run(&world, &["start", "fragile", "--wait", "--json"]).await.expect(4, &[]).id();
    let id = stuck().await;
    run(&world, &["retry", &id, "--wait"])
        .await
        .expect(4, &[&format!("sagamill retry|resolve|abandon {id}")]);
    run(&world, &["give-up", &id]).await.expect(1, &["no command is waiting"]);
    run(
        &world,
        &["resolve", &id, "--data", r#"{"parcel": 7}"#, "--note", "sent by hand", "--wait"],
    )
    .await
    .expect(0, &["completed"]);
    run(&world, &["show", &id])
        .await
        .expect(0, &[r#"{"parcel":7}"#, "resolve by anonymous, sent by hand"]);
    assert_eq!(
        run(&world, &["show", &id, "--json"]).await.json()["history"][0]["kind"],
        "accepted"
    );
    run(&world, &["abandon", &stuck().await, "--force"]).await.expect(0, &["abandoned"]);
    run(&world, &["audit"]).await.expect(0, &["sent by hand", "refused"]);
}

#[tokio::test]
async fn parked_messages_and_gaps_are_listed_and_dealt_with() {
    let triggered = format!("{ECHO}trigger: {{event: Asked, topic: asks, from: earliest}}");
    let world = World::new(Mode::Embedded, &[&triggered]).await;
    let kafka = world.kafka();
    kafka.await_topics(&["asks".into()]).await;
    let asked = |sequence| event("asks", "k", sequence, "Asked", json!({"key": "k"}));
    for record in [
        asked(1),
        asked(3),
        Record { topic: "asks".into(), value: b"junk".into(), ..Record::default() },
    ] {
        kafka.send(&record).await.unwrap();
    }
    let first = async |command, field| {
        eventually(command, async || {
            run(&world, &[command, "--json"]).await.json()[field].get(0).cloned()
        })
        .await
    };
    let (gap, message) = (first("gaps", "gaps").await, first("parked", "messages").await);
    let stats = world.get("/v1/stats").await;
    assert_eq!((&stats["gaps"], &stats["parked"]), (&json!(1), &json!(1)));

    let [consumer, source, id] =
        [&gap["consumer"], &gap["source"], &message["id"]].map(|it| it.as_str().unwrap());
    run(&world, &["gaps", "list"]).await.expect(0, &[source, "gaps skip"]);
    run(&world, &["gaps", "skip", consumer, source, "1"]).await.expect(1, &["not open"]);
    run(&world, &["gaps", "skip", consumer, source, "2", "--note", "lost"])
        .await
        .expect(0, &["skipped"]);
    eventually_eq("the held event's run", json!(2), async || {
        world.get("/v1/stats").await["runs"]["completed"].clone()
    })
    .await;
    run(&world, &["parked"]).await.expect(0, &[id, "parked replay"]);
    run(&world, &["parked", "replay", id]).await.expect(0, &["tried again"]);
    assert_eq!(run(&world, &["parked", "discard", id, "--json"]).await.json()["id"], id);

    let audit = run(&world, &["audit", "--json"]).await.json();
    let deeds =
        audit["actions"].as_array().unwrap().iter().map(|it| json!([it["action"], it["outcome"]]));
    let expected =
        json!([["discard", "done"], ["replay", "done"], ["skip", "done"], ["skip", "refused"]]);
    assert_eq!(Value::from_iter(deeds), expected);
    let metrics = world.get("/metrics").await;
    assert!(
        metrics.as_str().unwrap().contains("sagamill_runs_started_total{saga=\"echo\"} 2\n"),
        "{metrics}"
    );
}

#[tokio::test]
async fn users_text_cannot_steer_the_terminal_and_a_closed_pipe_is_no_error() {
    let world = World::new(Mode::Embedded, &[APPROVAL]).await;
    let text = "a\u{1b}[2J\u{9b}1m\u{202e}\r\n名";
    let id = world.start("approval", json!({"key": text})).await;
    let commands: [&[&str]; 5] = [
        &["cancel", &id, "--note", text],
        &["list"],
        &["show", &id],
        &["audit"],
        &["list", "--json"],
    ];
    for args in commands {
        let said = run(&world, args).await.expect(0, &[r"a\u001b[2J\u009b1m\u202e", "名"]);
        assert!(!said.out.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{said:?}");
    }
    assert_eq!(run(&world, &["show", &id, "--json"]).await.json()["key"], text);

    run(&world, &["completions", "bash"]).await.expect(0, &["give-up", "--idempotency-key"]);
    for args in [&["list"][..], &["completions", "zsh"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = client(&world, args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let world = guarded(Mode::Embedded, &[ECHO]).await;
    let (here, away) = (&world.base, &format!("http://127.0.0.1:{}", free_port()));
    let write =
        |name: &str, text: String| std::fs::write(world.backing.folder().join(name), text).unwrap();
    let with = async |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = sagamill(&world.backing, args);
        command.envs(variables.iter().copied());
        Said::by(command).await
    };
    with(&["list", "--server", here], &[]).await.expect(7, &["SAGAMILL_API_TOKEN"]);

    let servers_own = format!(
        "token = ['operate:{}']\r\npool_size = 2\r\n[kafka-option]\r\nlinger.ms = 1",
        access::OPERATE
    );
    write(
        "sagamill.toml",
        format!("\u{feff}server = '{here}'\r\napi-token = '{}'\r\n{servers_own}", access::READ),
    );
    with(&["parked", "list"], &[]).await.expect(0, &["No messages."]);
    with(&["start", "echo"], &[]).await.expect(7, &["needs the role start"]);
    with(&["start", "echo"], &[("SAGAMILL_API_TOKEN", access::START)]).await.expect(0, &["sample"]);
    with(&["list"], &[("SAGAMILL_SERVER", away)]).await.expect(6, &["cannot reach", away]);
    with(&["list", "--server", here], &[("SAGAMILL_SERVER", away)]).await.expect(0, &["sample"]);

    write("other.toml", format!("server = '{away}'\nlog-format = 'json'"));
    let logged = [away, r#""level":"ERROR""#];
    with(&["--config", "other.toml", "list"], &[]).await.expect(6, &logged);
    with(&["gaps", "list", "--config", "other.toml"], &[]).await.expect(6, &logged);
    with(&["list"], &[("SAGAMILL_CONFIG", "other.toml")]).await.expect(6, &logged);
    with(&["list", "--config", "missing.toml"], &[]).await.expect(1, &["cannot read missing.toml"]);
    write("other.toml", "force = true".into());
    with(&["list", "--config", "other.toml"], &[]).await.expect(1, &["no setting \"force\""]);
}
