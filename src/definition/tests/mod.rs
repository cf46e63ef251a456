mod editor_schema;
mod faults;
mod files;
mod input;
mod templates;

use super::Definition;
use crate::message::Json;

/// The fields of a command that breaks no rule.
const COMMAND: &str = "participant: p, action: A, compensation: none";

/// Writes out `CMD` in a test's file.
fn expand(text: &str) -> String {
    text.replace("CMD", COMMAND)
}

#[track_caller]
fn accepted(text: &str) -> Definition {
    match Definition::parse("test.yaml", &expand(text)) {
        Ok(definition) => definition,
        Err(faults) => panic!("{faults}"),
    }
}

fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

/// Runs every case, so that one failure does not hide the rest.
#[track_caller]
fn check_all<T>(cases: &[T], check: impl Fn(&T) -> Result<(), String>) {
    let failures: Vec<String> = cases.iter().filter_map(|case| check(case).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
