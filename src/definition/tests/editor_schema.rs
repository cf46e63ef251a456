//! Keeps the JSON Schema of saga files in step with the parser.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::definition::fault::Report;
use crate::definition::{Definition, FILE_SCHEMA, yaml};

fn schema() -> Value {
    serde_json::from_str(FILE_SCHEMA).unwrap()
}

fn fits(text: &str) -> bool {
    jsonschema::is_valid(&schema(), &yaml::load(text, &Report::default()).unwrap().to_json())
}

#[test]
fn it_has_the_fields_that_the_parser_knows() {
    for (pointer, text) in [
        ("", "zzzzz: 1"),
        ("/definitions/defaults", "defaults: {zzzzz: 1}"),
        ("/definitions/trigger", "trigger: {zzzzz: 1}"),
        ("/definitions/command", "steps: [{action: A, zzzzz: 1}]"),
        ("/definitions/compensation", "steps: [{action: A, compensation: {zzzzz: 1}}]"),
        ("/definitions/stand_in", "steps: [{action: A, stand_in: {zzzzz: 1}}]"),
        ("/definitions/publish", "steps: [{publish: A, zzzzz: 1}]"),
        ("/definitions/wait", "steps: [{wait: A, zzzzz: 1}]"),
        ("/definitions/sleep", "steps: [{sleep: 1s, zzzzz: 1}]"),
        ("/definitions/parallel", "steps: [{parallel: [], zzzzz: 1}]"),
        ("/definitions/sequence", "steps: [{steps: [], zzzzz: 1}]"),
    ] {
        let faults = Definition::parse("t.yaml", text).unwrap_err().0;
        let listed = faults.iter().find_map(|it| it.help.as_ref()?.strip_prefix("the fields are "));
        let known: BTreeSet<_> = listed.unwrap().split(", ").collect();
        let schema = schema();
        let properties = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert_eq!(properties.keys().map(String::as_str).collect::<BTreeSet<_>>(), known, "{text}");
    }
}

fn saga_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() && !name.starts_with('.') && !["target", "node_modules"].contains(&&*name)
        {
            saga_files(&path, found);
        } else if name.ends_with(".yaml") && folder.ends_with("sagas") {
            found.push(path);
        }
    }
}

#[test]
fn every_saga_in_the_repository_fits_it_and_passes_the_checker() {
    let mut files = Vec::new();
    saga_files(Path::new(env!("CARGO_MANIFEST_DIR")), &mut files);
    assert!(files.len() >= 5, "{files:?}");
    for file in files {
        let (name, text) = (file.display().to_string(), std::fs::read_to_string(&file).unwrap());
        assert!(fits(&text), "{name}");
        let report = crate::check::check(&name, &Definition::parse(&name, &text).unwrap().into());
        assert!(report.faults.is_empty(), "{report:#?}");
    }
}

#[test]
fn it_refuses_a_misspelt_or_missing_field() {
    let saga = "saga: s\nsteps: [{step: a, wait: W, topic: t, timeout: never}]";
    assert!(fits(saga));
    assert!(!fits(&saga.replace("topic", "topik")) && !fits(&saga.replace(", timeout: never", "")));
}
