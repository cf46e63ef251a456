//! Brings copies up to date. Any number of processes may do so at once: a write that lost a race
//! finds another stamp, and does nothing.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;
use sea_orm::DatabaseConnection;

use super::copy::Copies;
use super::table::{self, Head, Stamp};
use crate::backoff::Backoff;

const POLL: Duration = Duration::from_millis(100);
/// Changes in one script, during which Redis serves nobody else.
const PAGE: usize = 500;
/// Pages of one set before the others have their turn.
const TURN: usize = 20;
/// A set that finds this many in line is put there by a later read.
const MOST_REQUESTS: usize = 1024;

pub(super) struct CatchUp {
    db: DatabaseConnection,
    pub(super) copies: Copies,
    /// Sets whose copies were found far behind.
    requests: Mutex<HashSet<String>>,
}

impl CatchUp {
    pub(super) fn new(db: DatabaseConnection, copies: Copies) -> Self {
        Self { db, copies, requests: Mutex::default() }
    }

    pub(super) async fn run(&self) {
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        loop {
            match self.round().await {
                Ok(()) => backoff.reset(),
                Err(error) => backoff.after("copy to Redis", format!("{error:#}")).await,
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn round(&self) -> anyhow::Result<()> {
        self.copies.connect().await?;
        let mut sets = std::mem::take(&mut *self.requests.lock());
        let mut after = None;
        loop {
            let pending = table::pending(&self.db, after.as_deref()).await?;
            after = pending.last().cloned();
            sets.extend(pending);
            for set in sets.drain() {
                self.take_turn(&set).await?;
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn take_turn(&self, set: &str) -> anyhow::Result<()> {
        for _ in 0..TURN {
            let (copy, head) = self.compare(set).await?;
            if copy == head.stamp {
                return Ok(table::settle(&self.db, set, copy.version).await?);
            }
            self.advance(set, copy, head).await?;
        }
        self.request(set);
        Ok(())
    }

    fn request(&self, set: &str) {
        let mut requests = self.requests.lock();
        if requests.len() < MOST_REQUESTS {
            requests.insert(set.into());
        }
    }

    /// For a reader who found the copy out of step: closes a gap of one page, and returns the
    /// head that the copy should now have. More than that is left to [`CatchUp::run`].
    pub(super) async fn if_near(&self, set: &str) -> anyhow::Result<Option<Head>> {
        let (copy, head) = self.compare(set).await?;
        if copy == head.stamp {
            return Ok(Some(head));
        }
        if !can_follow(copy, head) || head.stamp.version - copy.version >= PAGE as i64 {
            self.request(set);
            return Ok(None);
        }
        self.advance(set, copy, head).await?;
        Ok(Some(head))
    }

    /// Redis is asked first, so a copy that is ahead is truly so, and not just newer.
    async fn compare(&self, set: &str) -> anyhow::Result<(Stamp, Head)> {
        let copy = self.copies.stamp(set).await?;
        Ok((copy, table::head(&self.db, set).await?))
    }

    /// One step from `copy` toward a different `head`.
    async fn advance(&self, set: &str, copy: Stamp, head: Head) -> anyhow::Result<()> {
        if !can_follow(copy, head) {
            return self.copies.discard(set, copy).await;
        }
        let changes =
            table::changes(&self.db, set, (copy.version, head.stamp.version), PAGE).await?;
        let reached = changes.get(PAGE - 1).map_or(head.stamp.version, |(version, _)| *version);
        self.copies.apply(set, copy, reached, &changes).await
    }
}

/// Whether applying changes can lead from `copy` to a different `head`. A copy from a history that
/// SQL has lost may pass for one that can, until it reaches the head with the wrong checksum.
fn can_follow(copy: Stamp, head: Head) -> bool {
    copy == Stamp::default() || (head.cleared_at..head.stamp.version).contains(&copy.version)
}
