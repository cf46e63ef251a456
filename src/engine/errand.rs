use crate::machine::{Input, Refusal, Run};

/// Why an input did not reach its run.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("there is no such run")]
    NoSuchRun,
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Something is wrong with this run or this input, and trying again will not help.
    #[error("{0}")]
    Broken(String),
    #[error("the orchestrator is shutting down")]
    Stopping,
}

pub(super) enum Ask {
    Input(Input),
    /// Look at whatever may be due: the run's turn, its timers, the events that it waits for.
    Wake,
}

type Done = Box<dyn FnOnce(Result<&Run, Fault>) + Send>;

/// Something for a run's actor to do. `done` is called once the outcome is durable.
pub(super) struct Errand {
    pub(super) ask: Ask,
    pub(super) done: Done,
}

impl actix::Message for Errand {
    type Result = ();
}

impl Errand {
    pub(super) fn new(ask: Ask, done: impl FnOnce(Result<&Run, Fault>) + Send + 'static) -> Self {
        Self { ask, done: Box::new(done) }
    }
}
