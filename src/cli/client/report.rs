//! A run as a person reads it.

use serde_json::Value;

use super::{Connection, items, text};
use crate::cli::terminal::{self, table};

/// Characters of data that are shown. `--json` has all of it.
const EXCERPT: usize = 100;

pub(super) fn excerpt(text: &str) -> String {
    crate::definition::abridge(text, EXCERPT)
}

fn failure(error: &Value) -> String {
    let parts = [text(&error["code"]), text(&error["message"])];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

pub(super) fn reason(reason: &Value) -> String {
    match reason["step"].as_str() {
        Some(step) => format!("{step}: {}", failure(reason)),
        None => failure(reason),
    }
}

/// What one of a run's open tasks waits for.
pub(super) fn awaited(open: &Value) -> String {
    let [step, name, topic, next] =
        ["step", "type", "topic", "next_at"].map(|field| text(&open[field]));
    let place = match open["over_http"] == true {
        true => format!("from {} over HTTP", text(&open["participant"])),
        false => format!("on {topic}"),
    };
    let what = match open["waits_for"].as_str().unwrap_or_default() {
        "reply" => format!("the reply to {name} {place}, attempt {}", open["attempts"]),
        "retry" => format!("the next try of {name} {place}, at {next}"),
        "broker" => format!("the broker to take {name} {place}"),
        "event" => format!("{name} about {} {place}", text(&open["subject"])),
        "time" => next,
        "undo" => "the undo to reach it".into(),
        _ => "an operator".into(),
    };
    format!("{step}: {what}")
}

fn summary(server: &Connection, run: &Value) -> String {
    let (id, field) = (text(&run["id"]), |name: &str| text(&run[name]));
    let data = |name: &str| {
        if run[name].is_null() { String::new() } else { excerpt(&run[name].to_string()) }
    };
    let mut rows = vec![
        ("Run", id.clone()),
        ("Saga", field("saga")),
        ("Key", field("key")),
        ("Status", field("status")),
        ("Reason", reason(&run["reason"])),
        ("Started", field("started_at")),
        ("Ended", field("ended_at")),
        ("Input", data("input")),
        ("Output", data("output")),
        ("Key held by", field("key_holder")),
    ];
    rows.extend(items(&run["open"]).iter().map(|open| ("Waits for", awaited(open))));
    rows.extend(items(&run["late_successes"]).iter().map(|step| ("Took effect late", text(step))));
    rows.push(("Dashboard", server.run_page(&id)));
    rows.retain(|(_, value)| !value.is_empty());
    table(rows.into_iter().map(|(label, value)| [label.into(), value]))
}

fn steps(run: &Value) -> String {
    let row = |step: &Value| {
        let result =
            if step["error"].is_null() { text(&step["data"]) } else { failure(&step["error"]) };
        [text(&step["step"]), text(&step["status"]), text(&step["attempts"]), excerpt(&result)]
    };
    let heads = ["STEP", "STATUS", "ATTEMPTS", "RESULT"].map(String::from);
    table([heads].into_iter().chain(items(&run["steps"]).iter().map(row)))
}

fn history(entries: &[Value]) -> String {
    let row = |entry: &Value| {
        let order = &entry["operator"];
        let details = [
            text(&entry["type"]),
            entry["attempt"]
                .as_u64()
                .filter(|it| *it > 1)
                .map(|it| format!("attempt {it}"))
                .unwrap_or_default(),
            text(&entry["status"]),
            failure(&entry["error"]),
            order["by"]
                .as_str()
                .map(|by| format!("{} by {by}", text(&order["verb"])))
                .unwrap_or_default(),
            if order["force"] == true { "forced".into() } else { String::new() },
            text(&order["note"]),
        ];
        let details: Vec<_> = details.into_iter().filter(|detail| !detail.is_empty()).collect();
        [text(&entry["at"]), text(&entry["kind"]), text(&entry["step"]), details.join(", ")]
    };
    table(
        [["AT", "WHAT", "STEP", "DETAIL"].map(String::from)]
            .into_iter()
            .chain(entries.iter().map(row)),
    )
}

fn next_step(run: &Value) -> Option<String> {
    let id = terminal::inert(&text(&run["id"]));
    if run["status"] == "stuck" {
        let verbs: Vec<_> =
            items(&run["verbs"]).iter().map(|verb| terminal::inert(&text(verb))).collect();
        Some(format!("It is stuck. Repair it: sagamill {} {id}", verbs.join("|")))
    } else if run["ended_at"].is_null() {
        Some(format!("Follow it: sagamill show {id} --wait"))
    } else {
        run["history"].is_null().then(|| format!("See its history: sagamill show {id}"))
    }
}

pub(super) fn print(server: &Connection, run: &Value) -> std::io::Result<()> {
    if server.json {
        return terminal::print_json(run);
    }
    let mut parts = vec![summary(server, run), steps(run)];
    parts.extend(run["history"].as_array().map(|entries| history(entries)));
    terminal::print(&parts.join("\n\n"))?;
    if let Some(advice) = next_step(run) {
        terminal::advise(&format!("\n{advice}"));
    }
    Ok(())
}
