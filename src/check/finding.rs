use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::definition::Fault;

/// What the checker learnt about one saga.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    /// How many runs it played.
    pub(crate) runs: usize,
    pub(crate) faults: Vec<Finding>,
    /// What it could not explore, and what is odd but does no harm.
    pub(crate) notes: Vec<Finding>,
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) kind: Kind,
    pub(crate) fault: Fault,
    /// What happens in a run before it goes wrong.
    pub(crate) story: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The file cannot be loaded.
    Invalid,
    SkippedStep,
    MissingReply,
    Expression,
    Limit,
    StandIn,
    Deadline,
    Guessed,
    Unexplored,
    UnusedCompensation,
}

impl Kind {
    pub(super) fn is_fault(self) -> bool {
        !matches!(self, Self::Guessed | Self::Unexplored | Self::UnusedCompensation)
    }
}

impl From<Fault> for Finding {
    fn from(fault: Fault) -> Self {
        Self { kind: Kind::Invalid, fault, story: Vec::new() }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { kind, fault: Fault { file, position, message, help, .. }, story } = self;
        let (line, column) = (position.line, position.column);
        json!({"kind": kind, "file": file, "line": line, "column": column, "message": message, "story": story, "help": help})
            .serialize(serializer)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { file, position, message, help, .. } = &self.fault;
        if self.kind.is_fault() {
            let mut unhelped = self.fault.clone();
            unhelped.help = None;
            unhelped.fmt(f)?;
        } else {
            write!(f, "{file}:{}:{}: note: {message}", position.line, position.column)?;
        }
        if !self.story.is_empty() {
            f.write_str("\n story:")?;
        }
        self.story
            .iter()
            .zip(1..)
            .try_for_each(|(line, number)| write!(f, "\n   {number}. {line}"))?;
        help.iter().try_for_each(|help| write!(f, "\n help: {help}"))
    }
}
