use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::sync::Notify;

use super::Engine;
use super::errand::{Ask, Fault};
use crate::machine::RunId;
use crate::message::Timestamp;
use crate::outbox::Shards;
use crate::sql;
use crate::store::runs;

const PAGE: usize = 512;
/// Timers that ended runs left behind fill the index until a vacuum. Most looks skip them by
/// going back only this far, and one look in each such stretch goes back all the way.
const RECENT: Duration = Duration::from_secs(5);

/// Lets a commit cut the timer loop's pause short.
#[derive(Default)]
pub(super) struct Timers {
    next_look: AtomicI64,
    earlier: Notify,
}

impl Timers {
    pub(super) fn expect(&self, wake_at: Option<Timestamp>) {
        if wake_at.is_some_and(|at| at.0 < self.next_look.load(Ordering::Relaxed)) {
            self.earlier.notify_one();
        }
    }
}

/// Wakes the runs of this node's shards when their time has come, a page at a time.
pub(super) async fn serve(engine: Engine) {
    let mut owned = engine.owned.subscribe();
    let mut looked_back: Option<Instant> = None;
    loop {
        let (shards, now) = (*owned.borrow_and_update(), engine.now());
        let mut next_look = now + engine.poll_pause(shards);
        engine.timers.next_look.store(next_look.0, Ordering::Relaxed);
        if shards != Shards::NONE {
            let all_the_way = looked_back.is_none_or(|at| at.elapsed() > RECENT);
            let from = if all_the_way { Timestamp(0) } else { now - RECENT };
            let timers = sql::insist("read timers", || {
                runs::timers(&engine.db, shards, (from, next_look), PAGE)
            })
            .await;
            let (due, later): (Vec<_>, Vec<_>) = timers.into_iter().partition(|(_, at)| *at <= now);
            join_all(due.iter().map(|(id, _)| wake(&engine, *id))).await;
            if due.len() == PAGE {
                looked_back = None;
                continue;
            }
            if all_the_way {
                looked_back = Some(Instant::now());
            }
            next_look = later.first().map_or(next_look, |(_, at)| *at);
        }
        tokio::select! {
            () = tokio::time::sleep(next_look.since(engine.now())) => {}
            () = engine.timers.earlier.notified() => {}
            _ = owned.changed() => looked_back = None,
        }
    }
}

async fn wake(engine: &Engine, id: RunId) {
    if let Err(Fault::Broken(error)) = engine.ask(id, Ask::Wake, |_| ()).await {
        tracing::error!(run = %id, ?error, "a run cannot be woken; trying again in a minute");
        let _ = runs::postpone(&engine.db, id, engine.now() + Duration::from_secs(60)).await;
    }
}
