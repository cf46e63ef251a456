use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Engine;
use crate::machine::{Run, RunId};
use crate::store::runs;

/// Callers that wait for a run to end.
#[derive(Default)]
pub(super) struct Waiters(Mutex<HashMap<RunId, Vec<oneshot::Sender<Box<Run>>>>>);

/// One caller's wait.
pub(crate) struct Ending(oneshot::Receiver<Box<Run>>);

impl Ending {
    /// The final run if it ends within `limit`, and the node does not stop first.
    pub(crate) async fn within(self, limit: Duration) -> Option<Box<Run>> {
        tokio::time::timeout(limit, self.0).await.ok()?.ok()
    }
}

impl Waiters {
    pub(super) fn finish(&self, run: &Run) {
        let waiting = self.0.lock().remove(&run.id);
        for waiter in waiting.into_iter().flatten() {
            let _ = waiter.send(Box::new(run.clone()));
        }
    }

    pub(super) fn dismiss(&self) {
        self.0.lock().clear();
    }
}

impl Engine {
    /// Call it before looking at the run, so that an end in between is not missed.
    pub(crate) fn ending(&self, id: RunId) -> Ending {
        let (waiter, ending) = oneshot::channel();
        if !self.draining.is_cancelled() {
            self.waiters.0.lock().entry(id).or_default().push(waiter);
        }
        Ending(ending)
    }
}

/// Looks for awaited runs that another node finished.
pub(super) async fn serve(engine: Engine) {
    loop {
        let owned = *engine.owned.borrow();
        tokio::time::sleep(engine.poll_pause(owned)).await;
        let awaited: Vec<RunId> = {
            let mut waiters = engine.waiters.0.lock();
            waiters.retain(|_, waiting| {
                waiting.retain(|waiter| !waiter.is_closed());
                !waiting.is_empty()
            });
            waiters.keys().copied().collect()
        };
        let ended = runs::ended(&engine.db, &awaited).await.unwrap_or_default();
        let still_awaited = ended.into_iter().filter(|id| engine.waiters.0.lock().contains_key(id));
        for live in futures::future::join_all(still_awaited.map(|id| engine.load(id)))
            .await
            .into_iter()
            .flatten()
        {
            engine.waiters.finish(&live.run);
        }
    }
}
