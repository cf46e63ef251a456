use std::collections::HashMap;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};

use super::Engine;
use super::actor::{RunActor, weight_of};
use super::errand::Errand;
use crate::machine::RunId;
use crate::store::LiveRun;

/// An actor that hears nothing for two of these leaves memory.
const GENERATION: Duration = Duration::from_secs(5);
/// A generation also ends when its runs hold this much.
const GENERATION_BYTES: usize = 12 * 1024 * 1024;
/// What a run costs before its data.
const RUN_BYTES: usize = 3 * 1024;

/// Finds each run's actor, and starts one if there is none. An actor that is dropped from here
/// finishes its mailbox and stops.
pub(super) struct Directory {
    engine: Engine,
    young: HashMap<RunId, Resident>,
    old: HashMap<RunId, Resident>,
    young_bytes: usize,
}

struct Resident {
    actor: Addr<RunActor>,
    weight: usize,
}

pub(super) enum Note {
    Deliver(RunId, Errand),
    /// A run that was just stored, and expects an answer soon.
    Adopt(Box<LiveRun>),
    /// A run that expects nothing soon.
    Forget(RunId),
    /// An actor now holds this many bytes.
    Weighs(RunId, usize),
}

impl Message for Note {
    type Result = ();
}

impl Directory {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine, young: HashMap::new(), old: HashMap::new(), young_bytes: 0 }
    }

    fn admit(&mut self, id: RunId, mut resident: Resident) {
        // Or one very large run would push all others out at each of its replies.
        resident.weight = resident.weight.min(GENERATION_BYTES / 4);
        if self.young_bytes + resident.weight > GENERATION_BYTES {
            self.age();
        }
        self.young_bytes += RUN_BYTES + resident.weight;
        self.young.insert(id, resident);
    }

    fn age(&mut self) {
        (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
    }

    fn actor(&mut self, id: RunId, cached: Option<Box<LiveRun>>) -> &Addr<RunActor> {
        if !self.young.contains_key(&id) {
            let resident = self.old.remove(&id).unwrap_or_else(|| {
                let weight = weight_of(&cached);
                Resident { actor: RunActor::new(self.engine.clone(), id, cached).start(), weight }
            });
            self.admit(id, resident);
        }
        &self.young[&id].actor
    }

    fn take(&mut self, id: RunId) -> Option<Resident> {
        let young = self.young.remove(&id);
        self.young_bytes -= young.as_ref().map_or(0, |resident| RUN_BYTES + resident.weight);
        young.or_else(|| self.old.remove(&id))
    }
}

impl Actor for Directory {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(GENERATION, |directory, _| directory.age());
    }
}

impl Handler<Note> for Directory {
    type Result = ();

    fn handle(&mut self, note: Note, _: &mut Context<Self>) {
        match note {
            Note::Deliver(id, errand) => self.actor(id, None).do_send(errand),
            Note::Adopt(live) => drop(self.actor(live.run.id, Some(live))),
            Note::Forget(id) => drop(self.take(id)),
            Note::Weighs(id, weight) => {
                if let Some(resident) = self.take(id) {
                    self.admit(id, Resident { weight, ..resident });
                }
            }
        }
    }
}
