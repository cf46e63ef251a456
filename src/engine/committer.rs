//! Group commit: whatever arrived during the last transaction goes into the next.

use std::time::Duration;

use sea_orm::DbErr;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::Instant;

use super::Engine;
use super::actor::expects_answer;
use super::directory::Note;
use super::errand::Fault;
use super::outgoing::Outgoing;
use crate::backoff::Backoff;
use crate::machine::{Decision, Effect, Run};
use crate::outbox::{self, RowId};
use crate::sql;
use crate::store::history::Mark;
use crate::store::starts::Earlier;
use crate::store::{Acceptance, Change, LiveRun, NewRun, Writer, Written};

const MOST_JOBS: usize = 1024;
const MOST_BYTES: usize = 4 * 1024 * 1024;
/// What a row takes besides its data.
const ROW_BYTES: usize = 1024;
/// How long deletes from the outbox wait for a commit to ride along with.
const RIDE_WAIT: Duration = Duration::from_millis(20);

pub(super) enum Started {
    New(Box<Run>),
    Repeat(Earlier),
}

pub(super) enum Job {
    /// Answered with nothing if the run had been changed by someone else.
    Change(Change, oneshot::Sender<Result<Option<Box<LiveRun>>, Fault>>),
    /// It keeps its room while it is queued, even if its caller has gone.
    Start(Box<NewRun>, oneshot::Sender<Result<Started, Fault>>, OwnedSemaphorePermit),
    Remove(Vec<RowId>, oneshot::Sender<()>),
}

/// Its queue is bounded by its callers: each has one job in it, and holds a permit of its own.
pub(super) struct Committer(pub(super) mpsc::UnboundedSender<Job>);

impl Committer {
    async fn submit<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(job(answer));
        answered.await.ok()
    }

    pub(super) async fn change(&self, change: Change) -> Result<Option<Box<LiveRun>>, Fault> {
        self.submit(|answer| Job::Change(change, answer)).await.unwrap_or(Err(Fault::Stopping))
    }

    pub(super) async fn start(
        &self,
        new: NewRun,
        room: OwnedSemaphorePermit,
    ) -> Result<Started, Fault> {
        self.submit(|answer| Job::Start(Box::new(new), answer, room))
            .await
            .unwrap_or(Err(Fault::Stopping))
    }

    pub(super) async fn remove(&self, ids: Vec<RowId>) {
        if self.submit(|answer| Job::Remove(ids, answer)).await.is_none() {
            std::future::pending::<()>().await;
        }
    }
}

impl Job {
    fn bytes(&self) -> usize {
        let of = |decision: &Decision| {
            let kept = decision
                .records
                .iter()
                .filter_map(|record| record.kept.as_ref().map(|(_, data)| data));
            let sent = decision.effects.iter().filter_map(|effect| match effect {
                Effect::Send(command) => Some(&command.data),
                Effect::Publish(event) => Some(&event.data),
                _ => None,
            });
            kept.chain(sent).map(|data| ROW_BYTES + data.as_str().len()).sum()
        };
        match self {
            Self::Change(change, _) => of(&change.decision),
            // Its first commands probably carry its input again.
            Self::Start(new, ..) => {
                (1 + new.live.run.definition.opening_width()) * of(&new.decision)
            }
            Self::Remove(..) => 0,
        }
    }
}

pub(super) async fn serve(engine: Engine, mut queue: mpsc::UnboundedReceiver<Job>) {
    let writer = Writer::new();
    while let Some(first) = queue.recv().await {
        let (mut jobs, ride_until) = (vec![first], Instant::now() + RIDE_WAIT);
        while matches!(jobs.last(), Some(Job::Remove(..)))
            && let Ok(Some(job)) = tokio::time::timeout_at(ride_until, queue.recv()).await
        {
            jobs.push(job);
        }
        // Lets the actors that are ready to run add their decisions.
        tokio::task::yield_now().await;
        let mut bytes: usize = jobs.iter().map(Job::bytes).sum();
        while jobs.len() < MOST_JOBS
            && bytes < MOST_BYTES
            && let Ok(job) = queue.try_recv()
        {
            bytes += job.bytes();
            jobs.push(job);
        }
        commit(&engine, &writer, jobs).await;
    }
}

/// Waits out an outage. Data that the database refuses is found by halving, and fails alone.
async fn commit(engine: &Engine, writer: &Writer, jobs: Vec<Job>) {
    let (mut batches, mut backoff) = (vec![jobs], Backoff::up_to(Duration::from_secs(1)));
    while let Some(mut jobs) = batches.pop() {
        // Nobody would learn of a run whose caller has given up.
        jobs.retain(|job| !matches!(job, Job::Start(_, answer, _) if answer.is_closed()));
        let began = Instant::now();
        match attempt(engine, writer, &jobs).await {
            Ok((written, outgoing)) => {
                engine.observer.metrics.commit(jobs.len(), began.elapsed());
                act(engine, jobs, written, outgoing);
            }
            Err(error) if sql::is_transient(&error) => {
                backoff.after("commit", error).await;
                batches.push(jobs);
            }
            Err(_) if jobs.len() > 1 => batches.extend([jobs.split_off(jobs.len() / 2), jobs]),
            Err(error) => {
                tracing::error!(%error, "the database refused a write");
                let fault = Fault::Broken(format!("the database refused it: {error}"));
                match jobs.pop() {
                    Some(Job::Change(_, answer)) => drop(answer.send(Err(fault))),
                    Some(Job::Start(_, answer, _)) => drop(answer.send(Err(fault))),
                    Some(Job::Remove(_, answer)) => drop(answer.send(())),
                    None => {}
                }
            }
        }
    }
}

async fn attempt(
    engine: &Engine,
    writer: &Writer,
    jobs: &[Job],
) -> Result<(Written, Outgoing), DbErr> {
    let (mut changes, mut new_runs, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for job in jobs {
        match job {
            Job::Change(change, _) => changes.push(change),
            Job::Start(new, ..) => new_runs.push(&**new),
            Job::Remove(ids, _) => removed.extend_from_slice(ids),
        }
    }
    let tx = sql::begin(&engine.db).await?;
    outbox::remove(&tx, &removed).await?;
    let written = writer.write(&tx, &changes, &new_runs, engine.now()).await?;
    let changed = changes.iter().zip(&written.applied).filter(|(_, applied)| **applied);
    let decided = changed.map(|(change, _)| (&*change.live, &change.decision));
    let outgoing = engine
        .append_outgoing(&tx, decided.chain(written.accepted.iter().filter_map(Acceptance::stored)))
        .await?;
    if let Err(error) = sql::commit(tx).await {
        // Without a mark, the batch changed nothing that it cannot safely change again.
        let Some(mark) = written.mark else { return Err(error) };
        if !sql::insist("learn whether a commit happened", || was_committed(engine, mark)).await {
            return Err(error);
        }
    }
    Ok((written, outgoing))
}

async fn was_committed(engine: &Engine, mark: Mark) -> Result<bool, DbErr> {
    let tx = sql::begin(&engine.db).await?;
    let committed = mark.was_committed(&tx).await?;
    sql::answered(tx.rollback()).await.map(|()| committed)
}

/// Everything that had to wait for the commit.
fn act(engine: &Engine, jobs: Vec<Job>, written: Written, outgoing: Outgoing) {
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
