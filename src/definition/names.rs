//! Which names are fit for where they go: a URL, an expression, a topic or a header.

use super::Position;
use super::fault::Fault;
use super::fields::{expected, text};
use super::yaml::Node;

const NAME_BYTES: usize = 255;
/// Kafka's own limit.
const TOPIC_BYTES: usize = 249;
const COMMAND_TOPIC_SUFFIX: &str = ".commands";

const PROTOCOL_HEADERS: [&str; 2] = ["content-type", "traceparent"];
/// What follows `ce_` in the protocol's headers, besides all that starts with `saga`.
const PROTOCOL_ATTRIBUTES: [&str; 9] = [
    "causationid",
    "datacontenttype",
    "id",
    "sequence",
    "source",
    "specversion",
    "subject",
    "time",
    "type",
];

pub(super) fn saga(node: &Node) -> Result<String, Fault> {
    let name = message_type(node)?;
    if is_dots(&name) || name.contains(|c: char| c.is_whitespace() || "/\\?#%".contains(c)) {
        return Err(expected(node, "a name that can be part of a URL")
            .help("leave out spaces and the characters / \\ ? # %"));
    }
    Ok(name)
}

pub(super) fn step(node: &Node) -> Result<String, Fault> {
    let name = message_type(node)?;
    if name.contains(['[', ']']) {
        return Err(expected(node, "a name without `[` or `]`")
            .help("brackets number the items of a for_each"));
    }
    Ok(name)
}

/// The name of an action, a compensation or an event.
pub(super) fn message_type(node: &Node) -> Result<String, Fault> {
    let name = text(node).map_err(|_| expected(node, "a name"))?;
    let wanted = if name.contains("${") {
        "a fixed name, not an expression"
    } else if name.is_empty() || name.len() > NAME_BYTES {
        "a name of 1 to 255 bytes"
    } else if name.contains(char::is_control) || name.trim() != name {
        "a name without control characters or spaces at its ends"
    } else {
        return Ok(name.to_owned());
    };
    Err(expected(node, wanted))
}

pub(super) fn participant(node: &Node) -> Result<String, Fault> {
    kafka_name(node, TOPIC_BYTES - COMMAND_TOPIC_SUFFIX.len())
}

pub(super) fn topic(node: &Node) -> Result<String, Fault> {
    kafka_name(node, TOPIC_BYTES)
}

fn kafka_name(node: &Node, longest: usize) -> Result<String, Fault> {
    let name = message_type(node)?;
    if name.len() > longest || is_dots(&name) || !is_ascii_word(&name, "._-") {
        return Err(expected(node, "a name that Kafka allows in a topic")
            .help(format!("use up to {longest} of a-z, A-Z, 0-9, `.`, `_` and `-`")));
    }
    Ok(name)
}

/// A header must suit Kafka and HTTP alike, since settings choose how a command travels.
pub(super) fn check_header(name: &str, position: Position) -> Result<(), Fault> {
    if name.is_empty() || name.len() > NAME_BYTES || !is_ascii_word(name, "!#$%&'*+-.^_`|~") {
        return Err(Fault::new(position, format!("`{name}` cannot be the name of a header"))
            .help("use a-z, A-Z, 0-9, `.`, `_` and `-`"));
    }
    let lower = name.to_ascii_lowercase();
    let attribute = lower.strip_prefix("ce_").or(lower.strip_prefix("ce-"));
    if PROTOCOL_HEADERS.contains(&lower.as_str())
        || attribute.is_some_and(|it| it.starts_with("saga") || PROTOCOL_ATTRIBUTES.contains(&it))
    {
        return Err(Fault::new(position, format!("Sagamill sets the header `{name}` itself")));
    }
    Ok(())
}

fn is_dots(name: &str) -> bool {
    matches!(name, "." | "..")
}

fn is_ascii_word(name: &str, punctuation: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
