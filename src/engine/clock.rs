use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sea_orm::{DatabaseConnection, DbErr};
use uuid::{ContextV7, Uuid};

use crate::machine::RunId;
use crate::message::Timestamp;
use crate::store::meta;

/// The database's time, carried forward by a monotonic clock between readings. This machine's
/// own time of day is never used, so it may be wrong.
pub(super) struct Clock {
    anchor: Instant,
    /// The database's time at `anchor`.
    offset: AtomicI64,
    /// A new reading may be a little behind the last, and time must not run backwards.
    latest: AtomicI64,
    ids: Mutex<ContextV7>,
}

impl Clock {
    pub(super) async fn read(db: &DatabaseConnection) -> Result<Self, DbErr> {
        let clock = Self {
            anchor: Instant::now(),
            offset: 0.into(),
            latest: 0.into(),
            ids: Mutex::new(ContextV7::new()),
        };
        clock.adjust(db, Duration::MAX).await?;
        clock.adjust(db, PRECISION).await.map(|()| clock)
    }

    pub(super) fn now(&self) -> Timestamp {
        let now = Timestamp(self.offset.load(Ordering::Relaxed)) + self.anchor.elapsed();
        Timestamp(self.latest.fetch_max(now.0, Ordering::Relaxed).max(now.0))
    }

    /// Ids sort by the time they were made.
    pub(super) fn new_id(&self) -> RunId {
        let since_epoch = self.now().since(Timestamp(0));
        let time = uuid::Timestamp::from_unix(
            &*self.ids.lock(),
            since_epoch.as_secs(),
            since_epoch.subsec_nanos(),
        );
        RunId(Uuid::new_v7(time))
    }

    async fn adjust(&self, db: &DatabaseConnection, slowest: Duration) -> Result<(), DbErr> {
        let asked = Instant::now();
        let time = meta::time(db).await?;
        if asked.elapsed() <= slowest {
            self.offset.store((time - self.anchor.elapsed()).0, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(super) async fn follow(&self, db: &DatabaseConnection) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            let _ = self.adjust(db, PRECISION).await;
        }
    }
}

/// A reading that took longer than this says too little about when it was made.
const PRECISION: Duration = Duration::from_millis(20);
