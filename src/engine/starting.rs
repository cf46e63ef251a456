//! From a request or an event to a run that is ready to be stored.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::errand::Fault;
use super::gate::Overloaded;
use super::job::Started;
use crate::definition::{Definition, InputFault, Scope};
use crate::machine::{Run, RunId};
use crate::message::{Json, TraceParent};
use crate::store::starts::{self, Earlier, Token};
use crate::store::{LiveRun, NewRun};

/// How many starts may wait for their first commit. It is well under what the reply consumer has,
/// so that under a flood the runs already accepted get most of each commit.
pub(super) const ROOM: usize = 512;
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
    #[error(transparent)]
    Overloaded(#[from] Overloaded),
    #[error(transparent)]
    Engine(#[from] Fault),
    #[error(transparent)]
    Database(#[from] sea_orm::DbErr),
}

impl Engine {
    pub(super) fn prepare(&self, request: StartRequest) -> Result<NewRun, StartFault> {
        let StartRequest { id, definition, input, token, trace } = request;
        let input = definition.input.admit(input).map_err(StartFault::Input)?;
        let key = match &definition.key {
            None => id.to_string(),
            Some(key) => key
                .render_key(&Scope { input: Some(&input), ..Scope::default() })
                .map_err(|error| StartFault::Key(error.to_string()))?,
        };
        let shard = self.shard_of(&key);
        let (run, decision) = Run::accept(id, definition, key, input, self.now());
        let live = LiveRun { run, revision: 0, shard, wake_at: None, trace, streams: None };
        Ok(NewRun { live, decision, token })
    }

    /// Ends once the run is durable. For a repeated request, it is the run that the first made.
    pub(crate) async fn start(&self, request: StartRequest) -> Result<Box<Run>, StartFault> {
        let (_place, room) = self.starts.admit(request.input.as_str().len()).await?;
        if self.is_far_behind() {
            return Err(Overloaded.into());
        }
        let token = request.token;
        match self.prepare(request) {
            Ok(new) => match self.committer.start(new, room).await? {
                Started::New(run) => Ok(run),
                Started::Repeat(earlier) => self.earlier_run(earlier).await,
            },
            Err(fault) => self.started_by(token).await?.ok_or(fault),
        }
    }

    /// The run that a request made before. Its saga may have changed or gone since.
    pub(crate) async fn started_by(
        &self,
        token: Option<Token>,
    ) -> Result<Option<Box<Run>>, StartFault> {
        let claim = token.map(|token| (self.new_id(), token));
        match starts::holders(&self.db, claim.as_slice()).await?.into_values().next() {
            Some(earlier) => self.earlier_run(earlier).await.map(Some),
            None => Ok(None),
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
