use std::collections::BTreeSet;

use clap::CommandFactory;

use super::{Cli, config};

const MANUAL: &str = include_str!("../../docs/settings.md");

/// What the manual's tables have in their first column after `prefix`.
fn listed(prefix: &str) -> BTreeSet<&'static str> {
    let cells = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.strip_prefix(prefix));
    cells.filter_map(|cell| cell.split([' ', '`']).next()).collect()
}

#[test]
fn the_manual_lists_exactly_the_settings_and_commands() {
    let cli = Cli::command();
    let settings = config::settings(&cli).into_iter().filter_map(|arg| arg.get_long());
    assert_eq!(listed("--"), settings.collect(), "docs/settings.md");
    let commands = cli.get_subcommands().map(|command| command.get_name());
    assert_eq!(listed("sagamill "), commands.collect(), "docs/settings.md");
}

#[test]
fn every_setting_has_a_variable_that_the_manual_leads_to() {
    let cli = Cli::command();
    cli.clone().debug_assert();
    for arg in config::settings(&cli) {
        let variable = arg.get_env().unwrap().to_str().unwrap();
        let follows_flag = variable == config::variable_of(arg.get_long().unwrap());
        assert!(follows_flag || MANUAL.contains(variable), "{variable}");
    }
    for service in ["dev", "serve", "stand-in", "relay"] {
        for arg in cli.find_subcommand(service).unwrap().get_arguments() {
            assert!(arg.is_positional() || arg.get_env().is_some(), "{service}: {}", arg.get_id());
        }
    }
}

#[test]
fn a_list_in_the_file_is_whole_for_a_flag_that_is_given_once() {
    let brokers = ["a:9092".to_owned(), "b:9092".to_owned()];
    let cli = config::with_default(Cli::command(), "SAGAMILL_KAFKA_BROKERS", &brokers);
    let stand_in = cli.find_subcommand("stand-in").unwrap();
    let flag = stand_in.get_arguments().find(|arg| arg.get_id() == "kafka_brokers").unwrap();
    assert_eq!(flag.get_default_values(), ["a:9092,b:9092"]);
}
