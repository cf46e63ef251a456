//! A run's history in a few plain lines.

use crate::definition::{Definition, StepIndex};
use crate::machine::{Entry, EntryKind};
use crate::message::Phase;

/// Steps named in one line, beyond which only the first and last are.
const MOST_NAMES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Beat {
    Step(StepIndex, Fate),
    Cancelled,
    DeadlinePassed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Succeeded,
    Skipped,
    Rejected,
    Unanswered,
    Undone,
}

impl Beat {
    pub(crate) fn of(entry: &Entry) -> Option<Self> {
        let fate = match entry.kind {
            EntryKind::Succeeded if entry.phase == Some(Phase::Compensation) => Fate::Undone,
            EntryKind::Succeeded | EntryKind::Published | EntryKind::Event | EntryKind::Woke => {
                Fate::Succeeded
            }
            EntryKind::Skipped => Fate::Skipped,
            EntryKind::Rejected => Fate::Rejected,
            EntryKind::Timeout => Fate::Unanswered,
            _ => return None,
        };
        Some(Self::Step(entry.step?, fate))
    }
}

pub(super) fn tell(definition: &Definition, beats: &[Beat]) -> Vec<String> {
    let alike = |one: &Beat, next: &Beat| matches!((one, next), (Beat::Step(_, a), Beat::Step(_, b)) if a == b);
    beats.chunk_by(alike).map(|beats| line(definition, beats)).collect()
}

fn line(definition: &Definition, beats: &[Beat]) -> String {
    let (of_one, of_many) = match beats[0] {
        Beat::Cancelled => return "the run is cancelled".into(),
        Beat::DeadlinePassed => return "the run's deadline passes".into(),
        Beat::Step(_, Fate::Succeeded) => ("succeeds", "succeed"),
        Beat::Step(_, Fate::Skipped) => ("is skipped", "are skipped"),
        Beat::Step(_, Fate::Rejected) => ("is rejected", "are rejected"),
        Beat::Step(_, Fate::Unanswered) => ("times out", "time out"),
        Beat::Step(_, Fate::Undone) => ("is undone", "are undone"),
    };
    let name = |beat: &Beat| match beat {
        Beat::Step(step, _) => definition.steps[*step].name.as_str(),
        _ => "",
    };
    match beats.iter().map(name).collect::<Vec<_>>().as_slice() {
        [only] => format!("{only} {of_one}"),
        all @ [first, .., last] if all.len() > MOST_NAMES => {
            format!("{} steps {of_many}, from {first} to {last}", all.len())
        }
        [others @ .., last] => format!("{} and {last} {of_many}", others.join(", ")),
        [] => unreachable!("a chunk is never empty"),
    }
}
