//! Keeps a running `sagamill dev` up to date with its saga files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use crate::check::check;
use crate::definition::Definition;
use crate::server::{Server, read_sagas, saga_files};

/// Polling works on every file system, and whichever way an editor saves.
const POLL: Duration = Duration::from_millis(200);

type Stamps = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

pub(super) struct Reloader {
    path: PathBuf,
    /// Of the files as they were last read.
    stamps: Option<Stamps>,
    last_good: BTreeMap<PathBuf, Arc<Definition>>,
    current: watch::Sender<Vec<Arc<Definition>>>,
}

impl Reloader {
    /// Fails if any file has a fault, since there is no good version of it yet.
    pub(super) fn load(path: &Path) -> anyhow::Result<Self> {
        let stamps = stamps(path);
        let (mut last_good, mut faults) = (BTreeMap::new(), Vec::new());
        for (file, saga) in read_sagas(path)? {
            match saga {
                Ok(saga) => _ = last_good.insert(file, Arc::new(saga)),
                Err(found) => faults.push(found.to_string()),
            }
        }
        anyhow::ensure!(faults.is_empty(), faults.join("\n\n"));
        let current = watch::Sender::new(last_good.values().cloned().collect());
        Ok(Self { path: path.into(), stamps, last_good, current })
    }

    pub(super) fn sagas(&self) -> crate::stand_in::Sagas {
        self.current.subscribe()
    }

    /// Never ends.
    pub(super) async fn watch(mut self, server: &Server) {
        for (file, saga) in &self.last_good {
            warn_of_faults(file, saga).await;
        }
        let mut seen = self.stamps.clone();
        loop {
            tokio::time::sleep(POLL).await;
            // A file that is still being written is left until it has been quiet for a moment.
            let before = std::mem::replace(&mut seen, stamps(&self.path));
            if seen == before && seen != self.stamps {
                self.stamps = before;
                if let Err(error) = self.reload(server).await {
                    eprintln!("The sagas stay as they were: {error:#}");
                }
            }
        }
    }

    async fn reload(&mut self, server: &Server) -> anyhow::Result<()> {
        let (mut good, mut broken) = (BTreeMap::new(), Vec::new());
        for (file, saga) in read_sagas(&self.path)? {
            match saga {
                Ok(saga) => _ = good.insert(file, Arc::new(saga)),
                Err(faults) => broken.push((file, faults)),
            }
        }
        for (file, faults) in broken {
            let is_unclaimed =
                |old: &&Arc<Definition>| good.values().all(|new| new.name != old.name);
            match self.last_good.get(&file).filter(is_unclaimed) {
                Some(old) => {
                    eprintln!("{faults}\n{} keeps its last good version.", file.display());
                    good.insert(file, old.clone());
                }
                None => eprintln!("{faults}\n{} is not loaded.", file.display()),
            }
        }
        // Stand-ins first, so that none answers a new run as the old file said.
        self.current.send_replace(good.values().cloned().collect());
        server.install(good.values().cloned().collect()).await?;
        for (file, saga) in &good {
            if self.last_good.values().all(|old| old.version != saga.version) {
                println!("Loaded {} from {}.", saga.name, file.display());
                warn_of_faults(file, saga).await;
            }
        }
        for old in
            self.last_good.values().filter(|old| good.values().all(|new| new.name != old.name))
        {
            println!("Removed {}. Its runs under way go on.", old.name);
        }
        self.last_good = good;
        Ok(())
    }
}

/// On a thread of its own, since this one also carries the broker's traffic.
async fn warn_of_faults(file: &Path, saga: &Arc<Definition>) {
    let (file, saga) = (file.display().to_string(), saga.clone());
    let checked = tokio::task::spawn_blocking(move || check(&file, &saga).faults).await;
    for fault in checked.into_iter().flatten() {
        eprintln!("warning: {fault}");
    }
}

/// Nothing if the folder cannot be read.
fn stamps(path: &Path) -> Option<Stamps> {
    let stamp = |file: PathBuf| {
        let stamp = file.metadata().and_then(|it| Ok((it.modified()?, it.len())));
        (file, stamp.ok())
    };
    Some(saga_files(path).ok()?.into_iter().map(stamp).collect())
}
