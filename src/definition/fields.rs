//! Reads the fields of a YAML mapping as the types that a saga file uses.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::fault::{Fault, Report, abridge};
use super::yaml::{Content, Entry, Node, Scalar};

const LONGEST_DURATION: Duration = Duration::from_secs(36_525 * 24 * 60 * 60);

/// A mapping whose faults go to the report as its fields are read.
pub(super) struct Fields<'a> {
    node: &'a Node,
    entries: &'a IndexMap<String, Entry>,
    /// What the mapping is, such as "a command".
    owner: &'static str,
    report: &'a Report,
}

impl<'a> Fields<'a> {
    pub fn of(node: &'a Node, owner: &'static str, report: &'a Report) -> Option<Self> {
        let entries = report.keep(mapping(node, owner))?;
        Some(Self { node, entries, owner, report })
    }

    /// Reports each field outside `known`.
    pub fn only(self, known: &[&str]) -> Self {
        self.only_or_explain(known, |_| None)
    }

    /// As [`Self::only`], but `explain` may say where a stray field does belong.
    pub fn only_or_explain(self, known: &[&str], explain: impl Fn(&str) -> Option<String>) -> Self {
        for (name, entry) in self.entries.iter().filter(|(name, _)| !known.contains(&&name[..])) {
            let (at, owner) = (entry.key_position, self.owner);
            self.report.add(match explain(name) {
                Some(help) => {
                    Fault::new(at, format!("`{name}` does not belong on {owner}")).help(help)
                }
                None => Fault::new(at, format!("unknown field `{name}` in {owner}"))
                    .help(format!("the fields are {}", known.join(", ")))
                    .suggest(name, known.iter().copied()),
            });
        }
        self
    }

    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.entries.get(name).map(|entry| &*entry.value)
    }

    pub fn need(&self, name: &str) -> Option<&'a Node> {
        let missing = || Fault::new(self.node.position, format!("{} needs `{name}`", self.owner));
        self.report.keep(self.get(name).ok_or_else(missing))
    }

    pub fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Fault>,
    ) -> Option<T> {
        self.report.keep(read(self.get(name)?))
    }

    pub fn required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Fault>,
    ) -> Option<T> {
        self.report.keep(read(self.need(name)?))
    }
}

pub(super) fn expected(node: &Node, what: &str) -> Fault {
    let found = match &node.content {
        Content::Scalar(Scalar { literal: Some(Value::Null), .. }) => "nothing".to_owned(),
        Content::Scalar(scalar) => format!("`{}`", abridge(&scalar.text, 60)),
        Content::List(_) => "a list".to_owned(),
        Content::Map(_) => "a mapping".to_owned(),
    };
    Fault::new(node.position, format!("expected {what}, found {found}"))
}

pub(super) fn mapping<'a>(
    node: &'a Node,
    of_what: &str,
) -> Result<&'a IndexMap<String, Entry>, Fault> {
    match &node.content {
        Content::Map(entries) => Ok(entries),
        _ => Err(expected(node, &format!("a mapping for {of_what}"))),
    }
}

/// Any scalar but null, as it was written.
pub(super) fn text(node: &Node) -> Result<&str, Fault> {
    match &node.content {
        Content::Scalar(scalar) if scalar.literal != Some(Value::Null) => Ok(&scalar.text),
        _ => Err(expected(node, "text")),
    }
}

pub(super) fn is_word(node: &Node, word: &str) -> bool {
    text(node).is_ok_and(|text| text == word)
}

pub(super) fn boolean(node: &Node) -> Result<bool, Fault> {
    match node.content {
        Content::Scalar(Scalar { literal: Some(Value::Bool(value)), .. }) => Ok(value),
        _ => Err(expected(node, "`true` or `false`")),
    }
}

pub(super) fn count(node: &Node) -> Result<u32, Fault> {
    let number = text(node).ok().and_then(|text| text.parse().ok());
    number.filter(|number| *number > 0).ok_or_else(|| expected(node, "a whole number from 1 up"))
}

pub(super) fn duration(node: &Node) -> Result<Duration, Fault> {
    match text(node).map(humantime::parse_duration) {
        Ok(Ok(duration)) if duration <= LONGEST_DURATION => Ok(duration),
        Ok(Ok(_) | Err(humantime::DurationError::NumberOverflow)) => {
            Err(expected(node, "a duration of at most 100 years"))
        }
        _ => Err(expected(node, "a duration").help("for example 250ms, 30s, 10m, 1h 30m or 7d")),
    }
}

pub(super) fn positive_duration(node: &Node) -> Result<Duration, Fault> {
    match duration(node)? {
        Duration::ZERO => Err(expected(node, "a duration above zero")),
        duration => Ok(duration),
    }
}
