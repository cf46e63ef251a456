//! Admission of work that comes over HTTP.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const UNIT_BYTES: usize = 16 * 1024;
/// How many requests may be inside or waiting for room. More are refused at once.
const LINE: usize = 1536;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("more is arriving than can be finished")]
pub(crate) struct Overloaded;

pub(super) struct Gate {
    line: Semaphore,
    room: Arc<Semaphore>,
}

impl Gate {
    /// With room for this many small requests, and fewer large ones.
    pub(super) fn new(room: usize) -> Self {
        Self { line: Semaphore::new(LINE), room: Arc::new(Semaphore::new(room)) }
    }

    /// A place in the line, and room for this much data.
    pub(super) async fn admit(
        &self,
        bytes: usize,
    ) -> Result<(SemaphorePermit<'_>, OwnedSemaphorePermit), Overloaded> {
        let place = self.line.try_acquire().map_err(|_| Overloaded)?;
        let room = self.room.clone().acquire_many_owned((bytes / UNIT_BYTES + 1) as u32);
        match tokio::time::timeout(WAIT_FOR_ROOM, room).await {
            Ok(Ok(room)) => Ok((place, room)),
            _ => Err(Overloaded),
        }
    }
}
