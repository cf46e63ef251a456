//! Group commit: whatever arrived during the last transaction goes into the next.

use std::time::Duration;

use sea_orm::{DatabaseConnection, DbErr};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::errand::Fault;
use super::job::Job;
use super::outgoing::Outgoing;
use super::{Engine, STACK_BYTES, committed};
use crate::backoff::Backoff;
use crate::outbox;
use crate::sql::{self, DatabaseSettings};
use crate::store::history::Mark;
use crate::store::{Acceptance, Writer, Written};

const MOST_JOBS: usize = 1024;
/// Under PostgreSQL's default `work_mem`, so that a batch is sorted in memory.
const MOST_BYTES: usize = 2 * 1024 * 1024;
/// How long deletes from the outbox wait for a commit to ride along with.
const RIDE_WAIT: Duration = Duration::from_millis(20);

/// Every run waits for the committer, so it has a thread and, if there is one to spare, a
/// connection of its own. The database then never waits for an actor, or a commit for a read.
pub(super) async fn spawn(
    engine: Engine,
    queue: mpsc::UnboundedReceiver<Job>,
    own: Option<DatabaseSettings>,
) -> anyhow::Result<()> {
    let (failed, failure) = oneshot::channel();
    let work = engine.stopped.clone().run_until_cancelled_owned(async move {
        let db = match own {
            Some(own) => own.connect_own().await,
            None => Ok(engine.db.clone()),
        };
        let _ = failed.send(db.as_ref().err().cloned());
        if let Ok(db) = db {
            serve(&engine, &db, queue).await;
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let thread = std::thread::Builder::new().name("committer".into()).stack_size(STACK_BYTES);
    thread.spawn(move || runtime.block_on(work))?;
    failure.await?.map_or(Ok(()), |error| Err(error.into()))
}

async fn serve(engine: &Engine, db: &DatabaseConnection, mut queue: mpsc::UnboundedReceiver<Job>) {
    let writer = Writer::new();
    while let Some(first) = queue.recv().await {
        let (mut jobs, ride_until) = (vec![first], Instant::now() + RIDE_WAIT);
        while matches!(jobs.last(), Some(Job::Remove(..)))
            && let Ok(Some(job)) = tokio::time::timeout_at(ride_until, queue.recv()).await
        {
            jobs.push(job);
        }
        let mut bytes: usize = jobs.iter().map(Job::bytes).sum();
        while jobs.len() < MOST_JOBS
            && bytes < MOST_BYTES
            && let Ok(job) = queue.try_recv()
        {
            bytes += job.bytes();
            jobs.push(job);
        }
        commit(engine, db, &writer, jobs).await;
    }
}

/// Waits out an outage. Data that the database refuses is found by halving, and fails alone.
async fn commit(engine: &Engine, db: &DatabaseConnection, writer: &Writer, jobs: Vec<Job>) {
    let (mut batches, mut backoff) = (vec![jobs], Backoff::up_to(Duration::from_secs(1)));
    while let Some(mut jobs) = batches.pop() {
        // Nobody would learn of a run whose caller has given up.
        jobs.retain(|job| !matches!(job, Job::Start(_, answer, _) if answer.is_closed()));
        let began = Instant::now();
        match attempt(engine, db, writer, &jobs).await {
            Ok((written, outgoing)) => {
                engine.observer.metrics.commit(jobs.len(), began.elapsed());
                let actor = engine.clone();
                engine.spawn(async move { committed::act(&actor, jobs, written, outgoing) });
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
    db: &DatabaseConnection,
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
    let tx = sql::begin(db).await?;
    let (written, mut rest) = writer.write(&tx, &changes, &new_runs, engine.now()).await?;
    rest.push(outbox::removal(&removed));
    let changed = changes.iter().zip(&written.applied).filter(|(_, applied)| **applied);
    let decided = changed.map(|(change, _)| (&*change.live, &change.decision));
    let stored = written.accepted.iter().filter_map(Acceptance::stored);
    let outgoing = engine.append_outgoing(&tx, decided.chain(stored), rest).await?;
    if let Err(error) = sql::commit(tx).await {
        // Without a mark, the batch changed nothing that it cannot safely change again.
        let Some(mark) = written.mark else { return Err(error) };
        if !sql::insist("learn whether a commit happened", || was_committed(db, mark)).await {
            return Err(error);
        }
    }
    Ok((written, outgoing))
}

async fn was_committed(db: &DatabaseConnection, mark: Mark) -> Result<bool, DbErr> {
    let tx = sql::begin(db).await?;
    let committed = mark.was_committed(&tx).await?;
    sql::answered(tx.rollback()).await.map(|()| committed)
}
