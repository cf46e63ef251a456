//! The way in, and the top-level fields of a saga file.

use std::thread;

use sha2::{Digest, Sha256};

use super::fault::{Fault, Faults, Report};
use super::fields::{self, Fields};
use super::outline::Outline;
use super::steps::{self, StepReader};
use super::template::{Shape, Template};
use super::visibility::{Place, Visibility};
use super::yaml::{self, Node};
use super::{Definition, InputSchema, StepIndex, Trigger, names, pivot};
use crate::limits;
use crate::message::Json;

/// CEL's parser takes some 170 KiB of stack for each level of nesting in a debug build.
const PARSER_STACK_BYTES: usize = 64 * 1024 * 1024;

const FIELDS: [&str; 11] = [
    "saga",
    "description",
    "key",
    "input",
    "example",
    "defaults",
    "trigger",
    "deadline",
    "steps",
    "output",
    "on_compensated",
];

impl Definition {
    /// Reads and checks a saga file. `file_name` only labels the faults.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, Faults> {
        let text = text.trim_start_matches('\u{feff}');
        let source = text.replace("\r\n", "\n").replace('\r', "\n");
        let parse = || {
            let report = Report::default();
            match report.keep(read(&source, &report)).flatten() {
                Some(definition) if report.is_empty() => Ok(definition),
                _ => Err(report.into_faults(file_name, &source)),
            }
        };
        let outcome = thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
            let parser = builder.spawn_scoped(scope, parse).map_err(|error| error.to_string())?;
            parser.join().map_err(|_| "the parser crashed".to_owned())
        });
        outcome.unwrap_or_else(|cause| {
            let report = Report::default();
            report.add(Fault::new(yaml::START, format!("the file could not be checked: {cause}")));
            Err(report.into_faults(file_name, &source))
        })
    }

    pub fn step_named(&self, name: &str) -> Option<StepIndex> {
        self.steps.iter().position(|step| step.name == name)
    }
}

/// An error is a fault that ends the reading. The result counts only if the report stays empty.
fn read(source: &str, report: &Report) -> Result<Option<Definition>, Fault> {
    if source.len() > limits::FILE_BYTES {
        let message = format!("the file is {} bytes, over the limit of 1 MiB", source.len());
        return Err(Fault::new(yaml::START, message));
    }
    let root = yaml::load(source, report)?;
    let Some(file) = Fields::of(&root, "a saga", report) else { return Ok(None) };
    let file = file.only(&FIELDS);
    let outline = Outline::read(file.need("steps"), file.get("on_compensated"), report)?;
    pivot::check(&outline, report);

    let template = |field, shape, place| {
        let visibility = Visibility { outline: &outline, place };
        file.get(field).map(|node| Template::compile(node, shape, visibility, report))
    };
    let input = file.optional("input", InputSchema::compile).unwrap_or_default();
    let defaults = steps::read_defaults(file.get("defaults"), report);
    let reader = StepReader { outline: &outline, defaults, report };
    Ok(Some(Definition {
        name: file.required("saga", names::saga).unwrap_or_default(),
        version: hex::encode(&Sha256::digest(source)[..8]),
        source: source.to_owned(),
        description: file.optional("description", fields::text).map(|it| it.trim().to_owned()),
        key: template("key", Shape::Text, Place::Key),
        example: file.optional("example", |node| read_example(node, &input)),
        input,
        steps: (0..outline.steps.len()).filter_map(|index| reader.read(index)).collect(),
        body: outline.body.clone(),
        on_compensated: outline.on_compensated.clone(),
        output: template("output", Shape::Any, Place::Output),
        deadline: file.optional("deadline", fields::positive_duration),
        trigger: file.get("trigger").and_then(|node| read_trigger(node, report)),
    }))
}

fn read_example(node: &Node, schema: &InputSchema) -> Result<Json, Fault> {
    let refused = |position, cause: &dyn std::fmt::Display| {
        Fault::new(position, format!("the example would be refused as input: {cause}"))
    };
    let example = Json::parse(node.to_json().to_string().as_bytes())
        .map_err(|error| refused(node.position, &error))?;
    match schema.admit(example.clone()) {
        Ok(_) => Ok(example),
        Err(fault) => Err(refused(node.position_of(&fault.pointer), &fault)),
    }
}

fn read_trigger(node: &Node, report: &Report) -> Option<Trigger> {
    let trigger = Fields::of(node, "a trigger", report)?.only(&["event", "topic", "from"]);
    let event = trigger.required("event", names::message_type);
    let topic = trigger.required("topic", names::topic);
    let from_earliest = trigger.optional("from", |node| match fields::text(node) {
        Ok("earliest") => Ok(true),
        Ok("latest") => Ok(false),
        _ => Err(fields::expected(node, "`earliest` or `latest`")),
    });
    Some(Trigger { event: event?, topic: topic?, from_earliest: from_earliest.unwrap_or(false) })
}
