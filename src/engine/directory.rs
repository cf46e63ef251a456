use std::collections::HashMap;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};

use super::Engine;
use super::actor::RunActor;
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
    young: HashMap<RunId, Addr<RunActor>>,
    old: HashMap<RunId, Addr<RunActor>>,
    young_bytes: usize,
}

pub(super) enum Note {
    Deliver(RunId, Errand),
    /// A run that was just stored, and expects an answer soon.
    Adopt(Box<LiveRun>),
    /// A run that expects nothing soon.
    Forget(RunId),
    /// An actor took in this many bytes.
    Grew(usize),
}

impl Message for Note {
    type Result = ();
}

impl Directory {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine, young: HashMap::new(), old: HashMap::new(), young_bytes: 0 }
    }

    fn charge(&mut self, bytes: usize) {
        self.young_bytes += bytes;
        if self.young_bytes > GENERATION_BYTES {
            self.age();
        }
    }

    fn age(&mut self) {
        (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
    }

    fn actor(&mut self, id: RunId, cached: Option<Box<LiveRun>>) -> &Addr<RunActor> {
        if !self.young.contains_key(&id) {
            let known = self.old.remove(&id);
            self.charge(RUN_BYTES + cached.as_ref().map_or(0, |live| live.run.weight()));
            self.young.insert(
                id,
                known.unwrap_or_else(|| RunActor::new(self.engine.clone(), id, cached).start()),
            );
        }
        &self.young[&id]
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
            Note::Forget(id) => drop((self.young.remove(&id), self.old.remove(&id))),
            Note::Grew(bytes) => self.charge(bytes),
        }
    }
}
