//! One commit's worth of transitions and new runs.
//!
//! Locks are taken in one order: signals, idempotency tokens, runs, keys. A run that holds its key
//! is the only one to change on it, so its row's lock and revision order all writes to that key.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use sea_orm::{ConnectionTrait, DbErr};
use uuid::Uuid;

use super::counts::Shifts;
use super::history::{self, Mark};
use super::keys::Moves;
use super::starts::{self, Earlier, Token};
use super::waits::{self, Signal, Wait};
use super::{LiveRun, Streams, runs};
use crate::machine::{Decision, Effect, Input, RunId, Status};
use crate::message::Timestamp;
use crate::sql::{self, Query};

/// How long one transaction may spend on new runs' first steps.
const SEATING: Duration = Duration::from_millis(50);

/// A decision about a stored run, and the run as it is after it.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) live: Box<LiveRun>,
    pub(crate) before: Status,
    pub(crate) decision: Decision,
}

/// A run that is accepted and queued, and not stored yet.
#[derive(Debug)]
pub(crate) struct NewRun {
    pub(crate) live: LiveRun,
    pub(crate) decision: Decision,
    pub(crate) token: Option<Token>,
}

pub(crate) enum Acceptance {
    /// The run as it was stored, and all that was decided for it.
    Stored(Box<LiveRun>, Decision),
    Repeat(Earlier),
}

pub(crate) struct Written {
    /// For each change, false if someone else changed the run first.
    pub(crate) applied: Vec<bool>,
    pub(crate) accepted: Vec<Acceptance>,
    /// Runs that have something to do at once.
    pub(crate) woken: Vec<RunId>,
    pub(crate) mark: Option<Mark>,
}

/// Writes all of a commit but its outbox rows. It leaves its arguments as they were, so that a
/// transaction that failed can be tried again.
pub(crate) struct Writer {
    /// This writer's row among each count's.
    slot: i64,
}

impl Writer {
    pub(crate) fn new() -> Self {
        Self { slot: fastrand::i64(0..64) }
    }

    /// Also gives the writes that need no answer. The caller must run them in this transaction,
    /// and can send its outbox rows in the same round trip.
    pub(crate) async fn write(
        &self,
        tx: &impl ConnectionTrait,
        changes: &[&Change],
        new_runs: &[&NewRun],
        now: Timestamp,
    ) -> Result<(Written, Vec<Query<'static>>), DbErr> {
        let listening =
            changes.iter().flat_map(|change| waits_of(change.live.run.id, &change.decision, true));
        waits::lock(tx, listening.map(|(signal, ..)| signal), false).await?;
        let (applied, repeats) = contend(tx, changes, new_runs).await?;
        let changed: Vec<&Change> = changes
            .iter()
            .zip(&applied)
            .filter(|(_, won)| **won)
            .map(|(change, _)| *change)
            .collect();

        let mut moves = Moves::default();
        for change in changed
            .iter()
            .filter(|change| change.live.run.state.status.is_final() && !change.before.is_final())
        {
            moves.leave(&change.live);
        }
        for new in new_runs.iter().filter(|new| !repeats.contains_key(&new.live.run.id)) {
            moves.join(&new.live.run.key);
        }
        let (mut queues, mut woken) = moves.apply(tx, now).await?;

        let (mut accepted, mut places) = (Vec::new(), Vec::new());
        let seating_until = Instant::now() + SEATING;
        for new in new_runs {
            accepted.push(match repeats.get(&new.live.run.id) {
                Some(earlier) => Acceptance::Repeat(*earlier),
                None => {
                    let (place, streams) = queues.take_place(&new.live.run.key);
                    places.push((place, new.token.map(|token| token.key)));
                    let (live, decision) = seat(new, streams, now, seating_until);
                    woken.extend(
                        (live.streams.is_some() && live.run.state.status == Status::Queued)
                            .then_some(live.run.id),
                    );
                    Acceptance::Stored(live, decision)
                }
            });
        }
        let stored: Vec<(&LiveRun, &Decision)> =
            accepted.iter().filter_map(Acceptance::stored).collect();
        let rows: Vec<_> = stored
            .iter()
            .zip(places)
            .map(|((live, _), (place, token))| (*live, place, token))
            .collect();

        let mut shifts = Shifts::default();
        changed
            .iter()
            .for_each(|change| shifts.add(&change.live.run.definition.name, change.before, -1));
        let decided: Vec<_> =
            changed.iter().map(|change| (&*change.live, &change.decision)).chain(stored).collect();
        decided
            .iter()
            .for_each(|(live, _)| shifts.add(&live.run.definition.name, live.run.state.status, 1));
        let all_waits = |listening: bool| {
            Vec::from_iter(
                decided
                    .iter()
                    .flat_map(|(live, decision)| waits_of(live.run.id, decision, listening)),
            )
        };
        woken.extend(waits::begin(tx, &all_waits(true), now).await?);
        waits::end(tx, &all_waits(false)).await?;
        let records = decided.iter().flat_map(|(live, decision)| {
            decision.records.iter().map(|record| (live.run.id, record))
        });
        let (history, mark) = history::append(&records.collect::<Vec<_>>());
        let rest = vec![runs::insert(&rows), history, shifts.apply(self.slot)];
        Ok((Written { applied, accepted, woken, mark }, rest))
    }
}

impl Acceptance {
    pub(crate) fn stored(&self) -> Option<(&LiveRun, &Decision)> {
        match self {
            Self::Stored(live, decision) => Some((live, decision)),
            Self::Repeat(_) => None,
        }
    }
}

/// Claims the new runs' tokens and updates the changed runs. Gives whether each change won, and
/// the earlier runs of the tokens that were taken. Of two changes to one run, the second loses.
async fn contend(
    tx: &impl ConnectionTrait,
    changes: &[&Change],
    new_runs: &[&NewRun],
) -> Result<(Vec<bool>, HashMap<RunId, Earlier>), DbErr> {
    let mut claims: Vec<_> =
        new_runs.iter().filter_map(|new| Some((new.live.run.id, new.token?))).collect();
    claims.sort_by_key(|(_, token)| token.key);
    let mut sorted: Vec<&LiveRun> = changes.iter().map(|change| &*change.live).collect();
    sorted.sort_by_key(|live| live.run.id);
    sorted.dedup_by_key(|live| live.run.id);
    let won = sql::together(tx, vec![starts::claim(&claims), runs::update(&sorted)]).await?;
    let mut won: HashSet<Uuid> = won.into_iter().collect();
    claims.retain(|(run, _)| !won.contains(&run.0));
    let applied = changes.iter().map(|change| won.remove(&change.live.run.id.0)).collect();
    Ok((applied, starts::holders(tx, &claims).await?))
}

/// A run whose key is free takes its first steps in the commit that accepts it. They are left to
/// its actor if they would end it or begin a wait, for which the time to take locks has passed,
/// or if they would hold up or break the batch.
fn seat(
    new: &NewRun,
    streams: Option<Streams>,
    now: Timestamp,
    until: Instant,
) -> (Box<LiveRun>, Decision) {
    let mut live = Box::new(LiveRun { streams, ..new.live.clone() });
    let mut decision = new.decision.clone();
    if live.streams.is_some() {
        let turn = AssertUnwindSafe(|| live.run.decide_further(&Input::Turn, now, &mut decision));
        let took_turn = Instant::now() < until && catch_unwind(turn).is_ok();
        if !took_turn
            || live.run.state.status.is_final()
            || waits_of(live.run.id, &decision, true).next().is_some()
        {
            (live.run, live.wake_at) = (new.live.run.clone(), Some(runs::at_once(now)));
            return (live, new.decision.clone());
        }
    }
    live.wake_at = live.run.next_tick();
    (live, decision)
}

/// The waits that a decision begins, or else those that it ends.
fn waits_of(run: RunId, decision: &Decision, beginning: bool) -> impl Iterator<Item = Wait> {
    decision.effects.iter().filter_map(move |effect| match (effect, beginning) {
        (Effect::Listen { task, event, subject }, true)
        | (Effect::StopListening { task, event, subject }, false) => {
            Some((Signal::new(event, subject), run, *task))
        }
        _ => None,
    })
}
