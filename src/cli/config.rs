//! `sagamill.toml`. Its keys become the defaults of the flags of the same names, so each setting
//! is declared and checked in one place.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::{Arg, ArgAction, Command};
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
        let variable = variable_of(&key);
        let is_known = settings(&command).iter().any(|arg| has_variable(arg, &variable));
        ensure!(is_known && variable != VARIABLE, "{name}: there is no setting {key:?}");
        command = with_default(command, &variable, &flag_values(&value));
    }
    Ok(command)
}

pub(super) fn variable_of(key: &str) -> String {
    format!("SAGAMILL_{}", key.replace('-', "_").to_uppercase())
}

fn has_variable(arg: &Arg, variable: &str) -> bool {
    arg.get_env().is_some_and(|own| own == variable)
}

/// Those of the command and of all below it. A flag without a variable, such as `--force`, is
/// for one call and has no place in the file.
pub(super) fn settings(command: &Command) -> Vec<&Arg> {
    let own = command.get_arguments().filter(|arg| arg.get_env().is_some());
    own.chain(command.get_subcommands().flat_map(settings)).collect()
}

pub(super) fn with_default(command: Command, variable: &str, values: &[String]) -> Command {
    let set = |arg: Arg| {
        if !has_variable(&arg, variable) {
            return arg;
        }
        // A flag that is given once would keep only the first of a list.
        let repeats = matches!(arg.get_action(), ArgAction::Append);
        let values = if repeats { values.to_vec() } else { vec![values.join(",")] };
        arg.required(false).default_values(values).hide_default_value(true)
    };
    command.mut_args(set).mut_subcommands(|below| with_default(below, variable, values))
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
