use std::collections::HashMap;
use std::sync::Arc;

use sea_orm::DbErr;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::Engine;
use super::errand::Fault;
use crate::machine::RunId;
use crate::sql;
use crate::store::{LiveRun, history, runs};

const BATCH: usize = 128;
/// The weight of the runs that were read and are not yet committed again.
const ROOM_BYTES: usize = 16 * 1024 * 1024;

type Loaded = Result<Box<LiveRun>, Fault>;
type Held = Result<(Box<LiveRun>, OwnedSemaphorePermit), Fault>;
pub(super) type Request = (RunId, oneshot::Sender<Held>);

impl Engine {
    /// Reads a run as it is stored now. It waits out an outage of the database.
    pub(crate) async fn load(&self, id: RunId) -> Loaded {
        self.load_for_work(id).await.map(|(live, _)| live)
    }

    /// Further reads wait while too many of these permits are held.
    pub(super) async fn load_for_work(&self, id: RunId) -> Held {
        let (answer, loaded) = oneshot::channel();
        let _ = self.loads.send((id, answer));
        loaded.await.unwrap_or(Err(Fault::Stopping))
    }
}

/// Reads the runs that were asked for during the last read together.
pub(super) async fn serve(engine: Engine, mut requests: mpsc::UnboundedReceiver<Request>) {
    let (room, mut batch, mut most) = (Arc::new(Semaphore::new(ROOM_BYTES)), Vec::new(), 1);
    while requests.recv_many(&mut batch, most).await > 0 {
        batch.retain(|(_, answer): &Request| !answer.is_closed());
        let mut ids: Vec<RunId> = batch.iter().map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut loaded = read_somehow(&engine, &ids).await;
        // A run's size shows only once it is read, so the next are taken to be like these.
        let heaviest = loaded.values().flatten().map(|live| live.run.weight()).max();
        most = (ROOM_BYTES / 2 / (heaviest.unwrap_or(0) + 1))
            .clamp(1, BATCH.min(4 * ids.len().max(1)));
        while let Some((id, answer)) = batch.pop() {
            let asked_again = batch.iter().any(|(other, _)| *other == id);
            let run = if asked_again { loaded.get(&id).cloned() } else { loaded.remove(&id) };
            let _ = answer.send(match run.unwrap_or(Err(Fault::NoSuchRun)) {
                Ok(live) => {
                    let bytes = live.run.weight().min(ROOM_BYTES / 2) as u32;
                    let held = room.clone().acquire_many_owned(bytes).await;
                    Ok((live, held.expect("the room is never closed")))
                }
                Err(fault) => Err(fault),
            });
        }
    }
}

/// One at a time after a failure, in case together they are too much.
async fn read_somehow(engine: &Engine, ids: &[RunId]) -> HashMap<RunId, Loaded> {
    if let Ok(loaded) = read(engine, ids).await {
        return loaded;
    }
    let mut loaded = HashMap::new();
    for id in ids.chunks(1) {
        loaded.extend(sql::insist("read a run", || read(engine, id)).await);
    }
    loaded
}

async fn read(engine: &Engine, ids: &[RunId]) -> Result<HashMap<RunId, Loaded>, DbErr> {
    let broken = |error: DbErr| Fault::Broken(error.to_string());
    let mut loaded = HashMap::new();
    for row in runs::read(&engine.db, ids).await? {
        let id = RunId(row.id);
        let live = match engine.catalog.pinned(&engine.db, &row.version).await {
            Err(error) if sql::is_transient(&error) => return Err(error),
            definition => definition.and_then(|definition| row.restore(definition)),
        };
        loaded.insert(id, live.map(Box::new).map_err(broken));
    }
    for kept in history::data(&engine.db, ids).await? {
        let Some(entry) = loaded.get_mut(&kept.run) else { continue };
        // A record past the state's count was committed after the state was read.
        if let Ok(live) = entry
            && kept.position < live.run.state.records
        {
            match kept.read() {
                Ok((slot, json)) => live.run.recall(slot, json),
                Err(error) => *entry = Err(broken(error)),
            }
        }
    }
    Ok(loaded)
}
