use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::machine::{NewCommand, Run};
use crate::message::{Place, Sequence, Timestamp, TraceParent, new_source};

/// A run, with what its row holds besides.
#[derive(Debug, Clone)]
pub(crate) struct LiveRun {
    pub(crate) run: Run,
    pub(crate) revision: i64,
    pub(crate) shard: i64,
    pub(crate) wake_at: Option<Timestamp>,
    pub(crate) trace: Option<TraceParent>,
    /// Present from the moment that the run holds its key.
    pub(crate) streams: Option<Streams>,
}

/// Where a key's command streams stand. The run that holds the key numbers its commands from
/// here, so it need not touch the key's row again until it ends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Streams {
    source: String,
    /// By participant.
    last: BTreeMap<String, i64>,
}

impl Streams {
    pub(super) fn fresh() -> Self {
        Self { source: new_source(), last: BTreeMap::new() }
    }

    pub(crate) fn place(&self, command: &NewCommand) -> Place {
        let before = self.last.get(&command.participant).copied().unwrap_or(0);
        Place {
            source: format!("{}.{}", self.source, command.participant),
            sequence: Sequence(before + command.ordinal),
        }
    }

    /// Where the streams stand after the run's commands.
    pub(super) fn after(&self, run: &Run) -> Self {
        let mut after = self.clone();
        for (participant, made) in &run.state.commands {
            *after.last.entry(participant.clone()).or_default() += made;
        }
        after
    }
}
