//! Writing sagas: `init`, `check`, `graph`, `schema`, and `dev` as the files change.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::{Process, eventually, free_port};

use crate::fixtures::Node;

/// A folder in which `sagamill init` has run.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let (code, said) = project.run(&["init"]);
        assert!(code == 0 && said.contains("sagamill dev --stand-in all"), "{said}");
        project
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Process::command(env!("CARGO_BIN_EXE_sagamill"));
        command.args(args).current_dir(self.0.path());
        command
    }

    /// The exit code, and all that was printed.
    fn run(&self, args: &[&str]) -> (i32, String) {
        let output = self.command(args).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    fn edit(&self, from: &str, to: &str) {
        let saga = self.read(ORDER);
        assert!(saga.contains(from), "{from}");
        self.write(ORDER, saga.replace(from, to));
    }

    async fn dev(&self) -> Node {
        let port = free_port().to_string();
        let node = Node::spawn(self.command(&["dev", "--stand-in", "all", "--broker-port", &port]));
        says(&node, "sagamill start order --wait --server http://").await;
        node.ready().await
    }
}

const ORDER: &str = "sagas/order.yaml";

async fn says(node: &Node, text: &str) {
    eventually(text, async || node.process.log().contains(text).then_some(())).await;
}

fn order(amount: u32) -> Value {
    json!({"order_id": "o-1", "sku": "pen", "amount": amount})
}

#[tokio::test]
async fn a_new_project_completes_one_order_and_undoes_another() {
    let project = Project::new();
    let node = project.dev().await;
    assert_eq!(
        node.play("order", order(1200)).await["output"],
        json!({"reservation": "r-1", "receipt": "p-1"})
    );
    let undone = node.play("order", order(9000)).await;
    assert_eq!([&undone["status"], &undone["steps"][0]["status"]], ["compensated"; 2]);

    let (code, said) = project.run(&["dev"]);
    assert!(code == 1 && said.contains("another `sagamill dev` is using .sagamill"), "{said}");
}

#[test]
fn init_overwrites_nothing_and_wires_in_the_schema() {
    let project = Project::new();
    assert!(
        project.read(ORDER).starts_with("# yaml-language-server: $schema=../saga.schema.json\n")
    );
    assert_eq!(project.run(&["schema"]), (0, project.read("saga.schema.json")));
    project.write(ORDER, "mine");
    assert_eq!(project.run(&["init"]).0, 0);
    assert_eq!(project.read(ORDER), "mine");
    assert!(project.run(&["init", "my shop"]).1.contains("cd 'my shop'"));
    assert_eq!(project.run(&["check", "my shop"]).0, 0);
}

#[tokio::test]
async fn dev_reloads_and_a_broken_file_keeps_its_last_good_version() {
    let project = Project::new();
    let node = project.dev().await;
    project.edit("receipt: p-1", "receipt: p-2");
    says(&node, "Loaded order").await;
    assert_eq!(node.play("order", order(1)).await["output"]["receipt"], "p-2");

    project.edit("action: Charge", "action: Charge\n    pivvot: true");
    says(&node, "sagas/order.yaml keeps its last good version").await;
    assert!(node.process.log().contains("did you mean `pivot`?"));
    project.write(
        "sagas/new.yaml",
        "saga: new\nsteps: [{step: a, participant: fresh, action: A, pivot: true}]",
    );
    says(&node, "Loaded new").await;
    assert_eq!(node.play("new", json!({})).await["status"], "completed");
    assert_eq!(node.play("order", order(1)).await["output"]["receipt"], "p-2");

    fs::remove_file(project.path("sagas/new.yaml")).unwrap();
    says(&node, "Removed new").await;
    assert_eq!(node.post("/v1/sagas/new/runs", json!({})).await.0, 404);
}

#[test]
fn check_tells_the_story_of_a_fault_and_exits_with_1() {
    let project = Project::new();
    let (code, said) = project.run(&["check"]);
    assert!(code == 0 && said.starts_with("sagas/order.yaml: ok, "), "{said}");

    let undo = "compensation: {action: ReleaseStock, with: '${steps.reserve_stock.reservation}'}";
    project.edit("compensation: ReleaseStock", undo);
    let (code, said) = project.run(&["check", ORDER]);
    assert!(code == 1 && said.starts_with("sagas/order.yaml:21:49: "), "{said}");
    assert!(said.contains("1. reserve_stock times out"), "{said}");

    project.write("sagas/broken.yaml", "saga: broken\nstepz: []");
    project.write("sagas/latin.yaml", b"saga: caf\xe9");
    project.write("sagas/twin.yaml", project.read(ORDER));
    let (code, said) = project.run(&["check", "--json"]);
    let report: Value = serde_json::from_str(&said).unwrap();
    let kinds: Vec<_> =
        report["files"].as_array().unwrap().iter().map(|it| &it["faults"][0]["kind"]).collect();
    assert_eq!((code, &report["ok"]), (1, &json!(false)));
    assert_eq!(kinds, ["invalid", "invalid", "missing_reply", "invalid"]);
}

#[test]
fn check_does_not_pass_a_folder_without_sagas() {
    let project = Project::new();
    fs::remove_file(project.path(ORDER)).unwrap();
    assert_eq!([project.run(&["check"]).0, project.run(&["check", "nowhere"]).0], [1, 1]);
}

#[test]
fn graph_takes_a_name_or_a_file() {
    let project = Project::new();
    assert!(project.run(&["graph", "order"]).1.starts_with("flowchart TD"));
    assert!(project.run(&["graph", ORDER, "--format", "svg"]).1.contains(r#"data-step="charge""#));
    let (code, said) = project.run(&["graph", "odrer"]);
    assert!(code == 1 && said.contains("has: order"), "{said}");
}
