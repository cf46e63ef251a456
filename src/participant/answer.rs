use serde::Serialize;

use crate::message::{Failure, Json, Outcome};

/// What a command's handler returns. `T` is the reply's data, and `()` an empty reply.
pub type Answer<T> = Result<T, Refusal>;

/// Why a handler did not succeed. Either way, none of its writes are kept.
#[derive(Debug)]
pub enum Refusal {
    /// A business no, which is final. See [`reject`].
    Rejected(Failure),
    /// Something broke, and the command will be sent again. Any error becomes this through `?`.
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// Says no to a command. The run's `reason` shows the code and the message.
pub fn reject<T>(code: &str, message: impl AsRef<str>) -> Answer<T> {
    Err(Refusal::Rejected(Failure::new(code, message)))
}

pub(super) fn encode(reply: &impl Serialize) -> Answer<Json> {
    let reply = Json::encode(reply)?;
    reply.check_limits()?;
    Ok(if reply.as_str() == "null" { Json::empty() } else { reply })
}

pub(super) fn outcome(answer: Answer<Json>) -> Outcome {
    match answer {
        Ok(reply) => Outcome::Succeeded(reply),
        Err(Refusal::Rejected(failure)) => Outcome::Rejected(failure),
        Err(Refusal::Error(error)) => Outcome::Error(Failure::new("error", format!("{error:#}"))),
    }
}
