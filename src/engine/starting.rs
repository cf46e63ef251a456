//! From a request or an event to a run that is ready to be stored.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::committer::Started;
use super::errand::Fault;
use crate::definition::{Definition, InputFault, Scope};
use crate::limits::{self, Exceeded};
use crate::machine::{Run, RunId};
use crate::message::{Json, TraceParent};
use crate::store::starts::{self, Earlier, Token};
use crate::store::{LiveRun, NewRun};

/// How much may wait for its first commit, in units of [`UNIT_BYTES`]. It is well under what the
/// reply consumer has, so that under a flood the runs already accepted get most of each commit.
pub(super) const ROOM: usize = 512;
const UNIT_BYTES: usize = 16 * 1024;
/// How many starts may be committing or waiting for room. More are refused at once.
pub(super) const LINE: usize = 3 * ROOM;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
/// With replies unread for this long, new runs would only slow the old ones.
const FAR_BEHIND: Duration = Duration::from_secs(3);

pub(crate) struct StartRequest {
    pub(crate) id: RunId,
    pub(crate) definition: Arc<Definition>,
    pub(crate) input: Json,
    pub(crate) token: Option<Token>,
    pub(crate) trace: Option<TraceParent>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartFault {
    #[error("the input is refused at {:?}: {}", .0.pointer, .0.message)]
    Input(InputFault),
    #[error("the run's key cannot be made: {0}")]
    Key(String),
    #[error("this Idempotency-Key was used with another body")]
    OtherBody,
    #[error("more runs are being started than can be finished")]
    Overloaded,
    #[error(transparent)]
    Engine(#[from] Fault),
}

impl Engine {
    pub(super) fn prepare(&self, request: StartRequest) -> Result<NewRun, StartFault> {
        let StartRequest { id, definition, input, token, trace } = request;
        let input = definition.input.admit(input).map_err(StartFault::Input)?;
        let key = match &definition.key {
            None => id.to_string(),
            Some(key) => key
                .render_text(&Scope { input: Some(&input), ..Scope::default() })
                .map_err(|error| StartFault::Key(error.to_string()))?,
        };
        if key.len() > limits::KEY_BYTES {
            return Err(StartFault::Key(Exceeded::Key(key.len()).to_string()));
        } else if key.is_empty() || key.contains('\0') {
            return Err(StartFault::Key("it can neither be empty nor hold NUL".into()));
        }
        let shard = self.shard_of(&key);
        let (run, decision) = Run::accept(id, definition, key, input, self.now());
        let live = LiveRun { run, revision: 0, shard, wake_at: None, trace, streams: None };
        Ok(NewRun { live, decision, token })
    }

    /// Ends once the run is durable. For a repeated request, it is the run that the first made.
    pub(crate) async fn start(&self, request: StartRequest) -> Result<Box<Run>, StartFault> {
        let _place = self.line.try_acquire().map_err(|_| StartFault::Overloaded)?;
        let claim = request.token.map(|token| (request.id, token));
        let units = (request.input.as_str().len() / UNIT_BYTES + 1) as u32;
        let room =
            tokio::time::timeout(WAIT_FOR_ROOM, self.starts.clone().acquire_many_owned(units))
                .await;
        let Some(Ok(room)) = room.ok().filter(|_| !self.is_far_behind()) else {
            return Err(StartFault::Overloaded);
        };
        match self.prepare(request) {
            Ok(new) => match self.committer.start(new, room).await? {
                Started::New(run) => Ok(run),
                Started::Repeat(earlier) => self.earlier_run(earlier).await,
            },
            // The file may have changed since the first request was accepted.
            Err(fault) => match starts::holders(&self.db, claim.as_slice())
                .await
                .ok()
                .and_then(|found| found.into_values().next())
            {
                Some(earlier) => self.earlier_run(earlier).await,
                None => Err(fault),
            },
        }
    }

    async fn earlier_run(&self, earlier: Earlier) -> Result<Box<Run>, StartFault> {
        if !earlier.same_body {
            return Err(StartFault::OtherBody);
        }
        Ok(Box::new(self.load(earlier.run).await?.run))
    }

    fn is_far_behind(&self) -> bool {
        let replies = self.horizons.replies();
        let waiting_since = replies.reachable_since.map(|since| since.max(replies.heard_until));
        replies.lag > 8 * ROOM as i64
            && waiting_since.is_some_and(|since| self.now().since(since) > FAR_BEHIND)
    }
}
