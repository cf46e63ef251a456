//! Everything that had to wait for a commit.

use super::Engine;
use super::actor::expects_answer;
use super::directory::Note;
use super::job::{Job, Started};
use super::outgoing::Outgoing;
use crate::store::{Acceptance, Change, LiveRun, Written};

pub(super) fn act(engine: &Engine, jobs: Vec<Job>, written: Written, outgoing: Outgoing) {
    let (mut applied, mut accepted) = (written.applied.into_iter(), written.accepted.into_iter());
    for job in jobs {
        match job {
            Job::Change(Change { mut live, before, decision }, answer) => {
                let applied = applied.next() == Some(true);
                if applied {
                    live.revision += 1;
                    engine.observer.changed(&live, before, &decision);
                    engine.timers.expect(live.wake_at);
                    if live.run.state.status.is_final() && !before.is_final() {
                        engine.waiters.finish(&live.run);
                    }
                }
                let _ = answer.send(Ok(applied.then_some(live)));
            }
            Job::Start(_, answer, room) => {
                drop(room);
                let _ = answer.send(Ok(
                    match accepted.next().expect("each start has its acceptance") {
                        Acceptance::Repeat(earlier) => Started::Repeat(earlier),
                        Acceptance::Stored(live, _) => {
                            let run = Box::new(live.run.clone());
                            engine.adopt(live);
                            Started::New(run)
                        }
                    },
                ));
            }
            Job::Remove(_, answer) => drop(answer.send(())),
        }
    }
    engine.send_outgoing(outgoing);
    written.woken.into_iter().for_each(|id| engine.wake_soon(id));
}

impl Engine {
    /// Takes on a run that was just stored.
    pub(super) fn adopt(&self, live: Box<LiveRun>) {
        self.observer.metrics.started(&live.run);
        self.timers.expect(live.wake_at);
        if expects_answer(&live.run) {
            self.directory.do_send(Note::Adopt(live));
        }
    }
}
