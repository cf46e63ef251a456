//! `sagamill.toml`. Its keys become the defaults of the flags of the same names, so each setting
//! is declared and checked in one place.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::Command;
use toml::{Table, Value};

pub(super) const VARIABLE: &str = "SAGAMILL_CONFIG";
const DEFAULT_FILE: &str = "sagamill.toml";

pub(super) fn apply(mut command: Command) -> anyhow::Result<Command> {
    let early = command.clone().ignore_errors(true).try_get_matches().ok();
    let named = early.and_then(|matches| matches.get_one::<PathBuf>("config").cloned());
    let Some(file) =
        named.or_else(|| Some(PathBuf::from(DEFAULT_FILE)).filter(|file| file.exists()))
    else {
        return Ok(command);
    };
    let name = file.display();
    let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {name}"))?;
    // The parser's own report quotes the line, which may hold a secret.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow!("{name}:{line}: {}", error.message())
    })?;
    for (key, value) in table {
        let (id, values) = (key.replace('-', "_"), flag_values(&value));
        let takes_it = |command: &Command| {
            command.get_arguments().any(|arg| arg.get_id() == &id && arg.get_long().is_some())
        };
        ensure!(command.get_subcommands().any(takes_it), "{name}: there is no setting {key:?}");
        command = command.mut_subcommands(|subcommand| match takes_it(&subcommand) {
            true => subcommand.mut_arg(&id, |arg| {
                arg.required(false).default_values(&values).hide_default_value(true)
            }),
            false => subcommand,
        });
    }
    Ok(command)
}

/// A list repeats the flag, and a table gives it `NAME=VALUE` pairs.
fn flag_values(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(values) => values.iter().flat_map(flag_values).collect(),
        Value::Table(table) => {
            // TOML reads an unquoted `security.protocol` as nested tables.
            let pairs = |(name, value): (&String, &Value)| {
                let joint = if value.is_table() { '.' } else { '=' };
                flag_values(value)
                    .into_iter()
                    .map(|rest| format!("{name}{joint}{rest}"))
                    .collect::<Vec<_>>()
            };
            table.iter().flat_map(pairs).collect()
        }
        other => vec![other.to_string()],
    }
}
