//! What the committer is asked to write.

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::errand::Fault;
use crate::machine::{Decision, Effect, Run};
use crate::outbox::RowId;
use crate::store::starts::Earlier;
use crate::store::{Change, LiveRun, NewRun};

/// What a row takes besides its data.
const ROW_BYTES: usize = 1024;
/// What an open task adds to its run's state, with the copies made on the way.
const TASK_BYTES: usize = 256;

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
    pub(super) fn bytes(&self) -> usize {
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
            kept.chain(sent).map(|data| ROW_BYTES + data.as_str().len()).sum::<usize>()
        };
        match self {
            Self::Change(change, _) => {
                of(&change.decision) + TASK_BYTES * change.live.run.state.tasks.len()
            }
            // Its first commands probably carry its input again.
            Self::Start(new, ..) => {
                (1 + new.live.run.definition.opening_width()) * of(&new.decision)
            }
            Self::Remove(..) => 0,
        }
    }
}
