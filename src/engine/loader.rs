use std::collections::HashMap;

use sea_orm::DbErr;
use tokio::sync::{mpsc, oneshot};

use super::Engine;
use super::errand::Fault;
use crate::machine::RunId;
use crate::sql;
use crate::store::{LiveRun, history, runs};

const BATCH: usize = 128;

type Loaded = Result<Box<LiveRun>, Fault>;
pub(super) type Request = (RunId, oneshot::Sender<Loaded>);

impl Engine {
    /// Reads a run as it is stored now. It waits out an outage of the database.
    pub(crate) async fn load(&self, id: RunId) -> Loaded {
        let (answer, loaded) = oneshot::channel();
        let _ = self.loads.send((id, answer));
        loaded.await.unwrap_or(Err(Fault::Stopping))
    }
}

/// Reads the runs that were asked for during the last read together.
pub(super) async fn serve(engine: Engine, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut batch = Vec::new();
    while requests.recv_many(&mut batch, BATCH).await > 0 {
        batch.retain(|(_, answer): &Request| !answer.is_closed());
        let mut ids: Vec<RunId> = batch.iter().map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut loaded = read(&engine, &ids).await.unwrap_or_default();
        // One at a time after a failure, in case together they are too much.
        for id in ids.chunks(1).filter(|_| loaded.is_empty()).collect::<Vec<_>>() {
            loaded.extend(sql::insist("read a run", || read(&engine, id)).await);
        }
        while let Some((id, answer)) = batch.pop() {
            let asked_again = batch.iter().any(|(other, _)| *other == id);
            let run = if asked_again { loaded.get(&id).cloned() } else { loaded.remove(&id) };
            let _ = answer.send(run.unwrap_or(Err(Fault::NoSuchRun)));
        }
    }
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
